"""`python -m benchmarks [SUITE ...]` prints farout beside its peers.

A suite is a module in `benchmarks/suites` with a `main()`. With no name, all run but `sweep`,
which has no peers and takes about an hour.
"""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import MissingData

SUITES = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "suites")])]

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"There is no suite {min(unknown)!r}. Choose from: {', '.join(SUITES)}.")
    for name in sys.argv[1:] or [name for name in SUITES if name != "sweep"]:
        try:
            import_module(f"benchmarks.suites.{name}").main()
        except MissingData as reason:
            print(f"\nSkipped {name}: {reason}.")
