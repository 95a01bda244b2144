"""Add to a sample a few rows of each kind that the table has and the sample lacks.

A column that is constant or empty in the sample has no spread to measure a change by. Rows are
added at random from those of the kind, never for being extreme, and too few to sway other columns.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from farout.runtime.arrays import Bools, Floats, Ints
from farout.scale.source import Encoder
from farout.scale.survey import Survey
from farout.table.matrix import Matrix
from farout.table.parts import Batch

_LEAST_FILLED, _LEAST_VARYING = 64, 4
_MOST_ADDED = 0.05  # As a share of the sample, though every lack gets a row.
_MOST_UNSEEN = 100  # Where the sample lacks more categories, a rare one is nothing special.

Picked = list[tuple[Floats, Ints]]  # For each lack, the lots and numbers of some rows.


@dataclass(frozen=True)
class _Lack:
    """`count` more rows are wanted in which a feature is as `kind` says, compared with `value`."""

    position: int
    kind: Literal["filled", "blank", "other", "same"]
    count: int
    value: float = 0.0

    def rows(self, data: Matrix) -> Bools:
        values = _values(data, self.position)
        if self.kind == "same":
            return np.equal(values, self.value)
        is_blank: Bools = np.isnan(values)
        if self.kind == "blank":
            return is_blank
        return ~is_blank if self.kind == "filled" else ~is_blank & (values != self.value)


def with_rare_rows(survey: Survey, encode: Encoder, seed: int) -> Survey:
    """It takes a pass if anything is lacking, and two if a sparse column proves nearly constant."""
    sought: set[tuple[int, str]] = set()
    while len(survey.rows) < survey.source.rows:
        lacks = _lacks(survey, encode.encoding.encode(survey.typed(survey.cells)), sought)
        if not lacks:
            break
        sought |= {(lack.position, lack.kind) for lack in lacks}
        most = max(int(_MOST_ADDED * len(survey.rows) / len(lacks)), 1)
        lacks = [replace(lack, count=min(lack.count, most)) for lack in lacks]
        survey = _with_rows(survey, _search(survey, encode, lacks, seed))
    return survey


def _values(data: Matrix, position: int) -> np.ndarray:
    width = data.number_count
    return data.numbers[:, position] if position < width else data.codes[:, position - width]


def _lacks(survey: Survey, sample: Matrix, sought: set[tuple[int, str]]) -> list[_Lack]:
    lacks = []
    for position, feature in enumerate(sample.features):
        column, values = survey.table.column(feature.column), _values(sample, position)
        if not column.used:
            continue
        if feature.labels is not None:
            unseen = np.setdiff1d(np.arange(len(feature.labels)), values)
            if len(unseen) <= _MOST_UNSEEN:
                lacks += [_Lack(position, "same", 1, code) for code in unseen.tolist()]
            continue
        filled = values[~np.isnan(values)]
        if len(filled) < _LEAST_FILLED and (position, "filled") not in sought:
            lacks.append(_Lack(position, "filled", _LEAST_FILLED - len(filled)))
        elif len(filled):
            usual = float(np.quantile(filled, 0.5, method="lower"))
            lacks.append(_Lack(position, "other", _LEAST_VARYING - np.sum(filled != usual), usual))
        if len(filled) == len(values) and feature.part != "word" and survey.census.blanks(column):
            lacks.append(_Lack(position, "blank", 1))
    return [lack for lack in lacks if lack.count > 0 and (lack.position, lack.kind) not in sought]


def _search(survey: Survey, encode: Encoder, lacks: list[_Lack], seed: int) -> Ints:
    """The rows with the lowest lots, of each kind."""
    best: Picked = [(np.empty(0), np.empty(0, np.int64))] * len(lacks)
    for picked in survey.source.map(partial(_pick, encode, lacks, survey.rows, seed), "Sampling"):
        best = [
            _lowest(np.append(old[0], new[0]), np.append(old[1], new[1]), lack.count)
            for lack, old, new in zip(lacks, best, picked, strict=True)
        ]
    return np.unique(np.concatenate([rows for _, rows in best]))


def _pick(
    encode: Encoder, lacks: list[_Lack], held: Ints, seed: int, batch: Batch, number: int
) -> Picked:
    data, first = encode(batch.cells), batch.cells.first_row
    lots = np.random.default_rng([seed, number, 1]).random(len(data))
    is_new = np.ones(len(data), bool)
    is_new[held[slice(*np.searchsorted(held, [first, first + len(data)]))] - first] = False
    found = [np.flatnonzero(lack.rows(data) & is_new) for lack in lacks]
    pairs = zip(found, lacks, strict=True)
    return [_lowest(lots[rows], rows + first, lack.count) for rows, lack in pairs]


def _lowest(lots: Floats, rows: Ints, count: int) -> tuple[Floats, Ints]:
    chosen = np.argsort(lots)[:count]
    return lots[chosen], rows[chosen]


def _with_rows(survey: Survey, added: Ints) -> Survey:
    if not len(added):
        return survey
    source, rows = survey.source, np.append(survey.rows, added)
    frames = [survey.cells.frame, source.fetch(added, survey.table.columns).frame]
    frame = source.reader.of_rows(frames).frame[np.argsort(rows)]
    return replace(survey, cells=replace(survey.cells, frame=frame), rows=np.sort(rows))
