"""How large a radius DBSCAN would need to put each row in a cluster."""

from dataclasses import dataclass

import numpy as np

from farout.methods.evidence import Explanation
from farout.methods.proximity.contrast import contrast_with_neighbors, distance_drops
from farout.neighbors.distance import Distance
from farout.neighbors.index import Index
from farout.neighbors.query import Found, Goal
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix


@dataclass(eq=False)
class Cores:
    """A row is a core once the radius reaches its k-th nearest other row."""

    index: Index
    k: int
    core_radii: Floats

    @classmethod
    def of(cls, data: Matrix, min_rows: int) -> "Cores":
        if len(data) < min_rows:
            raise FaroutError(
                f"A cluster needs min_rows = {min_rows} rows, but there are only {len(data):,}. "
                "Lower min_rows, or give more rows."
            )
        index = Index(data, Distance.of(data))
        return cls(index, min_rows - 1, index.scores(data, min_rows - 1, mean=False))

    def joining_radii(self, data: Matrix) -> Floats:
        """The least radius at which a row is a core, or is within reach of one.

        A row beyond its k nearest cannot do better than its own core radius.
        """
        index, goal = self.index, Goal(self.k, False, not data.foreign)
        route, radii = index.route_of(data), np.empty(len(data))
        of_sites = np.append(self.core_radii[index.sites.rows], np.inf)  # The last is for no site.

        def keep(block: slice, found: Found) -> None:
            reached = np.maximum(of_sites[found.sites], np.sqrt(found.totals)).min(axis=1)
            radii[route.rows[block]] = np.minimum(found.scores, reached)

        index.search(route, goal, self.k + 1, self.k + 1, keep)
        return radii

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        neighbors = self.index.nearest_rows(data, rows, self.k)
        drops = distance_drops(self.index, data, rows, neighbors, np.max)
        return contrast_with_neighbors(self.index.data, data, rows, neighbors, drops)

    def check(self) -> None:
        if not (self.core_radii.shape == (len(self.index.data),) and self.k >= 1):
            raise ValueError("the core radii do not match the rows")
