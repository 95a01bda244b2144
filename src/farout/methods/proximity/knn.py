"""Distance to the k nearest neighbours."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from farout.methods.base import LARGEST_SCORE, Method
from farout.methods.evidence import Explanation, Finding
from farout.methods.parameters import learned, parameter
from farout.methods.proximity.contrast import contrast_with_neighbors, distance_drops
from farout.neighbors.distance import Distance, Metric
from farout.neighbors.index import Index
from farout.neighbors.top import farthest_rows
from farout.runtime.arrays import Floats, Ints
from farout.table.matrix import Matrix


@dataclass(kw_only=True, eq=False)
class KNN(Method):
    """Rows that are far from all others, in any mix of numbers, categories and blanks.

    The score is the mean or the k-th distance to the k nearest other rows. `find` gives the exact
    top n without scoring every row. A column's contribution is how far the score falls without
    it, with the same neighbours.
    """

    citation = (
        "Ramaswamy, Rastogi and Shim, SIGMOD 2000; Angiulli and Pizzuti, PKDD 2002; "
        "Bay and Schwabacher, KDD 2003"
    )

    k: int = parameter(5, "How many neighbours to compare a row with.", at_least=1)
    aggregate: Literal["mean", "kth"] = parameter("mean", "Score by the mean or the k-th distance.")
    metric: Metric = parameter("euclidean", "How to measure the distance between two rows.")
    index: Index = learned()

    def fit(self, data: Matrix) -> None:
        self.index = Index(data, Distance.of(data, self.metric))

    def score(self, data: Matrix) -> Floats:
        return self.index.scores(data, self.k, self.aggregate == "mean")

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        return self._explain(data, rows, self.index.nearest_rows(data, rows, self.k))

    def find(self, data: Matrix, n: int) -> list[Finding]:
        rows, scores, neighbors = farthest_rows(
            self.index, data, n, self.k, self.aggregate == "mean"
        )
        scores = np.minimum(scores, LARGEST_SCORE)
        found = zip(
            rows.tolist(), scores.tolist(), self._explain(data, rows, neighbors), strict=True
        )
        return [Finding(*each) for each in found]

    def _explain(self, data: Matrix, rows: Ints, neighbors: Ints) -> list[Explanation]:
        combine = np.mean if self.aggregate == "mean" else np.max
        drops = distance_drops(self.index, data, rows, neighbors, combine)
        return contrast_with_neighbors(self.index.data, data, rows, neighbors, drops)
