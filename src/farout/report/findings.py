"""The result of a search. Reasons, values and the rest are worked out when first asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import InitVar, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from farout.methods.evidence import Finding
from farout.methods.model import Model
from farout.report import export
from farout.report.excerpt import Excerpt
from farout.report.frames import Library
from farout.report.outlier import Outlier, cells_of
from farout.report.reasons import Reason, Wording
from farout.report.values import score_format
from farout.runtime.arrays import Floats, Ints
from farout.runtime.files import PathLike, atomic_output
from farout.table.matrix import Matrix
from farout.table.model import Table
from farout.table.writing import printable

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Chart = Literal["map", "scores", "series"]

_ROWS_IN_REPR = 10
_ROWS_IN_NOTEBOOK = 50
_NO_ROWS = np.empty(0, np.int64)


@dataclass(eq=False, repr=False)
class Findings(Sequence[Outlier]):
    """The strangest rows of a table, strangest first.

    Each attribute has one entry for each finding; indexing or iterating gives an `Outlier` with
    all that is known of one. Rows are positions from 0. JSON and CSV count them from 1.

    >>> import farout
    >>> findings = farout.find([[1.0], [2.0], [3.0], [50.0]], n=1, method="knn", k=2)
    >>> findings.rows.tolist(), findings[0].why
    ([3], 'x0 is 50; its neighbours have 2 to 3')
    """

    model: Model
    data: Matrix
    fitted: Matrix | None
    found: list[Finding]
    given: InitVar[Any] = None  # What the caller passed, for the kind of frame to hand back.
    excerpt: Excerpt | None = None  # Set if `data` has only some rows of a table that was streamed.

    def __post_init__(self, given: Any) -> None:
        self.library = Library.of(given)

    @property
    def table(self) -> Table:
        """The table that was searched."""
        assert self.data.table is not None
        return self.data.table

    @property
    def method(self) -> str:
        return self.model.name

    @property
    def rows(self) -> Ints:
        """Each finding's row, or the first row of a set."""
        return np.array([finding.row for finding in self.found], np.int64)

    @property
    def rows_read(self) -> int:
        return self.excerpt.total if self.excerpt else len(self.data)

    def positions(self, rows: Ints) -> Ints:
        """Where some of the findings' rows are in `data` and `table`."""
        return self.excerpt.positions(rows) if self.excerpt else rows

    @property
    def scores(self) -> Floats:
        """Higher is stranger."""
        return np.array([finding.score for finding in self.found], np.float64)

    @property
    def members(self) -> list[Ints]:
        """All the rows of each finding: several for a group or a stretch of time, else one."""
        return [np.array([f.row]) if f.members is None else f.members for f in self.found]

    @property
    def neighbors(self) -> list[Ints]:
        """The nearest fitted rows, nearest first. Empty for a method that has no neighbours."""
        nearest = (finding.explanation.neighbors for finding in self.found)
        return [_NO_ROWS if rows is None else rows for rows in nearest]

    @property
    def id_name(self) -> str | None:
        """What labels the rows: the id column, or else a named pandas index."""
        return self.table.id_column or self.library.index_name

    @cached_property
    def ids(self) -> list[Any]:
        """Each row's value in the id column or named index, or None where there is neither."""
        name = self.table.id_column
        rows = self.positions(self.rows)
        if name:
            return self.table.series(name)[rows].to_list()
        return list(self.library.index[rows].tolist()) if self.id_name else [None] * len(self)

    @cached_property
    def reasons(self) -> list[list[Reason]]:
        """Each finding's reasons, largest first."""
        word, rows = self._wording.reasons, self.positions(self.rows).tolist()
        return [word(row, each.explanation) for row, each in zip(rows, self.found, strict=True)]

    @cached_property
    def contributions(self) -> list[dict[str, float]]:
        """Each column's part in each score, largest first."""
        return [self._wording.contributions(finding.explanation) for finding in self.found]

    @property
    def notes(self) -> list[str]:
        """What was assumed in reading the data, and what the method chose."""
        return notes_on(self.model, self.table)

    @cached_property
    def _wording(self) -> Wording:
        return Wording(self.data)

    @cached_property
    def _outliers(self) -> list[Outlier]:
        rows, neighbors = self.positions(self.rows), self.neighbors
        unknown = [None] * len(self)
        lines, files = self.table.lines(rows) or unknown, self.table.files(rows) or unknown
        values = cells_of(self.table, rows)
        return [
            Outlier(
                rank=i + 1,
                row=finding.row,
                members=finding.members,
                line=lines[i],
                file=files[i],
                id=self.ids[i],
                score=finding.score,
                summary=finding.explanation.summary,
                reasons=self.reasons[i],
                contributions=self.contributions[i],
                neighbors=neighbors[i],
                values=values[i],
            )
            for i, finding in enumerate(self.found)
        ]

    def __len__(self) -> int:
        return len(self.found)

    def __iter__(self) -> Iterator[Outlier]:
        return iter(self._outliers)

    @overload
    def __getitem__(self, index: int) -> Outlier: ...
    @overload
    def __getitem__(self, index: slice) -> "Findings": ...
    def __getitem__(self, index: int | slice) -> "Outlier | Findings":
        if not isinstance(index, slice):
            return self._outliers[index]
        part = Findings(self.model, self.data, self.fitted, self.found[index], None, self.excerpt)
        part.library = self.library
        return part

    def __repr__(self) -> str:
        lines = [f"Findings: {len(self):,} among {self.rows_read:,} rows, by {self.method}"]
        for outlier in self[:_ROWS_IN_REPR]:
            label = "" if outlier.id is None else f" ({outlier.id})"
            where = f"{outlier.place(first=0)}{label}"
            lines.append(
                f"{outlier.rank:3}. {where}, score {outlier.score:.4g}: {outlier.headline}"
            )
        if len(self) > _ROWS_IN_REPR:
            lines.append(f"... and {len(self) - _ROWS_IN_REPR:,} more")
        return "\n".join(map(printable, lines))

    def to_frame(self) -> Any:
        """One row for each finding: rank, row, score, reasons, and then the row's own values.

        The frame is of the caller's library, or Polars for a path or an array.
        """
        return self.library.convert(export.as_frame(self), self.rows)

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain values, as `--format json` gives them."""
        return export.as_dict(self)

    def to_json(self) -> str:
        """The text that `--format json` prints."""
        return export.as_json(self)

    def to_csv(self) -> str:
        """The text that `--format csv` prints."""
        return export.as_csv(self)

    def plot(self, kind: Chart | None = None) -> "Figure":
        """A Plotly figure. The default is "series" for a method that uses time, else "map"."""
        from farout.report.page import chart

        return chart(self, kind)

    def report(self, path: PathLike) -> None:
        """Write the findings, with charts and comparisons, as one HTML file that works offline."""
        from farout.report.page import report_page

        with atomic_output(path, files_behind(self.model, self.table)) as scratch:
            scratch.write_text(report_page(self), "utf-8", "backslashreplace")

    def _repr_html_(self) -> str:
        from farout.report.markup import render

        shown = self[:_ROWS_IN_NOTEBOOK]
        number = score_format(shown.scores).format
        return render("notebook.html", findings=self, shown=shown, number=number)


def explain_chosen(
    model: Model, data: Matrix, fitted: Matrix | None, rows: Ints, scores: Floats, given: Any = None
) -> Findings:
    """Any rows with their reasons, in the order given. `scores` are those of the rows."""
    found = model.method.findings(data, rows, scores) if len(rows) else []
    return Findings(model, data, fitted, found, given)


def notes_on(model: Model, table: Table | None = None) -> list[str]:
    """The notes of a judged table, of the fitted one if it is another, and of the method."""
    notes = [note for each in _tables(model, table) for note in each.notes]
    return list(dict.fromkeys([*notes, *model.method.notes()]))


def files_behind(model: Model, table: Table) -> list[Path]:
    """The files that were read for a result, which its output must not replace."""
    return [path for each in _tables(model, table) for path in each.paths]


def _tables(model: Model, table: Table | None) -> list[Table]:
    fitted = None if model.fitted is None else model.fitted.table
    return [each for each in (table, fitted) if each is not None]
