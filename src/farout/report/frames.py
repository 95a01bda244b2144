"""Hand frames back in the caller's library, with farout's columns beside the user's own."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from farout.runtime.arrays import Ints


@dataclass(frozen=True, eq=False)
class Library:
    """The kind of frame that a caller passed. A path or an array counts as Polars."""

    name: str = "polars"
    index: Any = None

    @classmethod
    def of(cls, data: Any) -> "Library":
        if (pandas := sys.modules.get("pandas")) and isinstance(
            data, pandas.DataFrame | pandas.Series
        ):
            return cls("pandas", data.index)
        return cls("pyarrow") if type(data).__module__.startswith("pyarrow") else cls()

    @property
    def index_name(self) -> str | None:
        """The name of a pandas index, if it has one."""
        names = [] if self.index is None else self.index.names
        return ", ".join(str(name) for name in names if name is not None) or None

    def convert(self, frame: pl.DataFrame, rows: Ints | None = None) -> Any:
        """The frame in this library. Given the `rows` that it holds, pandas keeps their labels."""
        if self.name != "pandas":
            return frame.to_arrow() if self.name == "pyarrow" else frame
        # Polars' own conversion needs pyarrow, which a pandas user may not have.
        columns = {
            cells.name: cells.to_list() if cells.dtype.is_nested() else cells.to_numpy()
            for cells in frame
        }
        converted = sys.modules["pandas"].DataFrame(columns)
        return converted if rows is None else converted.set_axis(self.index[rows])


def beside(theirs: pl.DataFrame, ours: Sequence[pl.Series], *, first: bool = False) -> pl.DataFrame:
    """Add columns to the user's. One whose name they have taken gets "farout_" in front."""
    taken = {name.strip().casefold() for name in theirs.columns}
    added = []
    for cells in ours:
        name = cells.name
        while name in taken:
            name = f"farout_{name}"
        added.append(cells.alias(name))
    return pl.DataFrame([*added, *theirs] if first else [*theirs, *added])
