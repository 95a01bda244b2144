"""A table's cells before they have types, and the way back to where they came from."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from farout.runtime.arrays import Ints


@dataclass(eq=False)
class Cells:
    """The data rows of a file or frame, under unique names."""

    frame: pl.DataFrame
    source: str = "the data"
    header: Sequence[str] | None = None  # The names as written, or None if there were none.
    notes: list[str] = field(default_factory=list)
    continental: bool = False  # Semicolons hint at decimal commas and at the day coming first.
    short_rows: Sequence[int] = ()  # Rows with fewer cells than the header.
    find_lines: Callable[[], Ints | None] | None = None
    read_text: Callable[[], pl.DataFrame] | None = None  # Set if `frame` has parsed some text.
    parts: Sequence[tuple[str, int]] = ()  # For several files: each name and its first row.
    continental_parts: Collection[str] = ()  # Which of several files have semicolons.
    id_column: str | None = None  # Set if the format itself has identifiers.
    first_row: int = 0  # In a batch, how many rows came before.

    @cached_property
    def unparsed(self) -> pl.DataFrame:
        """`frame`, with text wherever the source had text."""
        return self.read_text() if self.read_text else self.frame

    @cached_property
    def all_lines(self) -> Ints | None:
        return self.find_lines() if self.find_lines else None

    def as_given(self) -> pl.DataFrame:
        """The cells, under the names as written if those can name a frame's columns."""
        if self.header is None:
            return self.unparsed
        counts = Counter(self.header)
        renamed = self.unparsed.clone()
        renamed.columns = [
            written if written and counts[written] == 1 else name
            for written, name in zip(self.header, self.frame.columns, strict=True)
        ]
        return renamed

    def lines(self, rows: Ints) -> list[int] | None:
        return None if self.all_lines is None else self.all_lines[np.asarray(rows, int)].tolist()

    def files(self, rows: Ints) -> list[str] | None:
        if not self.parts:
            return None
        found = np.searchsorted([first for _, first in self.parts], rows, side="right") - 1
        return [self.parts[part][0] for part in found]

    def place(self, row: int) -> str:
        rows = np.array([row])
        lines, files = self.lines(rows), self.files(rows)
        within = ([f"line {lines[0]}"] if lines else []) + (files or [])
        where = f" ({' of '.join(within)})" if within else ""
        return f"{self.source}, row {self.first_row + row + 1}{where}"


def unique_names(header: Sequence[str]) -> list[str]:
    """Names without stray spacing. An empty one is named by position, a repeat is numbered."""
    tidy = [" ".join(name.replace("\ufeff", "").split()) for name in header]
    # Polars would take * or ^...$ for a pattern that selects columns.
    tidy = [f"{name}_" if name == "*" or name[:1] + name[-1:] == "^$" else name for name in tidy]
    taken, seen = set(tidy), Counter[str]()
    names = []
    for position, name in enumerate(tidy, 1):
        seen[name] += 1
        if not name or seen[name] > 1:
            name = f"{name}_{seen[name]}" if name else f"column_{position}"
            while name in taken:
                name += "_"
            taken.add(name)
        names.append(name)
    return names


def as_json(cell: object) -> str:
    return json.dumps(cell, ensure_ascii=False, default=str)


def as_text(cells: pl.Series) -> pl.Series:
    """Cells of any type as text."""
    if cells.dtype == pl.String:
        return cells
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        spell = as_json if cells.dtype.is_nested() else str
        text = [None if cell is None else spell(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, text, pl.String)
    return cells.cast(pl.String)


def spread_sample(cells: pl.Series, size: int) -> pl.Series:
    """About `size` of the cells that are not null, from all over a column."""
    present = cells.drop_nulls() if cells.has_nulls() else cells
    if len(present) <= size:
        return present
    # Steps of the golden ratio fall in with no period that the rows might have.
    return present.gather((np.arange(size) * 0.6180339887498949 % 1 * len(present)).astype(int))
