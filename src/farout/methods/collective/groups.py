"""The rows that share their values in some columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from farout.methods.base import Method
from farout.methods.parameters import Columns, parameter
from farout.runtime.arrays import Bools, Ints
from farout.runtime.errors import FaroutError
from farout.table.display import describe_cell
from farout.table.matrix import Matrix
from farout.table.model import Table


@dataclass(kw_only=True, eq=False)
class Grouping(Method):
    """A method that takes `by`. A subclass declares that again, in its own words."""

    by: Columns = parameter((), "The columns that tell one group from another.")
    context: Columns = parameter((), "The same as by.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.by = tuple(dict.fromkeys(self.by + self.context))


@dataclass(eq=False)
class Groups:
    """Groups are numbered in the order of their values, so the order of rows does not matter."""

    ids: Ints
    table: Table | None = None
    by: Columns = ()

    @cached_property
    def order(self) -> Ints:
        """The rows, group by group."""
        return np.argsort(self.ids, kind="stable")

    @cached_property
    def starts(self) -> Ints:
        """Where each group starts in `order`, and where the last ends."""
        return np.append(0, np.bincount(self.ids).cumsum())

    @cached_property
    def first_rows(self) -> Ints:
        return self.order[self.starts[:-1]]

    def rows_of(self, group: int) -> Ints:
        return self.order[self.starts[group] : self.starts[group + 1]]

    def names(self, groups: Ints) -> list[str]:
        if (table := self.table) is None:
            return [""] * len(groups)
        return [name_of_group(table, self.by, row) for row in self.first_rows[groups]]

    def nameless(self) -> Bools:
        """For each group, whether all its values are blank."""
        assert self.table is not None
        cells = [_cells(self.table, name)[self.first_rows] for name in self.by]
        return np.all([each.is_null().to_numpy() for each in cells], axis=0)


def name_of_group(table: Table, by: Columns, row: int) -> str:
    """Such as "card = 4417"."""
    return ", ".join(f"{name} = {describe_cell(table, name, row)}" for name in by)


def groups_of(data: Matrix, by: Columns) -> Groups:
    """One group of all the rows if `by` is empty. Any kind of column serves, ids too."""
    if not by:
        return Groups(np.zeros(len(data), np.int64))
    if data.table is None:
        raise FaroutError("by cannot be used in a detector that runs inside another method.")
    ids = np.zeros(len(data), np.int64)
    for position, name in enumerate(by):
        ranks = _cells(data.table, name).rank("dense").fill_null(0).to_numpy().astype(np.int64)
        ids = ids * (ranks.max() + 1) + ranks
        ids = np.unique(ids, return_inverse=True)[1] if position else ids - ids.min()
    return Groups(ids, data.table, by)


def _cells(table: Table, name: str) -> pl.Series:
    """A column's values, with any stray words among its numbers."""
    cells, words = table.series(name), table.words(name)
    return cells if words is None else words.fill_null(cells.cast(pl.String))
