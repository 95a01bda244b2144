"""A whole table with each row's score and label."""

from dataclasses import dataclass
from itertools import chain, count
from typing import Any

import polars as pl

from farout.api.request import Request
from farout.methods.model import Model
from farout.runtime.blocks import using_threads
from farout.table.model import Table


@dataclass(frozen=True, eq=False)
class ScoredTable:
    """`frame` has every row and cell of `table` as given, then the two columns named here."""

    frame: pl.DataFrame
    score_column: str
    outlier_column: str
    notes: list[str]
    table: Table
    model: Model

    @property
    def outlier_count(self) -> int:
        return int(self.frame[self.outlier_column].sum())


def score_table(data: Any, *, threads: int | None = None, **arguments: Any) -> ScoredTable:
    """Add `score` and `outlier` to a table. The arguments are those of `score`."""
    with using_threads(threads):
        model, rows = Request.of(**arguments).prepare(data)
        scores = model.scores(rows)
        added = {"score": scores, "outlier": model.is_outlier(scores)}
    assert rows.table is not None
    cells, notes = rows.table.cells(), [*rows.table.notes, *model.method.notes()]
    names = {wanted: _free_name(wanted, cells.columns) for wanted in added}
    notes += [
        f"The table has its own {wanted!r} column, so the new one is called {name!r}."
        for wanted, name in names.items()
        if name != wanted
    ]
    frame = cells.hstack([pl.Series(names[wanted], values) for wanted, values in added.items()])
    return ScoredTable(frame, names["score"], names["outlier"], notes, rows.table, model)


def _free_name(wanted: str, columns: list[str]) -> str:
    """A name that no spreadsheet or database would take for one of the user's."""
    taken = {column.strip().casefold() for column in columns}
    names = chain([wanted, f"farout_{wanted}"], (f"farout_{wanted}_{n}" for n in count(2)))
    return next(name for name in names if name not in taken)
