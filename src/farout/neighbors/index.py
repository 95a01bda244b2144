"""The index over a matrix's rows: what methods ask for neighbours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from farout.neighbors.distance import Distance
from farout.neighbors.exact import Points
from farout.neighbors.lens import Layout, Lens, focus
from farout.neighbors.nearest import search
from farout.neighbors.query import Fitted, Found, Goal, Queries, new_found, rough_power
from farout.neighbors.settle import new_lists
from farout.neighbors.tree import Sites, Tree, build_tree
from farout.neighbors.walk import find_homes, new_walk
from farout.runtime.arrays import Floats, Ints, frozen
from farout.runtime.blocks import run_blocks, run_paced
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix
from farout.table.summary import summarise

Result = TypeVar("Result")

_MOST_ROWS = 2**31 - 1
_MOST_CODE = 2**24  # Beyond it, float32 cannot tell neighbouring codes apart.
_LEAST_BLOCK = 16
_SCANNED_PER_BLOCK = 1 << 27
_BLOCK_ENTRIES = 1 << 18


class Built(NamedTuple):
    tree: Tree
    lens: Lens
    layout: Layout
    fitted: Fitted
    first_copy: Ints  # For each row, the first row that is identical to it.


class Route(NamedTuple):
    """Rows to search from, sorted by the leaf at which each starts."""

    points: Points
    layout: Layout
    rows: Ints
    homes: Ints


@dataclass(eq=False)
class Index:
    """Exact search among the rows of `data`. Identical rows are collapsed into one site.

    The tree is built at the first search, and is not part of a saved model.
    """

    data: Matrix
    distance: Distance

    @cached_property
    def built(self) -> Built:
        data, formula = self.data, self.distance.formula
        points = self.distance.points(data)
        columns = points.numbers.shape[1] + points.codes.shape[1]
        if (len(formula.factor), len(formula.charge)) != (points.numbers.shape[1], columns):
            raise FaroutError("The distance was set up for other columns than these.")
        if not columns or not 0 < len(data) <= _MOST_ROWS:
            raise FaroutError(f"A search needs a column, and from 1 to {_MOST_ROWS:,} rows.")
        if data.codes.size and max(data.codes.max(), -int(data.codes.min())) >= _MOST_CODE:
            raise FaroutError(f"A column has over {_MOST_CODE:,} categories. Ignore it.")
        summary = data.summary if points.numbers is data.numbers else summarise(points.numbers)
        lens, layout = focus(formula, summary)
        tree, sites, first_copy = build_tree(points, lens, layout)
        return Built(tree, lens, layout, Fitted(formula, points, sites), first_copy)

    @property
    def sites(self) -> Sites:
        return self.built.fitted.sites

    @cached_property
    def site_of_row(self) -> Ints:
        site_of_first = np.empty(len(self.data), np.int32)
        site_of_first[self.sites.rows] = np.arange(len(self.sites.rows), dtype=np.int32)
        if len(self.sites.rows) == len(self.data):
            return site_of_first
        return site_of_first[self.built.first_copy]

    def require_rows(self, k: int, leave_out: bool = True) -> None:
        """Refuse a k for which there are too few rows."""
        if (most := len(self.data) - leave_out) < k:
            source = self.data.table.source if self.data.table else "the data"
            rows = "1 row" if len(self.data) == 1 else f"{len(self.data):,} rows"
            remedy = f"Set k to {most} or less." if most > 0 else "More rows are needed."
            raise FaroutError(
                f"k = {k} needs {k + leave_out} rows, but {source} has {rows}. {remedy}"
            )

    def route_of_sites(self, sites: Ints | None = None) -> Route:
        """The route from some ascending sites, or from all."""
        tree, _, layout, fitted, _ = self.built
        if sites is None:
            homes = np.repeat(np.arange(len(tree.tiles), dtype=np.int32), np.diff(tree.first_site))
            return Route(fitted.points, layout, fitted.sites.rows, homes)
        homes = np.searchsorted(tree.first_site[1:], sites, side="right").astype(np.int32)
        return Route(fitted.points, layout, fitted.sites.rows[sites], homes)

    def route_of(self, data: Matrix) -> Route:
        """The route from all rows of another matrix with the same features."""
        tree, lens, layout, fitted, _ = self.built
        numbers, codes = self.distance.points(data)
        if (numbers.shape[1], codes.shape[1]) != (layout.numbers, fitted.points.codes.shape[1]):
            raise FaroutError("These rows have other columns than the fitted ones.")
        # Matching the fitted type, where nothing is lost by it, saves a compilation.
        points = Points(frozen(numbers, np.result_type(numbers, fitted.points.numbers)), codes)
        layout = layout._replace(idle=0, plain=0 if np.isnan(numbers).any() else layout.plain)
        homes = np.empty(len(data), np.int32)

        def locate(start: int, stop: int) -> None:
            find_homes(tree, lens, layout, new_walk(tree), points, start, homes[start:stop])

        run_blocks(locate, len(data), 1 + _BLOCK_ENTRIES // len(layout.charge))
        rows = np.argsort(homes, kind="stable").astype(np.int32)
        return Route(points, layout, rows, homes[rows])

    def search(
        self,
        route: Route,
        goal: Goal,
        needs: Ints | int,
        width: int,
        use: Callable[[slice, Found], Result],
    ) -> list[Result]:
        """Find the `needs` nearest sites of each row on a route, and up to `width` that tie.

        `use` gets each stretch of the route with what was found for it, on any thread.
        """
        tree, lens, _, fitted, _ = self.built
        power = rough_power(fitted.formula, goal)
        every_need = np.broadcast_to(needs, len(route.rows))

        def search_block(start: int, stop: int) -> Result:
            block = slice(start, stop)
            block_needs = np.clip(every_need[block], 1, width).astype(np.int32, copy=False)
            queries = Queries(route.points, route.rows[block], route.homes[block], block_needs)
            walk, lists, found = new_walk(tree), new_lists(width), new_found(stop - start, width)
            search(tree, lens, route.layout, fitted, queries, goal, power, walk, lists, found)
            return use(block, found)

        # A block is worth waking a thread for once its full scans would take a millisecond or two.
        most = _BLOCK_ENTRIES // width
        least = max(min(_SCANNED_PER_BLOCK // tree.tiles.size, most, 256), _LEAST_BLOCK)
        return run_paced(search_block, len(route.rows), least, most, "Searching")

    def needs_of_sites(self, k: int, sites: Ints | slice = slice(None)) -> Ints:
        """How many sites are sure to hold a site's k nearest other rows, itself included."""
        return k + 2 - self.sites.copies[sites]

    def scores(self, data: Matrix, k: int, mean: bool = True) -> Floats:
        """Each row's mean or k-th distance to its k nearest fitted rows."""
        goal = Goal(k, mean, not data.foreign)
        self.require_rows(k, goal.leave_out)
        own = data is self.data and goal.leave_out
        route = self.route_of_sites() if own else self.route_of(data)
        scores = np.empty(len(data))

        def keep(block: slice, found: Found) -> None:
            scores[route.rows[block]] = found.scores

        width = k + goal.leave_out
        self.search(route, goal, self.needs_of_sites(k) if own else width, width, keep)
        return scores[self.built.first_copy] if len(route.rows) < len(data) else scores

    def nearest_rows(self, data: Matrix, rows: Ints, k: int) -> Ints:
        """The k nearest fitted rows of each of `rows`, nearest first and equal ones by row."""
        goal = Goal(k, True, not data.foreign)
        self.require_rows(k, goal.leave_out)
        route, width = self.route_of(data.take(rows)), k + goal.leave_out
        found = new_found(len(rows), width)

        def keep(block: slice, part: Found) -> None:
            found.sites[route.rows[block]], found.totals[route.rows[block]] = (
                part.sites,
                part.totals,
            )

        self.search(route, goal, width, width, keep)
        return self.rows_at(found, goal, rows if data is self.data else None)

    def rows_at(self, found: Found, goal: Goal, own_rows: Ints | None) -> Ints:
        """The k nearest rows at the sites found. Each query's own row, if known, is passed over."""
        width = found.sites.shape[1]
        rows, totals = self.sites.rows[found.sites], found.totals
        for query in np.flatnonzero(self.sites.copies[found.sites].max(axis=1) > 1):
            sites = found.sites[query][found.sites[query] >= 0]
            copies = [self.copies_of(row)[:width] for row in self.sites.rows[sites]]
            their_totals = np.repeat(totals[query, : len(sites)], [len(each) for each in copies])
            nearby = np.concatenate(copies)
            rows[query] = nearby[np.lexsort((nearby, their_totals))[:width]]
        if not goal.leave_out:
            return rows
        if own_rows is None:
            skipped = np.where(totals[:, 0] == 0, 0, goal.k)
        else:
            is_own = rows == own_rows[:, None]
            skipped = np.where(is_own.any(axis=1), is_own.argmax(axis=1), goal.k)
        return np.where(np.arange(goal.k) < skipped[:, None], rows[:, :-1], rows[:, 1:])

    def copies_of(self, first_row: int) -> Ints:
        """A site's rows, ascending, from the first of them."""
        repeats = self._repeats
        start, stop = repeats.searchsorted([int(first_row) << 32, int(first_row) + 1 << 32])
        return np.concatenate([[first_row], repeats[start:stop] & 0xFFFFFFFF])

    @cached_property
    def _repeats(self) -> Ints:
        """The rows that repeat an earlier one, as sorted pairs of that row and their own."""
        first_copy = self.built.first_copy
        rows = np.flatnonzero(first_copy != np.arange(len(first_copy), dtype=np.int32))
        return np.sort(first_copy[rows].astype(np.int64) << 32 | rows)
