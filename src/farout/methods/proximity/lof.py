"""The local outlier factor."""

from dataclasses import dataclass

import numpy as np

from farout.methods.parameters import learned
from farout.methods.proximity.local import LEAST_SPACING, LocalMethod
from farout.neighbors.graph import Graph
from farout.neighbors.links import Links
from farout.runtime.arrays import Floats
from farout.table.matrix import Matrix


@dataclass(kw_only=True, eq=False)
class LOF(LocalMethod):
    """Rows in a sparser spot than their neighbours, where some groups are denser than others.

    The score is the mean density of a row's neighbours over its own: about 1 inside a group, and
    more outside. Density is the inverse of the mean reachability distance. The neighbours are all
    rows within the distance to the k-th nearest distinct one, ties included.
    """

    citation = "Breunig, Kriegel, Ng and Sander, SIGMOD 2000"

    k_distance: Floats = learned()
    density: Floats = learned()

    def learn(self, graph: Graph) -> Floats:
        self.k_distance = graph.k_distance
        self.density = graph.collect(self._reachability_density)
        return graph.collect(self._density_of_neighbors) / self.density

    def score_new(self, data: Matrix) -> Floats:
        return Graph(self.index, self.used_k, data).collect(
            lambda links: self._density_of_neighbors(links) / self._reachability_density(links)
        )

    def _reachability_density(self, links: Links) -> Floats:
        reach = np.maximum(self.k_distance.take(links.neighbors), links.distances)
        return 1 / np.maximum(links.mean(reach), LEAST_SPACING)

    def _density_of_neighbors(self, links: Links) -> Floats:
        return links.mean(self.density.take(links.neighbors))
