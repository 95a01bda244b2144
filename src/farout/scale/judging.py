"""Score a surveyed table part by part, with a model that fits in memory or from saved scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from farout.methods.base import Method, highest
from farout.methods.model import Model
from farout.report.findings import Findings
from farout.runtime.arrays import Floats, Ints
from farout.scale.atlas import Atlas
from farout.scale.every import scores_between
from farout.scale.exact import Exact
from farout.scale.excerpt import Chosen
from farout.scale.source import Encoder
from farout.scale.survey import Survey
from farout.table.cells import Cells
from farout.table.parts import Batch

_BYTES_TO_CUT_A_SCORE = 64
_LEAST_SCORES_FOR_A_CUT = 100_000


@dataclass(frozen=True, eq=False)
class Judge:
    """A fitted model, and a table to score. `own` if it was fitted on a sample of that table."""

    survey: Survey
    model: Model
    own: bool = False
    foreign: bool = False

    @property
    def _encoder(self) -> Encoder:
        held_out = self.model.method.held_out()
        return Encoder(self.model.encoding, self.survey.spelling, self.foreign, held_out)

    @property
    def scorer(self) -> Callable[[Cells], Floats]:
        """Scores a part, in any process."""
        return partial(_scores, self.model.method, self._encoder)

    def scores(self) -> Iterator[Floats]:
        return self.survey.source.map(partial(_of_batch, self.scorer), "Scoring")

    def find(self, n: int) -> Findings:
        method = self.model.method
        work = partial(_highest, method, self._encoder, n)
        rows, scores = np.empty(0, np.int64), np.empty(0)
        for more_rows, more_scores in self.survey.source.map(work, "Scoring"):
            rows, scores = np.append(rows, more_rows), np.append(scores, more_scores)
            best = np.lexsort((rows, -scores))[:n]
            rows, scores = rows[best], scores[best]
        chosen = Chosen.of(self.survey, self.model, rows, scores, self.foreign)
        explanations = method.explain(chosen.data, chosen.positions) if len(rows) else []
        sample = self.model.fitted
        return chosen.findings(
            explanations, (sample, self.survey.rows) if self.own and sample else None
        )


class SavedScores:
    """The same face for an exact method, whose scores are worked out first and then looked up."""

    def __init__(self, exact: Exact) -> None:
        self.survey, (self._atlas, _) = exact.survey, exact.score_all()
        self._exact = exact

    @property
    def scorer(self) -> Callable[[Cells], Floats]:
        return partial(_saved, self._atlas)

    def scores(self) -> Iterator[Floats]:
        source = self.survey.source
        tasks = list(pairwise(source.starts))
        return source.job.map(partial(scores_between, self._atlas), tasks, len(tasks), "Gathering")

    @property
    def model(self) -> Model:
        """Its cut is from all scores or, if they would not fit, from a random share of them."""
        source, rng = self.survey.source, np.random.default_rng(0)
        most = max(source.job.memory // _BYTES_TO_CUT_A_SCORE, _LEAST_SCORES_FOR_A_CUT)
        kept = [some[rng.random(len(some)) < most / source.rows] for some in self.scores()]
        return replace(self._exact.model(), known_scores=np.concatenate(kept))


def _scores(method: Method, encode: Encoder, cells: Cells) -> Floats:
    return method.finite_scores(encode(cells))


def _saved(atlas: Atlas, cells: Cells) -> Floats:
    return scores_between(atlas, cells.first_row, cells.first_row + len(cells.frame))


def _of_batch(scorer: Callable[[Cells], Floats], batch: Batch, _: int) -> Floats:
    return scorer(batch.cells)


def _highest(method: Method, encode: Encoder, n: int, batch: Batch, _: int) -> tuple[Ints, Floats]:
    data = encode(batch.cells)
    if type(method).find is Method.find:
        scores = method.finite_scores(data)
        rows = highest(scores, n)
        return rows + batch.cells.first_row, scores[rows]
    found = method.find(data, min(n, len(data)))  # Its own search need not score every row.
    rows = np.array([finding.row for finding in found], np.int64)
    return rows + batch.cells.first_row, np.array([finding.score for finding in found])
