"""The cluster-based local outlier factor."""

from dataclasses import dataclass

import numpy as np

from farout.methods.clustering.clustered import Clustered
from farout.methods.cut import calibrated_cut
from farout.methods.evidence import Explanation
from farout.methods.parameters import learned, parameter
from farout.runtime.arrays import Bools, Floats, Ints
from farout.table.matrix import Matrix


@dataclass(kw_only=True, eq=False)
class CBLOF(Clustered):
    """Rows that are far from the large clusters, alone or in small groups.

    The largest clusters that together hold a share alpha of the rows are large. The score is the
    distance to the row's own centre if its cluster is large, and else to the nearest large one.
    The weighted score is the size of the row's cluster times 1 / (1 + that distance), negated.
    """

    citation = "He, Xu and Deng, Pattern Recognition Letters 2003"

    alpha: float = parameter(0.9, "The share of rows that large clusters hold.", above=0, at_most=1)
    weighted: bool = parameter(False, "Score by cluster size times similarity, as the paper does.")
    is_large: Bools = learned()
    weighted_cut: float = learned()

    def fit(self, data: Matrix) -> None:
        self.find_clusters(data)
        sizes = self.found.sizes
        falling = np.sort(sizes)[::-1]
        last = np.searchsorted(np.cumsum(falling), self.alpha * sizes.sum() * (1 - 1e-12))
        # Clusters of one size share a fate. A lone row is at its own centre, so it is never large.
        self.is_large = sizes >= max(falling[last], min(falling[0], 2))
        self.weighted_cut = self._last_near_row(data) if self.weighted else 0.0

    def score(self, data: Matrix) -> Floats:
        sizes, _, distances = self._measure(data)
        return -sizes / (1 + distances) if self.weighted else distances

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        sizes, targets, _ = self._measure(data.take(rows))
        summaries = [
            f"Its cluster has only {size:,} of the {self.found.sizes.sum():,} rows."
            if 1 < size < self.found.sizes[self.is_large].min()
            else ""
            for size in sizes.tolist()
        ]
        return self.found.centres.explain(data, rows, targets, self.found.deviations, summaries)

    def default_cut(self, scores: Floats) -> float:
        return self.weighted_cut if self.weighted else super().default_cut(scores)

    def notes(self) -> list[str]:
        return [f"{self.is_large.sum():,} of {len(self.is_large):,} clusters are large."]

    def check(self, like: Matrix) -> None:
        self.found.check(like, self.is_large)
        if self.is_large.dtype != bool or not self.is_large.any():
            raise ValueError("no cluster is large")

    def _last_near_row(self, data: Matrix) -> float:
        """The highest weighted score of a row that is no outlier by its distance.

        Clusters of unlike size put gaps in the weighted scores even of clean rows.
        """
        sizes, _, distances = self._measure(data)
        near = distances <= calibrated_cut(distances)
        return float(np.max(-sizes[near] / (1 + distances[near]))) * (1 - 1e-9)

    def _measure(self, data: Matrix) -> tuple[Ints, Ints, Floats]:
        """The size of each row's cluster, the large one that it is measured to, and how far."""
        vectors, own, distances = self.found.assign(data)
        sizes = np.append(self.found.sizes, 1)[own]
        small, large = (
            np.flatnonzero(~np.append(self.is_large, False)[own]),
            np.flatnonzero(self.is_large),
        )
        nearest, distances[small] = self.found.centres.take(large).nearest(vectors.take(small))
        own[small] = large[nearest]
        return sizes, own, distances
