"""A finding's values, column by column, beside the distributions and its neighbours' values."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from farout.methods.evidence import stored_value
from farout.report.markup import shortened
from farout.report.outlier import Outlier
from farout.report.profiles import Profile, profile_of
from farout.report.survey import sample_rows
from farout.runtime.arrays import Ints
from farout.table.display import describe_cell, describe_value
from farout.table.matrix import Matrix
from farout.table.model import Table

if TYPE_CHECKING:
    from farout.report.findings import Findings

_MOST_COLUMNS = 20
_MOST_OTHERS = 5
_MOST_MARKS = 12
_LONGEST_CELL = 40


@dataclass(frozen=True)
class Line:
    """One column of a comparison."""

    name: str
    value: str
    contribution: float
    share: float  # Of the finding's largest contribution.
    blamed: bool
    strip: int | None  # Its place among `Comparer.profiles`.
    marks: list[float]
    remark: str
    others: list[str]


@dataclass(frozen=True)
class Comparison:
    others_title: str
    others: list[str]
    lines: list[Line]
    columns_not_shown: int


class Comparer:
    """Columns that the user chose to ignore are never shown, since reports get passed on."""

    def __init__(self, findings: "Findings") -> None:
        self._data, self._fitted, self._table = findings.data, findings.fitted, findings.table
        fitted = self._fitted.table if self._fitted else None
        self._usual = self._table if fitted is None else fitted
        self._names = [
            column.name
            for column in self._table.columns
            if column.left_out not in ("ignored", "empty") and column.name != self._table.id_column
        ]
        self._positions, self._near = findings.positions, findings.excerpt and findings.excerpt.near
        self._strips: dict[str, int | None] = {}
        self.profiles: list[Profile] = []

    def compare(self, outlier: Outlier) -> Comparison:
        sizes = outlier.contributions
        names = sorted(self._names, key=lambda name: -sizes.get(name, 0))[:_MOST_COLUMNS]
        rows = (
            self._positions(np.array([outlier.row])) if outlier.members is None else outlier.members
        )
        own = _excerpt(self._table, rows[sample_rows(len(rows), _MOST_MARKS)])
        source: Matrix | None = self._data
        if len(rows) > 1:
            title, others = "More of its rows", rows[1 : _MOST_OTHERS + 1]
        else:
            title = "Nearest rows" if self._fitted is self._data else "Nearest fitted rows"
            source, others = self._fitted, outlier.neighbors[:_MOST_OTHERS]
        others = others if source is not None else others[:0]
        headings = [f"row {row + 1}" for row in others]
        if self._near:
            source, others = self._near[0], np.searchsorted(self._near[1], others)
        first, theirs = _texts(self._data, rows[:1], names), _texts(source, others, names)
        largest = max(sizes.values(), default=0)
        blamed = {reason.column for reason in outlier.reasons}
        lines = []
        for name in names:
            size, strip = sizes.get(name, 0.0), self._strip(name)
            share = max(size, 0) / largest if largest > 0 else 0.0
            marks, remark = [], ""
            if strip is not None:
                profile, cells = self.profiles[strip], own.series(name)
                marks = sorted({x for x in profile.positions(cells) if x is not None})
                remark = profile.remark(cells) if len(rows) == 1 else ""
            stands_out = name in blamed and share >= 0.25
            lines.append(
                Line(
                    name,
                    first[name][0],
                    size,
                    share,
                    stands_out,
                    strip,
                    marks,
                    remark,
                    theirs[name],
                )
            )
        return Comparison(title, headings, lines, len(self._names) - len(names))

    def _strip(self, name: str) -> int | None:
        if name not in self._strips:
            profile = profile_of(self._usual if name in self._usual.names else self._table, name)
            self._strips[name] = None if profile is None else len(self.profiles)
            self.profiles += [] if profile is None else [profile]
        return self._strips[name]


def _excerpt(table: Table, rows: Ints) -> Table:
    strays = {name: words[rows] for name, words in table.strays.items()}
    return replace(table, values=table.values[rows], strays=strays, origin=None)


def _texts(data: Matrix | None, rows: Ints, names: list[str]) -> dict[str, list[str]]:
    """Some cells as text. A loaded model has its rows only as a matrix."""
    texts = {name: [""] * len(rows) for name in names}
    if data is None or not len(rows):
        return texts
    if data.table is not None:
        some = _excerpt(data.table, rows)
        for name in texts.keys() & some.names:
            texts[name] = [describe_cell(some, name, i) for i in range(len(rows))]
    else:
        for at, feature in reversed(list(enumerate(data.features))):  # So a date's time wins.
            if feature.column in texts:
                stored = (stored_value(data, row, at) for row in rows)
                texts[feature.column] = [describe_value(feature, value) for value in stored]
    return {name: [shortened(text, _LONGEST_CELL) for text in each] for name, each in texts.items()}
