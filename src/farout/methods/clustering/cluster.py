"""The three textbook rules for finding outliers with clusters."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from farout.methods.clustering.clustered import Clustered, Clusters
from farout.methods.clustering.noise import Cores
from farout.methods.cut import calibrated_cut
from farout.methods.evidence import Explanation
from farout.methods.parameters import learned, parameter
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_ODD_RATIO = 10.0  # A cluster this many times smaller, or more spread in variance, is outlying.
_FARTHEST_MEMBER = 10.0
_AMPLE_RADIUS, _JOINED_SHARE = 4, 0.98
_ROUNDING = 1e-9


@dataclass(kw_only=True, eq=False)
class Cluster(Clustered):
    """Rows that fit no cluster, by one of three rules.

    "distance" scores the distance to the nearest centre over that cluster's mean distance.
    "small" scores how many times smaller, or more spread in variance, the row's cluster is than
    a typical row's. "noise" scores the least radius at which DBSCAN puts the row in a cluster.
    """

    citation = "Han, Kamber and Pei, Data Mining, 2011; Ester, Kriegel, Sander and Xu, KDD 1996"

    rule: Literal["distance", "small", "noise"] = parameter("distance", "What makes a row stray.")
    radius: float | None = parameter(
        None, "For the noise rule, DBSCAN's radius. By default it follows the data.", above=0
    )
    min_rows: int = parameter(
        5, "For the noise rule, the rows within the radius of a core, itself included.", at_least=2
    )
    found: Clusters | None = learned()  # type: ignore[assignment]
    cores: Cores | None = learned()
    mean_distances: Floats = learned()
    reach: float = learned()  # In mean distances. Beyond it, a row is a cluster of its own.

    def fit(self, data: Matrix) -> None:
        self.found, self.cores, self.mean_distances = None, None, np.empty(0)
        self.reach = _FARTHEST_MEMBER
        if self.rule == "noise":
            if self.clusters is not None:
                raise FaroutError("The noise rule finds its own clusters. Leave clusters out.")
            self.cores = Cores.of(data, self.min_rows)
            return
        if self.radius is not None:
            raise FaroutError("radius belongs to the noise rule. Set rule to 'noise'.")
        vectors, groups = self.find_clusters(data)
        distances = self._clusters.centres.distances(vectors, np.maximum(groups, 0))
        totals, sizes = np.bincount(groups + 1, distances)[1:], self._clusters.sizes
        # A cluster of copies has no spread of its own, and borrows the table's.
        has_spread = totals / sizes > _ROUNDING * np.abs(vectors.numbers).max(initial=1e-90)
        pooled = totals.sum() / sizes.sum() if has_spread.any() else 1.0
        self.mean_distances = np.where(has_spread, totals / sizes, pooled)
        if self.rule == "small":
            self.reach = min(calibrated_cut(self._misfits(data)[1]), _FARTHEST_MEMBER)

    def score(self, data: Matrix) -> Floats:
        if self.cores is not None:
            return self.cores.joining_radii(data)
        misfits = self._misfits(data)[1]
        if self.rule == "distance":
            return misfits
        sizes, spreads = self._own_clusters(data)
        rising = np.argsort(self.mean_distances, kind="stable")
        typical_spread = _median_by_size(self.mean_distances[rising], self._clusters.sizes[rising])
        typical_size = _median_by_size(*[np.sort(self._clusters.sizes)] * 2)
        oddness = np.maximum(typical_size / sizes, (spreads / typical_spread) ** 2)
        # The small last term orders the rows within a cluster.
        return oddness + misfits / (1 + misfits) / 1000

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        if self.cores is not None:
            return self.cores.explain(data, rows)
        chosen, found, summaries = data.take(rows), self._clusters, [""] * len(rows)
        if self.rule == "small":
            summaries = [
                f"Its cluster has {size:,} of the {found.sizes.sum():,} rows, at a mean distance "
                f"of {spread:.3g} from the centre."
                for size, spread in zip(*self._own_clusters(chosen), strict=True)
            ]
        nearest = self._misfits(chosen)[0]
        return found.centres.explain(data, rows, nearest, found.deviations, summaries)

    def default_cut(self, scores: Floats) -> float:
        if self.rule == "small":
            return _ODD_RATIO
        if self.rule == "distance":
            return calibrated_cut(scores)
        # Rows that join through one core tie, which can leave too few scores to measure a tail.
        ample = _AMPLE_RADIUS * float(np.quantile(scores, _JOINED_SHARE, method="lower"))
        return self.radius or min(calibrated_cut(scores), ample or math.inf)

    def notes(self) -> list[str]:
        return [] if self.found is None else [f"Clusters found: {len(self.found.sizes):,}."]

    def check(self, like: Matrix) -> None:
        if self.cores is not None:
            self.cores.check()
        else:
            self._clusters.check(like, self.mean_distances)

    @property
    def _clusters(self) -> Clusters:
        if self.found is None:
            raise ValueError("the model has no clusters")
        return self.found

    def _misfits(self, data: Matrix) -> tuple[Ints, Floats]:
        """Each row's nearest centre, and its distance over that cluster's mean distance.

        k-means gives far rows clusters of their own, whose centres must not excuse them.
        """
        centres, sizes = self._clusters.centres, self._clusters.sizes
        real = np.flatnonzero(sizes >= min(max(math.sqrt(sizes.sum()) / 4, 3), sizes.max()))
        nearest, distances = centres.take(real).nearest(centres.embedding.vectors(data))
        return real[nearest], distances / self.mean_distances[real[nearest]]

    def _own_clusters(self, data: Matrix) -> tuple[Ints, Floats]:
        """The size and mean distance of each row's cluster."""
        _, own, distances = self._clusters.assign(data)
        spreads = self.mean_distances[own]
        alone = (own < 0) | (distances > self.reach * spreads)
        return np.where(alone, 1, self._clusters.sizes[own]), np.where(alone, distances, spreads)


def _median_by_size(rising: Floats | Ints, sizes: Ints) -> float:
    """The value of the middle row's cluster."""
    return float(rising[np.searchsorted(np.cumsum(sizes), sizes.sum() / 2)])
