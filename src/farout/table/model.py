"""The typed table that every reader produces."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from farout.runtime.arrays import Floats, Ints

Kind = Literal["number", "category", "datetime", "id", "text"]
LeftOut = Literal["", "ignored", "id", "text", "constant", "empty"]


@dataclass(frozen=True)
class Column:
    """How one column was read. A saved model keeps these, so fields hold only plain values."""

    name: str
    kind: Kind
    left_out: LeftOut = ""

    @property
    def used(self) -> bool:
        return not self.left_out


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about a table."""

    id: str | None = None
    ignore: tuple[str, ...] = ()
    kinds: dict[str, Kind] = field(default_factory=dict)
    sheet: str | None = None


@dataclass(eq=False)
class Table:
    """Typed values and what is known about them.

    `values` is a frame, or the caller's own two-dimensional array, which is never copied into
    one. In a frame, numbers have a numeric type, dates are Date or Datetime, and a blank is null.
    """

    values: pl.DataFrame | Floats
    columns: tuple[Column, ...]
    source: str = "the data"
    paths: tuple[Path, ...] = ()
    id_column: str | None = None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def series(self, name: str) -> pl.Series:
        if isinstance(self.values, np.ndarray):
            return pl.Series(name, self.values[:, self.names.index(name)], nan_to_null=True)
        return self.values[name]

    def take(self, rows: Ints) -> pl.DataFrame:
        """The typed values of some rows."""
        if isinstance(self.values, np.ndarray):
            return pl.DataFrame(self.values[rows], self.names, orient="row").fill_nan(None)
        return self.values[rows]

    def lines(self, rows: Ints) -> list[int] | None:
        """Where rows start in the file, from 1, or None if the source has no lines."""
        return None

    def place(self, row: int) -> str:
        """A row as messages name it."""
        lines = self.lines(np.array([row]))
        return f"{self.source}, row {row + 1}" + (f" (line {lines[0]})" if lines else "")
