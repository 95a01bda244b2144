"""Findings in a table of which only they and a sample are held."""

from dataclasses import dataclass, replace

import numpy as np

from farout.methods.evidence import Explanation, Finding
from farout.methods.model import Model
from farout.report.excerpt import Excerpt
from farout.report.findings import Findings
from farout.runtime.arrays import Floats, Ints
from farout.scale.survey import Survey
from farout.table.matrix import Matrix

_MOST_SAMPLED = 20_000  # For the pictures of a report.


@dataclass(frozen=True, eq=False)
class Chosen:
    """The strangest `rows`, which are at `positions` in `data`. `held` numbers all of its rows."""

    survey: Survey
    model: Model
    rows: Ints
    scores: Floats
    data: Matrix
    held: Ints

    @classmethod
    def of(
        cls, survey: Survey, model: Model, rows: Ints, scores: Floats, foreign: bool = False
    ) -> "Chosen":
        ascending = np.sort(rows)
        found = survey.source.fetch(ascending, survey.table.columns)
        step = max(len(survey.rows) // _MOST_SAMPLED, 1)
        others = np.flatnonzero(~np.isin(survey.rows, rows))[::step]
        joined = survey.source.reader.of_rows([found.frame, survey.cells.frame[others]])
        cells = replace(found, frame=joined.frame)
        data = model.encoding.encode(survey.typed(cells), foreign=foreign)
        return cls(survey, model, rows, scores, data, np.append(ascending, survey.rows[others]))

    @property
    def positions(self) -> Ints:
        return np.searchsorted(self.held[: len(self.rows)], self.rows)

    def findings(
        self, explanations: list[Explanation], near: tuple[Matrix, Ints] | None
    ) -> Findings:
        """`near` has the rows that neighbours are among, and their numbers, if in this table."""
        if near is not None:
            explanations = [
                each if each.neighbors is None else replace(each, neighbors=near[1][each.neighbors])
                for each in explanations
            ]
        table, census, fitted = self.data.table, self.survey.census, self.model.fitted
        assert table is not None
        table.notes = [*table.notes, self.survey.source.job.note()]
        blanks = {c.name: census.blanks(c) for c in table.columns if c.name in census.tallies}
        is_sample_fit = near is not None and fitted is not None
        scores = self.model.fitted_scores if is_sample_fit else None
        excerpt = Excerpt(census.rows, self.held, blanks, near, scores)
        each = zip(self.rows.tolist(), self.scores.tolist(), explanations, strict=True)
        found = [Finding(*fields) for fields in each]
        return Findings(self.model, self.data, self.data if near else fitted, found, None, excerpt)
