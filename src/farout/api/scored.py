"""A whole table with each row's score and label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from farout.api.request import Request
from farout.methods.model import Model
from farout.report.findings import files_behind, notes_on
from farout.report.frames import beside
from farout.runtime.blocks import using_threads
from farout.runtime.files import PathLike
from farout.table.model import Table
from farout.table.writing import csv_text, write_table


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


class Written(NamedTuple):
    rows: int
    outliers: int
    cut: float
    notes: list[str]


def write_scores(
    data: Any,
    output: PathLike | Callable[[str], object],
    inputs: Sequence[PathLike],
    *,
    threads: int | None = None,
    **arguments: Any,
) -> Written:
    """Write a scored table to a file, but not over `inputs`, or hand it to a function as CSV."""
    if (request := Request.of(**arguments)).in_parts(data):
        from farout.api.large import write_in_parts

        with using_threads(threads):
            return write_in_parts(request, data, output, inputs)
    scored = score_table(data, threads=threads, **arguments)
    if callable(output):
        output(csv_text(scored.frame))
    else:
        write_table(scored.frame, output, [*inputs, *files_behind(scored.model, scored.table)])
    return Written(len(scored.frame), scored.outlier_count, scored.model.cut, scored.notes)


def score_table(data: Any, *, threads: int | None = None, **arguments: Any) -> ScoredTable:
    """Add `score` and `outlier` to a table. The arguments are those of `score`."""
    with using_threads(threads):
        model, rows = Request.of(**arguments).prepare(data)
        scores = model.scores(rows)
        added = [pl.Series("score", scores), pl.Series("outlier", model.is_outlier(scores))]
    assert rows.table is not None
    frame = beside(rows.table.cells(), added)
    names = frame.columns[-2:]
    renamed = [
        f"The table has its own {cells.name!r} column, so the new one is called {name!r}."
        for cells, name in zip(added, names, strict=True)
        if name != cells.name
    ]
    notes = [*notes_on(model, rows.table), *renamed]
    return ScoredTable(frame, names[0], names[1], notes, rows.table, model)
