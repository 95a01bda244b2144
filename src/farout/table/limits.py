"""The sizes past which a file is refused, all well above what real tables reach."""

from farout.runtime.errors import FaroutError

MOST_COLUMNS = 20_000
LONGEST_LINE = 8 << 20
# Unpacked, a file may always reach the first size, and the second if it grows by at most the ratio.
SAFE_UNPACKED = 128 << 20
LARGEST_UNPACKED = 8 << 30
HIGHEST_PACKING_RATIO = 200


def check_columns(count: int, source: str) -> None:
    if count > MOST_COLUMNS:
        raise FaroutError(
            f"{source} has {count:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Check that it has one row to a line, or save it as a .npy array."
        )


def check_unpacked(unpacked: int, packed: int, source: str) -> None:
    if unpacked > min(max(SAFE_UNPACKED, HIGHEST_PACKING_RATIO * packed), LARGEST_UNPACKED):
        raise FaroutError(
            f"{source} unpacks to over {LARGEST_UNPACKED >> 30} GB or to over "
            f"{HIGHEST_PACKING_RATIO} times its size, which is the limit. "
            "If you trust it, unpack it first."
        )
