"""Knorr and Ng's distance-based outliers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from farout.methods.base import Method, highest
from farout.methods.evidence import Explanation, Finding
from farout.methods.parameters import learned, parameter
from farout.methods.proximity.contrast import contrast_with_neighbors, distance_drops
from farout.methods.proximity.db_blocks import most_within, outliers_in_blocks, share_farther
from farout.methods.proximity.db_loops import nested_counts
from farout.methods.proximity.db_radius import Thinned
from farout.neighbors.distance import Distance, Metric
from farout.neighbors.index import Index
from farout.neighbors.radius import RadiusCounter
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.blocks import MemoryBlocks
from farout.table.matrix import Matrix

_DEFAULT_FRACTION = 0.99
_PROBED_ROWS = 256
# Terms that take about an hour on two cores.
_MOST_INDEXED_TERMS, _MOST_NESTED_TERMS = 2e14, 5e12


@dataclass(kw_only=True, eq=False)
class DistanceBased(Method):
    """Rows with too few others within a set distance: a yes-or-no rule that is easy to state.

    A row is an outlier if at least `fraction` of all rows are farther from it than `radius`. The
    score is the share of rows that are farther. A column's contribution is its part in the
    distance to the last few neighbours that the row needs in order not to be an outlier.
    """

    citation = "Knorr and Ng, VLDB 1998"

    radius: float | None = parameter(
        None, "The distance D, after scaling. By default it is chosen from the data.", at_least=0
    )
    fraction: float | None = parameter(
        None, "The share p of rows beyond D. By default 0.99, or all others.", above=0, at_most=1
    )
    algorithm: Literal["auto", "index", "nested", "block", "cell"] = parameter(
        "auto", "How to find the outliers. All give the same rows."
    )
    blocks: int = parameter(
        4, "How many blocks the block and cell algorithms read.", at_least=1, at_most=1000
    )
    metric: Metric = parameter("euclidean", "How to measure the distance between two rows.")
    index: Index = learned()
    used_radius: float = learned()
    used_fraction: float = learned()
    outlier_scores: Floats | None = learned()  # By fitted row, NaN for the others.
    work_done: list[str] = learned()

    def fit(self, data: Matrix) -> None:
        if len(data) < 2:
            raise FaroutError("The db method needs at least 2 rows.")
        for stale in ("_counter", "_thinned"):
            vars(self).pop(stale, None)
        self.index = Index(data, Distance.of(data, self.metric))
        self.used_fraction = self.fraction_for(len(data))
        self.used_radius = self._thinned.radius() if self.radius is None else self.radius
        self.outlier_scores, self.work_done = None, []
        if self.algorithm == "nested":
            self.outlier_scores = self._by_nested_loop(data)
        elif self.algorithm == "block" or self.algorithm == "cell":
            blocks = MemoryBlocks(data, -(-len(data) // self.blocks))
            found = outliers_in_blocks(
                blocks, self.used_radius, self.used_fraction, self.metric, self.algorithm
            )
            self.outlier_scores, self.work_done = np.full(len(data), np.nan), [found.note]
            self.outlier_scores[found.rows] = found.scores

    def fraction_for(self, rows: int) -> float:
        return self.fraction or min(_DEFAULT_FRACTION, 1 - 1 / rows)

    def score(self, data: Matrix) -> Floats:
        if len(data) * self._size * len(data.features) > _MOST_INDEXED_TERMS:
            effort = self._counter.effort(_probe(data), self.used_radius)
            if effort * len(data) > _MOST_INDEXED_TERMS:
                raise FaroutError(
                    f"Counting all rows within {self.used_radius:g} of each of {len(data):,} rows "
                    "would take hours. Use find, which stops early, or set a smaller radius."
                )
        return self._scores(data, self._size)

    def find(self, data: Matrix, n: int) -> list[Finding]:
        """Counts stop early. If that leaves too few rows with a true score, they stop later."""
        enough = self._most + 1
        while True:
            scores = self._scores(data, enough)
            rows = highest(scores, n)
            if enough >= self._size or scores[rows[-1]] > share_farther(enough, self._size):
                return self.findings(data, rows, scores[rows])
            # The n best of any rows bound the counts of the n best of all.
            probe = data.take(slice(None, None, max(len(data) // (8 * n), 1)))
            bound = np.sort(self._counter.counts(probe, self.used_radius))[:n][-1]
            enough = min(3 * enough, int(bound) + 1)

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        return self.explain_counts(
            data, rows, self._counter.counts(data.take(rows), self.used_radius)
        )

    def explain_counts(self, data: Matrix, rows: Ints, counts: Ints) -> list[Explanation]:
        neighbors = self._thinned.last_needed(data, rows)
        drops = distance_drops(self.index, data, rows, neighbors, np.mean)
        explanations = contrast_with_neighbors(self.index.data, data, rows, neighbors, drops)
        return [
            replace(explanation, summary=self._verdict(count))
            for explanation, count in zip(explanations, counts.tolist(), strict=True)
        ]

    def default_cut(self, scores: Floats) -> float:
        return float(share_farther(self._most + 1, self._size))

    def notes(self) -> list[str]:
        chosen = ", chosen from the data" if self.radius is None else ""
        rule = (
            f"An outlier has at most {self._most:,} of the {self._size:,} rows, itself included, "
            f"within radius {self.used_radius:g}{chosen} (fraction {self.used_fraction:g})."
        )
        return [rule, *self.work_done]

    def check(self, like: Matrix) -> None:
        if self.outlier_scores is not None and self.outlier_scores.shape != (self._size,):
            raise ValueError("the outliers do not match the rows")
        if not (self.used_radius >= 0 and 0 < self.used_fraction <= 1 and self._size > 1):
            raise ValueError("the radius, the fraction or the number of rows is out of range")

    @property
    def _size(self) -> int:
        return len(self.index.data)

    @property
    def _most(self) -> int:
        return most_within(self._size, self.used_fraction)

    @cached_property
    def _counter(self) -> RadiusCounter:
        return RadiusCounter(self.index)

    @cached_property
    def _thinned(self) -> Thinned:
        return Thinned(self.index, self._most)

    def _scores(self, data: Matrix, enough: int) -> Floats:
        """Scores from counts that stop at `enough`. The index finishes what an algorithm left."""
        if data is not self.index.data or self.outlier_scores is None:
            return share_farther(self._counter.counts(data, self.used_radius, enough), self._size)
        scores, others = self.outlier_scores.copy(), np.flatnonzero(np.isnan(self.outlier_scores))
        counts: Ints | int = enough
        if enough > self._most + 1 and len(others):
            counts = self._counter.counts(data.take(others), self.used_radius, enough)
        scores[others] = share_farther(counts, self._size)
        return scores

    def _by_nested_loop(self, data: Matrix) -> Floats:
        enough, terms = self._most + 1, len(data) * len(data.features)
        if len(data) * terms > _MOST_NESTED_TERMS:
            near = np.maximum(self._counter.counts(_probe(data), self.used_radius), enough)
            if len(data) * np.mean(enough / near) * terms > _MOST_NESTED_TERMS:
                raise FaroutError(
                    f"The nested loop would take hours on {len(data):,} rows. "
                    "Set algorithm to 'index', which finds the same outliers."
                )
        counts = nested_counts(data, data, self.index.distance, self.used_radius, enough)
        return np.where(counts < enough, share_farther(counts, len(data)), np.nan)

    def _verdict(self, count: int) -> str:
        rows = "1 row is" if count == 1 else f"{count:,} rows are"
        verdict = "an outlier has" if count <= self._most else "not an outlier, which has"
        return f"{rows} within {self.used_radius:g}; {verdict} at most {self._most:,}"


def _probe(data: Matrix) -> Matrix:
    return data.take(slice(None, None, max(len(data) // _PROBED_ROWS, 1)))
