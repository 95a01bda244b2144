"""The exact n rows farthest from their k nearest neighbours, without scoring every row.

A row's score can only fall as more neighbours are seen, so it is given up once it is below the
n-th best so far (Bay and Schwabacher, KDD 2003). Rows are taken in growing batches by falling
upper bound, which lifts that cutoff almost to its final value in the first batch.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from farout.neighbors.bounds import rough_bounds
from farout.neighbors.index import Index, Route
from farout.neighbors.query import NO_CUTOFF, Found, Goal, new_found, rough_power
from farout.runtime.arrays import Bools, Floats, Ints
from farout.table.matrix import Matrix

_GROWTH = 8
_SAMPLED_ABOVE = 128


class Farthest(NamedTuple):
    """Rows by falling score and then by position, with their neighbours, nearest first."""

    rows: Ints
    scores: Floats
    neighbors: Ints


def farthest_rows(
    index: Index, data: Matrix, n: int, k: int, mean: bool = True, floor: float = NO_CUTOFF
) -> Farthest:
    """The top n of `data` by mean or k-th distance to the indexed rows, none below `floor`."""
    goal = Goal(k, mean, not data.foreign)
    index.require_rows(k, goal.leave_out)
    own = data is index.data and goal.leave_out
    leaders = _Leaders(index, _with_cutoff(index, goal, floor, len(data)), n)
    batches = _own_batches(index, leaders) if own else _other_batches(index, data, leaders)
    for route, needs in batches:
        leaders.challenge(route, needs)
    rows, found = leaders.rows, leaders.found
    if own and len(index.sites.rows) < len(data):
        rows, found = _with_copies(index, rows, found, n)
    return Farthest(rows, found.scores, index.rows_at(found, goal, rows if own else None))


class _Leaders:
    """The best n so far, and the cutoff that they set."""

    def __init__(self, index: Index, goal: Goal, n: int) -> None:
        self.index, self.goal, self.n = index, goal, n
        self.rows: Ints = np.empty(0, np.int64)
        self.found = new_found(0, goal.k + goal.leave_out)

    def challenge(self, route: Route, needs: Ints | int) -> None:
        def finishers(block: slice, found: Found) -> tuple[Ints, Found]:
            finished = np.flatnonzero(found.scores >= 0)
            return route.rows[block][finished], _pick(found, finished)

        parts = self.index.search(route, self.goal, needs, self.found.sites.shape[1], finishers)
        rows = np.concatenate([self.rows, *(rows for rows, _ in parts)])
        found = Found(*map(np.concatenate, zip(self.found, *(f for _, f in parts), strict=True)))
        best = np.lexsort((rows, -found.scores))[: self.n]
        self.rows, self.found = rows[best], _pick(found, best)
        if len(best) == self.n:
            self.goal = _with_cutoff(self.index, self.goal, self.found.scores[-1], self.rows[-1])


def _own_batches(index: Index, leaders: _Leaders) -> Iterator[tuple[Route, Ints]]:
    tree, _, layout, fitted, _ = index.built
    k = leaders.goal.k
    bounds = rough_bounds(tree, layout, k, rough_power(fitted.formula, leaders.goal))
    if len(bounds) < len(index.data):
        bounds[fitted.sites.copies > k] = 0
    size, waiting = 2 * leaders.n, None  # At first every site waits, and no list is needed.
    while len(bounds):
        chosen = _largest(bounds, size)
        if waiting is not None and len(bounds) > 2 * size:
            # Equal scores go by row. Until the earliest rows are in, no tie can be given up.
            chosen |= _largest(-fitted.sites.rows[waiting], size // 4)
        taken = np.flatnonzero(chosen)
        sites = taken if waiting is None else waiting[taken]
        yield index.route_of_sites(sites), index.needs_of_sites(k, sites)
        bounds[taken] = -np.inf
        kept = np.flatnonzero(bounds >= np.float32(leaders.goal.rough_cutoff * (1 - 2**-22)))
        bounds, waiting = bounds[kept], kept if waiting is None else waiting[kept]
        size *= _GROWTH


def _largest(values: Floats | Ints, count: int) -> Bools:
    """A mask of about `count` of the largest values, however many of them tie."""
    if len(values) <= 2 * count:
        return np.ones(len(values), bool)
    step = max(count // _SAMPLED_ABOVE, 1)
    least = np.partition(values[::step], -(count // step))[-(count // step)]
    chosen = values >= least
    if np.count_nonzero(chosen) > 2 * count:
        chosen[np.flatnonzero(values == least)[count:]] = False
    return chosen


def _other_batches(index: Index, data: Matrix, leaders: _Leaders) -> Iterator[tuple[Route, int]]:
    """With no bounds to go by, each batch is an even sample, so sorted input does no harm."""
    route = index.route_of(data)
    step = 1
    while len(data) > 2 * leaders.n * step * _GROWTH:
        step *= _GROWTH
    positions = np.arange(0, len(data), step)
    while True:
        batch = route._replace(rows=route.rows[positions], homes=route.homes[positions])
        yield batch, leaders.goal.k + leaders.goal.leave_out
        if step == 1:
            return
        positions = np.arange(0, len(data), step // _GROWTH)
        positions = positions[positions % step != 0]
        step //= _GROWTH


def _with_cutoff(index: Index, goal: Goal, score: float, row: int) -> Goal:
    if score < 0:
        return goal
    _, lens, layout, _, _ = index.built
    total = float(index.distance.to_totals(np.array(score)))
    rough = lens.zoom * (total**0.5 if layout.squared else total)
    return goal._replace(cutoff=float(score), cutoff_row=int(row), rough_cutoff=min(rough, 1e38))


def _with_copies(index: Index, rows: Ints, found: Found, n: int) -> tuple[Ints, Found]:
    """From the best sites to the best rows."""
    if not len(rows):
        return rows, found
    copies = [index.copies_of(row)[:n] for row in rows]
    leader = np.repeat(np.arange(len(rows)), [len(each) for each in copies])
    every_row = np.concatenate(copies)
    best = np.lexsort((every_row, -found.scores[leader]))[:n]
    return every_row[best], _pick(found, leader[best])


def _pick(found: Found, queries: Ints) -> Found:
    return Found(found.sites[queries], found.totals[queries], found.scores[queries])
