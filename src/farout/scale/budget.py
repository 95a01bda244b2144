"""How much memory a job may use, and whether a table fits in it."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from farout.runtime.errors import FaroutError
from farout.table.load import files_of, names_files

if TYPE_CHECKING:
    from farout.table.parts import Format

Size = int | float | str

_UNITS = {"k": 1, "m": 2, "g": 3, "t": 4}
_SIZE = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+) ?(?:([kmgt])(i?)b?|b)")
_LEAST_MEMORY = 100_000
_SAFE_SHARE = 0.7
_IF_UNKNOWN = 4 << 30
_MOST_GROWTH = 1000  # A file that is this many times below the default limit is not worth a look.
# The peak of reading, encoding and searching, by measurement.
_PER_BYTE_OF_TEXT, _PER_STORED_CELL = 6, 28


def memory_limit(memory: Size | None) -> int:
    """Bytes, from a size such as "500MB"; by default a safe share of what is free."""
    if memory is None:
        return max(int(_SAFE_SHARE * free_memory()), 64 << 20)
    size = 0.0
    if isinstance(memory, Real) and not isinstance(memory, bool):
        size = float(memory)
    elif found := _SIZE.fullmatch(str(memory).strip().lower()):
        size = float(found[1]) * (1024 if found[3] else 1000) ** _UNITS.get(found[2], 0)
    if not _LEAST_MEMORY <= size < 1e30:
        raise FaroutError(
            f"memory must be a size of 100kB or more, such as 500MB or 2GB, not {memory!r}."
        )
    return int(size)


def free_memory(root: Path = Path("/")) -> int:
    """What can be used without swapping, or passing the limit of a container."""
    return min([_free_on_machine(root), *_free_in_groups(root)])


def is_large(data: object, memory: Size | None) -> bool:
    """Whether a table must be read in parts. One that is in memory already need not."""
    if not names_files(data):
        return is_dask_frame(data)
    try:
        return not fits(files_of(data), memory)
    except OSError:  # The reader has the better message.
        return False


def fits(paths: Sequence[Path], memory: Size | None, known: "Format | None" = None) -> bool:
    """Whether to read these files whole. By default, so is any that cannot be read in parts."""
    sizes = [path.stat().st_size for path in paths]
    limit = memory_limit(memory)
    if memory is None and sum(sizes) * _MOST_GROWTH < limit:
        return True
    from farout.table.parts import format_in_parts, stored_shape

    needed = 0
    for path, size in zip(paths, sizes, strict=True):
        kind = known or format_in_parts(path)
        if kind is None and memory is None:
            return True
        if kind in ("parquet", "orca"):
            rows, columns = stored_shape(path, kind)
            needed += max(_PER_STORED_CELL * rows * columns, 3 * size)
        else:
            needed += _PER_BYTE_OF_TEXT * size
    return needed <= limit


def is_dask_frame(data: object) -> bool:
    return hasattr(type(data), "to_delayed") and hasattr(type(data), "iloc")


def describe_size(size: float) -> str:
    power = min(max((len(str(int(size))) - 1) // 3, 1), 4)
    return f"{size / 1000**power:.3g} {'kMGT'[power - 1]}B"


def _free_on_machine(root: Path) -> int:
    with suppress(OSError, KeyError):
        return _table(root / "proc/meminfo")["MemAvailable:"] * 1024
    with suppress(AttributeError, ValueError, OSError):  # macOS tells only the total.
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    return _IF_UNKNOWN


def _free_in_groups(root: Path) -> Iterator[int]:
    """The room in this process's control group and in each above it, in either version."""
    try:
        groups = [
            line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().split("\n")
        ]
    except OSError:
        return
    for _, controllers, name in (group for group in groups if len(group) == 3):
        if controllers not in ("", "memory"):
            continue
        limit, used, cached = (
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
            if controllers
            else ("memory.max", "memory.current", "inactive_file")
        )
        own = Path(name.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / controllers / each for each in (own, *own.parents)):
            with suppress(OSError, ValueError):  # No such group, or no limit on it.
                room = int((folder / limit).read_text()) - int((folder / used).read_text())
                yield room + _table(folder / "memory.stat").get(cached, 0)


def _table(path: Path) -> dict[str, int]:
    return {words[0]: int(words[1]) for words in map(str.split, path.read_text().splitlines())}
