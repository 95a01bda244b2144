"""The ordinary rows that the findings are drawn against: a sample of them, and their scores."""

from dataclasses import dataclass, replace

import numpy as np

from farout.methods.base import Method
from farout.methods.evidence import Finding
from farout.methods.model import Model
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_MOST_ROWS_SCORED = 20_000


@dataclass(frozen=True, eq=False)
class Survey:
    """The scores of all rows, or of a sample; and the cut, estimated if it needed a sample."""

    scores: Floats
    cut: float
    rows: int
    cut_is_estimate: bool

    @property
    def is_sample(self) -> bool:
        return len(self.scores) < self.rows

    @property
    def outlier_count(self) -> int:
        return round(np.count_nonzero(self.scores > self.cut) * self.rows / len(self.scores))


def sample_rows(count: int, most: int) -> Ints:
    """All of `count` rows, or the same random `most` of them each time."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def take_survey(model: Model, data: Matrix, found: list[Finding]) -> Survey | None:
    """None if scoring the other rows is far more work than finding the strangest was."""
    # A method with its own search finds the top rows without scoring the rest.
    searches = type(model.method).find is not Method.find
    needs_all_rows = bool(model.method.held_out()) or any(f.members is not None for f in found)

    def scores_of(rows: Matrix) -> Floats:
        known = rows is model.fitted and model.known_scores is not None
        if known or not searches or len(rows) <= _MOST_ROWS_SCORED:
            return model.scores(rows)
        if needs_all_rows and len(rows) <= 5 * _MOST_ROWS_SCORED:
            return model.scores(rows)
        if needs_all_rows:
            raise FaroutError("There are too many rows to score for a picture.")
        return model.method.finite_scores(rows.take(sample_rows(len(rows), _MOST_ROWS_SCORED)))

    try:
        scores = scores_of(data)
        method = model.method
        is_set = method.threshold is not None and method.contamination is None
        if model.known_cut is not None or model.fitted is None or is_set:
            return Survey(scores, model.cut, len(data), False)
        fitted = scores if data is model.fitted else scores_of(model.fitted)
        cut = replace(model, known_scores=fitted).cut
    except FaroutError:
        return None
    return Survey(scores, cut, len(data), len(fitted) < len(model.fitted))
