"""The connectivity-based outlier factor."""

import math
from dataclasses import dataclass

import numpy as np

from farout.methods.parameters import learned
from farout.methods.proximity.chaining import chaining_distances
from farout.methods.proximity.local import LEAST_SPACING, LocalMethod
from farout.neighbors.graph import Graph
from farout.neighbors.links import Links
from farout.runtime.arrays import Floats
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_MOST_OPERATIONS = 10**13
_OVERHEAD = 10  # Operations for each pair of neighbours, whatever the number of columns.


@dataclass(kw_only=True, eq=False)
class COF(LocalMethod):
    """Rows that lie off a line or other thin pattern, even one that is sparse itself.

    A row is joined to its neighbours one by one, always by the shortest step. Its chaining
    distance is the mean step, with early steps counting most. The score is that over the mean
    chaining distance of the neighbours: about 1 on the pattern, and more off it.
    """

    citation = "Tang, Chen, Fu and Cheung, PAKDD 2002"

    chaining: Floats = learned()

    def fit(self, data: Matrix) -> None:
        most = math.isqrt(
            _MOST_OPERATIONS // (max(len(data), 1) * (len(data.features) + _OVERHEAD))
        )
        if min(self.k, len(data)) > most:
            raise FaroutError(
                f"Chains of {self.k:,} neighbours for {len(data):,} rows would take hours. "
                f"Set k to {most:,} or less."
            )
        super().fit(data)

    def learn(self, graph: Graph) -> Floats:
        self.chaining = graph.collect(self._chaining)
        return self.chaining / graph.collect(self._chaining_of_neighbors)

    def score_new(self, data: Matrix) -> Floats:
        return Graph(self.index, self.used_k, data).collect(
            lambda links: self._chaining(links) / self._chaining_of_neighbors(links)
        )

    def _chaining(self, links: Links) -> Floats:
        return np.maximum(chaining_distances(self.index, links, self.used_k), LEAST_SPACING)

    def _chaining_of_neighbors(self, links: Links) -> Floats:
        return links.mean(self.chaining.take(links.neighbors))
