"""Outlier detection by in-degree."""

from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import numpy as np

from farout.methods.parameters import learned
from farout.methods.proximity.local import LocalMethod
from farout.neighbors.balls import Balls, balls_around_sites, links_within
from farout.neighbors.graph import Graph
from farout.neighbors.links import Links
from farout.runtime.arrays import Floats
from farout.runtime.blocks import run_paced
from farout.table.matrix import Matrix

_MOST_FLAGGED = 0.01


@dataclass(kw_only=True, eq=False)
class ODIN(LocalMethod):
    """Rows that few others have as a neighbour, however near or far they are.

    A row's in-degree is the number of other rows that have it among their k nearest. The score
    is minus the in-degree over k: about -1 for a usual row, and 0 for one that nobody has.
    """

    citation = "Hautamäki, Kärkkäinen and Fränti, ICPR 2004"

    radii: Floats = learned()

    def learn(self, graph: Graph) -> Floats:
        self.radii = graph.radii
        vars(self).pop("_balls", None)
        sites, lock = self.index.sites, Lock()
        copies, in_degree = np.zeros((2, len(self.radii)))
        copies[sites.rows] = sites.copies

        def count(links: Links) -> None:
            # Of the rows at a site, all but the one in question point to it.
            pointing = links.for_links(copies[links.sources]) - (links.distances == 0)
            with lock:
                np.add.at(in_degree, links.neighbors, pointing)

        graph.visit(count)
        return 0 - graph.to_copies(in_degree) / graph.k

    def score_new(self, data: Matrix) -> Floats:
        points, layout, rows, _ = self.index.route_of(data)
        in_degree, balls = np.empty(len(data)), self._balls

        def count(start: int, stop: int) -> None:
            no_radii = np.zeros(stop - start)
            for links in links_within(
                self.index, points, layout, rows[start:stop], no_radii, not data.foreign, balls
            ):
                in_degree[links.sources] = np.diff(
                    np.append(0, links.counts).cumsum()[links.starts]
                )

        run_paced(count, len(rows), 16, 4096, "Searching")
        return 0 - in_degree / self.used_k

    def default_cut(self, scores: Floats) -> float:
        """Flag the rows that nobody has as a neighbour, unless that is common in this table."""
        unwanted = np.count_nonzero(scores == 0)
        return -0.5 / self.used_k if unwanted <= max(_MOST_FLAGGED * len(scores), 1) else 0.0

    @cached_property
    def _balls(self) -> Balls:
        return balls_around_sites(self.index, self.radii[self.index.sites.rows])
