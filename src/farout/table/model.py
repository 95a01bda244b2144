"""The typed table that every reader produces."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import unknown_name
from farout.table.categories import Coded, dictionary_encode
from farout.table.cells import Cells

Kind = Literal["number", "category", "datetime", "id", "text"]
LeftOut = Literal["", "ignored", "id", "text", "constant", "empty"]


@dataclass(frozen=True, kw_only=True)
class Spelling:
    """How a column writes its numbers. With the suffix "%", 0.12 is written 12%.

    With the suffix ":00" or ":00:00" they are durations, and 90 is written 1:30 or 0:01:30.
    """

    prefix: str = field(default="", repr=False)
    suffix: str = field(default="", repr=False)
    decimal: str = field(default=".", repr=False)
    thousands: str = field(default="", repr=False)


@dataclass(frozen=True)
class Column(Spelling):
    """How one column was read. A saved model keeps these, so fields hold only plain values."""

    name: str
    kind: Kind
    left_out: LeftOut = ""
    remark: str = ""  # How it was read or why it is left out, in a few words.
    day_first: bool | None = None  # None if no date depends on it.
    utc_offset: int | None = None  # Minutes ahead of UTC of the clock that times are given on.
    past_years: bool = False  # A year of two digits is never in the future.
    yes_no: bool = False
    na_is_value: bool = False
    constant: float | str | None = None  # The one value of a constant column.
    unnamed: bool = False  # The table had no header, so its columns are matched by position.
    labels_rows: bool = False

    @property
    def used(self) -> bool:
        return not self.left_out


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about a table. `day_first` and `decimal` settle ambiguous columns."""

    id: str | None = None
    ignore: tuple[str, ...] = ()
    kinds: dict[str, Kind] = field(default_factory=dict)
    sheet: str | None = None
    day_first: bool | None = None
    decimal: str | None = None
    header: bool | None = None
    is_part: bool = False  # The rows are some of the fitted file, so its spellings outrank a guess.


@dataclass(eq=False)
class Table:
    """Typed values and what is known about them.

    `values` is a frame, or the caller's own two-dimensional array, which is never copied into
    one. In a frame, numbers have a numeric type, dates are Date, Datetime (without a zone) or
    Time, categories are String or Boolean, and a blank is null.
    """

    values: pl.DataFrame | Floats
    columns: tuple[Column, ...]
    source: str = "the data"
    paths: tuple[Path, ...] = ()
    id_column: str | None = None
    notes: list[str] = field(default_factory=list)
    strays: dict[str, pl.Series] = field(default_factory=dict, repr=False)
    origin: Cells | None = field(default=None, repr=False)
    dictionaries: dict[str, Coded] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.values)

    def __getstate__(self) -> dict[str, Any]:
        return {
            **self.__dict__,
            "origin": None,
            "dictionaries": {},
        }  # An origin may be an open file.

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.columns)}

    def column(self, name: str) -> Column:
        if name not in self._positions:
            raise unknown_name("column", name, self.names)
        return self.columns[self._positions[name]]

    def series(self, name: str) -> pl.Series:
        if isinstance(self.values, np.ndarray):
            return pl.Series(name, self.values[:, self._positions[name]], nan_to_null=True)
        return self.values.get_column(name)

    def coded(self, name: str) -> Coded:
        """A category as its labels and each row's position among them."""
        if name not in self.dictionaries:
            self.dictionaries[name] = dictionary_encode(self.series(name))
        return self.dictionaries[name]

    def words(self, name: str) -> pl.Series | None:
        """The stray text in a column of numbers or dates, null elsewhere. None if it has none."""
        return self.strays.get(name)

    def take(self, rows: Ints) -> pl.DataFrame:
        """The typed values of some rows."""
        if isinstance(self.values, np.ndarray):
            return pl.DataFrame(self.values[rows], self.names, orient="row").fill_nan(None)
        return self.values[rows]

    def cells(self) -> pl.DataFrame:
        """Every data row as the user had it: text from a text file, under its own header."""
        if self.origin is not None:
            return self.origin.as_given()
        if isinstance(self.values, np.ndarray):
            return pl.DataFrame(self.values, self.names, orient="row")
        return self.values

    def lines(self, rows: Ints) -> list[int] | None:
        """Where rows start in their file, from 1, or None if the source has no lines."""
        return self.origin.lines(rows) if self.origin else None

    def files(self, rows: Ints) -> list[str] | None:
        """The file that each of the rows is in, or None unless the table has several."""
        return self.origin.files(rows) if self.origin else None

    def place(self, row: int) -> str:
        """A row as messages name it."""
        return self.origin.place(row) if self.origin else f"{self.source}, row {row + 1}"
