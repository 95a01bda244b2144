"""The exact neighbour graph.

A row's k-distance is its distance to the k-th nearest site other than its own. Its neighbours
are all the other rows within that distance: its copies, and every row that ties for last place.
So nothing depends on the order of the rows, and copies never bring a k-distance down to 0.

    graph = Graph(index, k)                                    # or Graph(index, k, new_rows)
    mean_distance = graph.collect(lambda links: links.mean(links.distances))
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from farout.neighbors.balls import links_within
from farout.neighbors.index import Index, Route
from farout.neighbors.links import FARTHEST, Links, join
from farout.neighbors.query import NO_SITE, Found, Goal
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_paced, run_tasks
from farout.runtime.errors import FaroutError
from farout.runtime.kernel import kernel
from farout.table.matrix import Matrix

# Totals this close are tied. Equal gaps differ by rounding after a change of units.
TIE_TOLERANCE = 1e-9

_SPARE_WIDTH = 11  # So many ties are found without a second search.
_KEPT_WIDTHS = 8  # Links are kept up to this many times the width of the search, for each row.
_MOST_LINKS, _MOST_KEPT_LINKS = 5 * 10**10, 10**9
_TRIAL_SITES = 64


class Graph:
    """The links from each row of `data`, or each fitted site, to its neighbouring sites.

    Memory grows with rows x k. Rows with too many ties to keep are searched again at each visit.
    With fewer than k other sites, all of them are neighbours.
    """

    def __init__(self, index: Index, k: int, data: Matrix | None = None) -> None:
        data = index.data if data is None else data
        self.index, self.k = index, k
        self._leave_out = not data.foreign
        self._among_sites = data is index.data and self._leave_out
        index.require_rows(1, self._leave_out)
        self._route = index.route_of_sites() if self._among_sites else index.route_of(data)
        self.points = self._route.points  # Of `data`, for kernels that measure from a source.
        self._kth_totals = np.empty(len(data))
        self._refuse_large_k()
        self._refuse_endless_ties()
        found = self._search(self._route)
        self._kept = [links for links, _ in found if len(links.sources)]
        self._wide = np.concatenate([np.empty(0, np.int32), *(rows for _, rows in found)])

    @cached_property
    def k_distance(self) -> Floats:
        """For each row."""
        return np.minimum(
            self.index.distance.from_totals(self.to_copies(self._kth_totals)), FARTHEST
        )

    @property
    def radii(self) -> Floats:
        """For each row, the largest total at which another is its neighbour."""
        return self.to_copies(self._kth_totals) * (1 + TIE_TOLERANCE)

    def visit(self, use: Callable[[Links], object]) -> None:
        """Call `use` with the links of a few sources at a time, in any order and on any thread.

        Among fitted rows, only the first row of each site is a source.
        """
        run_tasks(use, self._kept, "Comparing")
        if not len(self._wide):
            return
        most_kept = _KEPT_WIDTHS * (self.k + _SPARE_WIDTH)

        def visit_wide(start: int, stop: int) -> tuple[list[Links], list[Ints]]:
            rows, kept, dropped = self._wide[start:stop], [], []
            radii = self._kth_totals[rows] * (1 + TIE_TOLERANCE)
            for links in links_within(
                self.index, self.points, self._route.layout, rows, radii, self._leave_out
            ):
                use(links)
                if len(links.neighbors) <= most_kept * len(links.sources):
                    kept.append(links)
                else:
                    dropped.append(links.sources)
            return kept, dropped

        parts = run_paced(visit_wide, len(self._wide), 4, 4096, "Comparing")
        self._kept += [links for kept, _ in parts for links in kept]
        self._wide = np.concatenate([self._wide[:0], *(rows for _, rest in parts for rows in rest)])

    def collect(self, measure: Callable[[Links], Floats]) -> Floats:
        """For each row, the value that `measure` gives its source."""
        values = np.empty(len(self._kth_totals))

        def keep(links: Links) -> None:
            values[links.sources] = measure(links)

        self.visit(keep)
        return self.to_copies(values)

    def to_copies(self, values: Floats) -> Floats:
        """Fill in an array with a place for each row, of which only the sources' are set."""
        return (
            values[self.index.built.first_copy] if len(self._route.rows) < len(values) else values
        )

    def _search(self, route: Route) -> list[tuple[Links, Ints]]:
        """Stretch by stretch: the links found, and the rows whose ties did not all fit."""
        fitted, sites = self.index.built.fitted, len(self.index.sites.rows)
        width = min(self.k + 1 + _SPARE_WIDTH, sites)

        def link(block: slice, found: Found) -> tuple[Links, Ints]:
            rows = route.rows[block].astype(np.int32)
            sizes = np.empty(len(rows), np.int64)
            _count_neighbors(found, self.k, rows, self._kth_totals, sizes)
            is_wide = sizes == (width if width < sites else -1)
            narrow = np.flatnonzero(~is_wide)
            lists = narrow * width, sizes[narrow], found.sites.ravel(), found.totals.ravel()
            return join(fitted, rows[narrow], *lists, self._leave_out), rows[is_wide]

        goal = Goal(min(self.k, sites), False, False)
        return self.index.search(route, goal, min(self.k + 1, sites), width, link)

    def _refuse_large_k(self) -> None:
        rows = len(self._route.rows)
        if rows * min(self.k, len(self.index.sites.rows)) > _MOST_KEPT_LINKS:
            raise FaroutError(
                f"{self.k:,} neighbours for each of {rows:,} rows are too many to keep. "
                f"Set k to {max(_MOST_KEPT_LINKS // rows, 1):,} or less."
            )

    def _refuse_endless_ties(self) -> None:
        """Judge from a few rows whether so many tie that the graph would take hours."""
        points, layout, rows, homes = self._route
        if len(rows) * len(self.index.sites.rows) <= _MOST_LINKS:
            return
        step = max(len(rows) // _TRIAL_SITES, 1)
        trial = Route(points, layout, rows[::step].copy(), homes[::step].copy())
        wide = np.concatenate([rows for _, rows in self._search(trial)])
        radii = self._kth_totals[wide] * (1 + TIE_TOLERANCE)
        listed = links_within(self.index, points, layout, wide, radii, self._leave_out)
        sizes = np.concatenate([[0], *(np.diff(links.starts) for links in listed)])
        # The largest is left out, because one far row ties with all others by rounding.
        if (sizes.sum() - sizes.max()) * step > _MOST_LINKS:
            raise FaroutError(
                f"Many rows have some {sizes.max():,} others at the same distance, and comparing "
                "them would take hours. Ignore any column that has a different category in "
                "nearly every row, or use fewer rows."
            )


def nearest_elsewhere(index: Index, data: Matrix, k: int) -> Ints:
    """For each row, the first rows of the k nearest sites other than its own, nearest first.

    The index needs more than k sites.
    """
    route = index.route_of(data)
    nearest = np.empty((len(data), k), np.int32)

    def keep(block: slice, found: Found) -> None:
        sites = np.where(found.totals[:, :1] == 0, found.sites[:, 1:], found.sites[:, :-1])
        nearest[route.rows[block]] = index.sites.rows[sites]

    index.search(route, Goal(k, False, False), k + 1, k + 1, keep)
    return nearest


@kernel(allocates=False)
def _count_neighbors(found: Found, k: int, rows: Ints, kth_totals: Floats, sizes: Ints) -> None:
    """Find each row's k-th total, and how many of the sites found are within it."""
    width = found.sites.shape[1]
    for i in range(len(rows)):
        sites, totals = found.sites[i], found.totals[i]
        size = min(k + (totals[0] == 0), width)
        kth_totals[rows[i]] = totals[size - 1]
        radius = totals[size - 1] * (1 + TIE_TOLERANCE)
        while size < width and sites[size] != NO_SITE and totals[size] <= radius:
            size += 1
        sizes[i] = size
