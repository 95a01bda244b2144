"""`farout orca` and `farout dprep`, with the one-dash flags of the programs that they replace."""

import argparse
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from farout.cli.streams import tell
from farout.runtime.errors import FaroutError

_MARKER = -989898.0
_LARGEST_FLOAT32 = 3.4028234663852886e38


def run_orca(args: list[str]) -> None:
    if (given := _orca_flags().read(args)) is None:
        return
    from farout.orca.listing import listing
    from farout.orca.search import Settings, find_outliers
    from farout.runtime.blocks import using_threads

    settings = Settings(
        n=given.n,
        k=given.k,
        summed=given.score == "sum",
        cutoff=given.c,
        marker=given.m,
        missing_charge=given.dmr,
        weighted=not given.woff,
        explained=given.rn,
        memory=given.memory,
        scratch=given.scratch,
        first_batch=given.s,
        batch=given.b,
    )
    with using_threads(given.threads):
        outliers = find_outliers(given.TEST, given.REFERENCE, given.WEIGHTS, settings)
    sys.stdout.writelines(f"{line}\n" for line in listing(outliers))


def run_dprep(args: list[str]) -> None:
    if (given := _dprep_flags().read(args)) is None:
        return
    from farout.orca.dprep import prepare

    notes = prepare(
        given.DATA,
        given.FIELDS,
        given.DEST,
        scale=given.scale,
        shuffle=given.shuffle,
        seed=given.seed,
        marker=given.m,
        memory=given.memory,
        scratch=given.scratch,
    )
    tell(notes)


def _orca_flags() -> "_Flags":
    flags = _Flags("orca", "The rows of TEST that are farthest from their neighbours in REFERENCE.")
    flags.add_argument("TEST", help="the binary file to find outliers in")
    flags.add_argument("REFERENCE", help="the binary file of neighbours, which may be TEST")
    flags.add_argument("WEIGHTS", help="a name and a weight for each field")
    flags.choice("-avg", "score", "sum", "score by the sum of the k distances (default)")
    flags.choice("-kth", "score", "kth", "score by the k-th distance")
    flags.valued("-n", _whole(1), 30, "outliers to report")
    flags.valued("-k", _whole(1), 5, "neighbours")
    flags.valued("-c", _number(-sys.float_info.max, sys.float_info.max), 0, "report scores above X")
    flags.valued(
        "-b", _whole(1), 1000, "test rows in a batch when streaming; never changes the result"
    )
    flags.valued("-s", _whole(1), 1000, "test rows in the first batch; likewise")
    flags.add_argument("-rn", action="store_true", help="print neighbours and feature importance")
    flags.valued("-m", _number(), _MARKER, "the value that marks a missing number")
    flags.valued("-dmr", _number(0), 0.4, "distance added when one of two numbers is missing")
    flags.add_argument("-woff", action="store_true", help="give every field the weight 1")
    flags.valued("--threads", _whole(1), None, "threads to use (default: every core)")
    flags.set_defaults(score="sum")
    return flags


def _dprep_flags() -> "_Flags":
    flags = _Flags("dprep", "Turn DATA into the binary file DEST, and write ./weights.")
    flags.add_argument("DATA", help="comma-separated rows with no header; ? is missing")
    flags.add_argument(
        "FIELDS",
        help="a line for each column: 'name: continuous.', 'name: discrete.', 'name: ignore.' "
        "or 'name: a, b, c.'",
    )
    flags.add_argument("DEST", help="the binary file to write")
    flags.choice("-s01", "scale", "range", "scale numbers to [0, 1] (default)")
    flags.choice("-sstd", "scale", "standard", "scale numbers to mean 0 and deviation 1")
    flags.choice("-snone", "scale", "none", "do not scale numbers")
    flags.choice("-rand", "shuffle", True, "shuffle the rows (default)")
    flags.choice("-norand", "shuffle", False, "keep the rows in order")
    flags.valued("-seed", _whole(0), 0, "seed of the shuffle")
    flags.valued("-m", _number(), _MARKER, "the value that marks a missing number")
    unused = "accepted for old scripts; has no effect"
    for name in ("-i", "-rf"):
        flags.valued(name, _whole(0), None, unused)
    for name in ("-cleanf", "-cleand", "-cleann"):
        flags.add_argument(name, action="store_true", help=unused)
    flags.set_defaults(scale="range", shuffle=True)
    return flags


class _Flags(argparse.ArgumentParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(f"farout {command}", description=description, allow_abbrev=False)
        self._valued: set[str] = set()
        self.valued("--memory", str, None, "stream files that need more, as in 2GB")
        self.valued("--scratch", str, None, "the folder for scratch files, when streaming")

    def choice(self, name: str, setting: str, value: object, help: str) -> None:
        """One of several flags for a setting. The last one given wins."""
        self.add_argument(name, dest=setting, action="store_const", const=value, help=help)

    def valued(self, name: str, parse: Callable[[str], Any], default: Any, help: str) -> None:
        self._valued.add(name)
        help += "" if default is None else f" (default: {default:g})"
        self.add_argument(name, type=parse, default=default, metavar="X", help=help)

    def read(self, args: list[str]) -> argparse.Namespace | None:
        """The settings, or None once help has been printed."""
        if "-h" in args or "--help" in args:
            self.print_help()
            return None
        # Joined to its flag, a value such as -1e30 is not taken for another flag.
        words = iter(args)
        return self.parse_args(
            [f"{word}={next(words, '')}" if word in self._valued else word for word in words]
        )

    def error(self, message: str) -> NoReturn:
        raise FaroutError(f"{message[0].upper()}{message[1:]}. See `{self.prog} -h`.")


def _whole(least: int) -> Callable[[str], float]:
    return _bounded(int, least, float("inf"), f"a whole number of {least} or more")


def _number(
    least: float = -_LARGEST_FLOAT32, most: float = _LARGEST_FLOAT32
) -> Callable[[str], float]:
    return _bounded(float, least, most, f"a number from {least:.2g} to {most:.2g}")


def _bounded(
    kind: Callable[[str], float], least: float, most: float, expected: str
) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if least <= (value := kind(text)) <= most:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"give {expected}, not {text!r}")

    return parse
