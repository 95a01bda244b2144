"""What the methods on the neighbour graph share."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from farout.methods.base import Method
from farout.methods.evidence import Explanation
from farout.methods.parameters import learned, parameter
from farout.methods.proximity.contrast import contrast_with_neighbors, distance_drops
from farout.neighbors.distance import Distance, Metric
from farout.neighbors.graph import Graph, nearest_elsewhere
from farout.neighbors.index import Index
from farout.runtime.arrays import Floats, Ints
from farout.table.matrix import Matrix

# A spacing is 0 only if all fitted rows are identical. This stands in, so ratios stay finite.
LEAST_SPACING = 1e-140


@dataclass(kw_only=True, eq=False)
class LocalMethod(Method):
    """A method that sets a row beside its neighbours. Learned arrays go by fitted row."""

    k: int = parameter(20, "How many distinct neighbours to compare a row with.", at_least=1)
    metric: Metric = parameter("euclidean", "How to measure the distance between two rows.")
    index: Index = learned()
    fitted_scores: Floats = learned()

    @abstractmethod
    def learn(self, graph: Graph) -> Floats:
        """Learn from the graph among the fitted rows, and return their scores."""

    @abstractmethod
    def score_new(self, data: Matrix) -> Floats:
        """Score other rows against what was learnt."""

    @property
    def used_k(self) -> int:
        """If k is too large, half the sites: with all as neighbours, no row would stand out."""
        sites = len(self.index.sites.rows)
        return self.k if self.k < sites else max(sites // 2, 1)

    def fit(self, data: Matrix) -> None:
        self.index = Index(data, Distance.of(data, self.metric))
        self.fitted_scores = self.learn(Graph(self.index, self.used_k))

    def score(self, data: Matrix) -> Floats:
        return self.fitted_scores if data is self.index.data else self.score_new(data)

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        return contrast_with_sites(self.index, data, rows, self.used_k)

    def notes(self) -> list[str]:
        if self.used_k == self.k:
            return []
        sites = len(self.index.sites.rows)
        distinct = "all rows are identical" if sites == 1 else f"only {sites:,} rows are distinct"
        return [f"k is {self.used_k} instead of {self.k}, because {distinct}."]

    def check(self, like: Matrix) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray) and value.shape != (len(self.index.data),):
                raise ValueError(f"{name} does not have one value for each fitted row")


def contrast_with_sites(index: Index, data: Matrix, rows: Ints, k: int) -> list[Explanation]:
    """Explain rows by how far their mean distance to k other sites falls without each feature."""
    if others := min(k, len(index.sites.rows) - 1):
        neighbors = nearest_elsewhere(index, data.take(rows), others)
    else:
        neighbors = index.nearest_rows(data, rows, 1)
    drops = distance_drops(index, data, rows, neighbors, np.mean)
    return contrast_with_neighbors(index.data, data, rows, neighbors, drops)
