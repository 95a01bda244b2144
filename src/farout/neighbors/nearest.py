"""The exact nearest sites of each query, giving up on a query that cannot reach a cutoff.

For each query a sorted list of rough totals sets the limit of the walk, and the sites inside the
limit are noted. Only those still inside it at the end are measured exactly.
"""

from typing import NamedTuple

import numpy as np

from farout.neighbors.exact import (
    ARC,
    AS_IT_IS,
    Formula,
    Points,
    distance_from_total,
    exact_total,
    prefetch_row,
)
from farout.neighbors.lanes import (
    LIST,
    TILE,
    fill,
    first_bit,
    insert_sorted,
    last_lane,
    load,
    store,
)
from farout.neighbors.lens import Layout, Lens, length_of, narrowed, total_of, widened
from farout.neighbors.tree import Sites, Tree, aligned
from farout.neighbors.walk import (
    FINISHED,
    GROUP,
    Walk,
    lanes_of,
    member_count,
    next_leaf,
    start_walk,
)
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel, routine

NO_SITE = -1
GAVE_UP = -1.0
NO_CUTOFF = -1.0


class Fitted(NamedTuple):
    """The rows that are searched, for exact measurement."""

    formula: Formula
    points: Points
    sites: Sites


class Queries(NamedTuple):
    points: Points
    rows: Ints  # Sorted by home.
    homes: Ints
    needs: Ints  # How many nearest sites each must find, its own included.


class Goal(NamedTuple):
    """A query's score is the mean or the k-th of the distances to its k nearest rows."""

    k: int
    mean: bool
    leave_out: bool  # Whether one row at distance 0 is the query itself.
    cutoff: float = NO_CUTOFF  # Give up below this score,
    cutoff_row: int = 0  # or at it, after this row.
    rough_cutoff: float = NO_CUTOFF  # The cutoff as `rough_score` measures.


class Found(NamedTuple):
    """For each query, sites by rising total and then by row; NO_SITE fills the rest."""

    sites: Ints
    totals: Floats
    scores: Floats


class Lists(NamedTuple):
    """One thread's scratch space, by slot."""

    best: Floats  # The least rough totals, ascending.
    noted_totals: Floats
    noted_sites: Ints
    noted: Ints
    evicted: Floats


def new_lists(width: int) -> Lists:
    room = 4 * width + 2 * TILE
    return Lists(
        aligned((GROUP, -(-width // LIST) * LIST)),
        np.empty((GROUP, room), np.float32),
        np.empty((GROUP, room), np.int32),
        np.empty(GROUP, np.int64),
        np.empty(TILE, np.float32),
    )


def new_found(queries: int, width: int) -> Found:
    shape = (queries, width)
    return Found(np.full(shape, NO_SITE, np.int32), np.full(shape, np.inf), np.zeros(queries))


def rough_power(formula: Formula, goal: Goal) -> int:
    """Rough scores are means of this power of the lengths; 0 stands for the k-th length."""
    if not goal.mean or formula.ending == ARC:
        return 0
    return 2 if formula.squared and formula.ending == AS_IT_IS else 1


@kernel(allocates=False)
def search(
    tree: Tree,
    lens: Lens,
    layout: Layout,
    fitted: Fitted,
    queries: Queries,
    goal: Goal,
    power: int,
    walk: Walk,
    lists: Lists,
    found: Found,
) -> None:
    """Fill `found`. A query that falls short of the cutoff gets the score GAVE_UP."""
    first = np.int64(0)
    while first < len(queries.rows):
        size = start_walk(walk, lens, layout, queries.points, queries.rows, queries.homes, first)
        for slot in range(size):
            lists.noted[slot] = 0
            for start in range(0, lists.best.shape[1], LIST):
                store(lists.best[slot], start, fill(np.inf, LIST))
        needs = queries.needs[first:]
        while True:
            leaf = next_leaf(tree, layout, walk)
            if leaf < 0:
                break
            lanes, first_site = lanes_of(tree, leaf), tree.first_site[leaf]
            unsure = _absorb(layout, walk, lists, needs, lanes, first_site, goal, power)
            _settle(fitted, queries, goal, walk.limit, lists, found, first, unsure)
        running = 0
        for slot in range(size):
            if walk.limit[slot] == FINISHED:
                found.scores[first + slot] = GAVE_UP
            else:
                running |= 1 << slot
        _settle(fitted, queries, goal, walk.limit, lists, found, first, running)
        first += size


@routine(inline=True)
def _absorb(
    layout: Layout,
    walk: Walk,
    lists: Lists,
    needs: Ints,
    lanes: int,
    first_site: int,
    goal: Goal,
    power: int,
) -> int:
    """Merge a leaf into its members' lists. Return a mask of the slots that need settling."""
    unsure = 0
    members = walk.levels[0]
    for i in range(member_count(walk)):
        slot = np.uint64(members[i])
        totals = load(walk.totals, i * TILE, TILE)
        hits = (totals <= walk.limit[slot]) & lanes
        if not hits:
            continue
        best, need, slack = lists.best[slot], needs[slot], walk.slack[slot]
        _merge(best, need, walk.totals[i], hits, lists.evicted)
        if goal.cutoff >= 0:
            score = _rough_score(layout, best, need, goal, power)
            if widened(layout, score, slack) < goal.rough_cutoff:
                walk.limit[slot] = FINISHED
                continue
            unsure |= np.int64(narrowed(layout, score, slack) <= goal.rough_cutoff) << members[i]
        # The true last neighbour may be farther than it seems, and its rivals seem farther too.
        reach = widened(layout, widened(layout, length_of(layout, best[need - 1]), slack), slack)
        walk.limit[slot] = total_of(layout, reach)
        hits &= totals <= walk.limit[slot]
        noted = lists.noted[slot]
        while hits:
            lane = first_bit(hits)
            lists.noted_totals[slot, np.uint64(noted)] = walk.totals[i, lane]
            lists.noted_sites[slot, np.uint64(noted)] = first_site + lane
            noted += 1
            hits &= hits - 1
        lists.noted[slot] = noted
        unsure |= np.int64(noted + TILE > lists.noted_sites.shape[1]) << members[i]
    return unsure


@routine(inline=True)
def _merge(best: Floats, need: int, totals: Floats, hits: int, evicted: Floats) -> None:
    """Insert the totals in the mask. What falls off one piece of the list goes into the next."""
    for start in range(0, need, LIST):
        piece, rest = load(best, start, LIST), hits
        while rest:
            lane = first_bit(rest)
            total = totals[lane]
            if start + LIST < need:
                evicted[lane] = max(total, last_lane(piece))
            piece = insert_sorted(piece, total)
            rest &= rest - 1
        store(best, start, piece)
        totals = evicted


@routine(inline=True)
def _rough_score(layout: Layout, best: Floats, need: int, goal: Goal, power: int) -> float:
    """Within rounding, no less than the score: it counts each site once."""
    if power == 0:
        return length_of(layout, np.float64(best[need - 1]))
    total = 0.0
    for i in range(np.int64(goal.leave_out), need):
        total += best[i] if power == 2 else length_of(layout, best[i])
    return np.sqrt(total / goal.k) if power == 2 else total / goal.k


@routine
def _settle(
    fitted: Fitted,
    queries: Queries,
    goal: Goal,
    limit: Floats,
    lists: Lists,
    found: Found,
    first: int,
    slots: int,
) -> None:
    """Measure the noted sites of the slots in a mask exactly, and score those queries."""
    site_rows = fitted.sites.rows
    while slots:
        slot = first_bit(slots)
        slots &= slots - 1
        query = first + slot
        row, sites, totals = queries.rows[query], found.sites[query], found.totals[query]
        noted, inside = lists.noted_sites[slot], 0
        for i in range(lists.noted[slot]):
            noted[np.uint64(inside)] = noted[i]
            inside += lists.noted_totals[slot, i] <= limit[slot]
        lists.noted[slot] = 0
        for i in range(inside):
            prefetch_row(fitted.points, site_rows[noted[i]])
        filled = 0
        while filled < len(sites) and sites[filled] != NO_SITE:
            filled += 1
        for i in range(inside):
            other = site_rows[noted[i]]
            total = exact_total(fitted.formula, queries.points, row, fitted.points, other)
            at = filled
            while at > 0 and totals[at - 1] >= total:
                if totals[at - 1] == total and site_rows[sites[at - 1]] < other:
                    break
                if at < len(sites):
                    sites[at], totals[at] = sites[at - 1], totals[at - 1]
                at -= 1
            if at < len(sites):
                sites[at], totals[at] = noted[i], total
            filled = min(filled + 1, len(sites))
        score = _exact_score(fitted, goal, sites[:filled], totals)
        if score < goal.cutoff or (score == goal.cutoff and row > goal.cutoff_row):
            limit[slot], score = FINISHED, GAVE_UP
        found.scores[query] = score


@routine(inline=True)
def _exact_score(fitted: Fitted, goal: Goal, sites: Ints, totals: Floats) -> float:
    """Infinite while the sites hold fewer than k rows."""
    missing = goal.k + (goal.leave_out and totals[0] == 0)
    total = 0.0
    for i in range(len(sites)):
        distance = distance_from_total(fitted.formula.ending, totals[i])
        # Adding once for each copy makes the sum the same however ties are ordered.
        for _ in range(min(fitted.sites.copies[sites[i]], missing)):
            total += distance
            missing -= 1
        if not missing:
            return total / goal.k if goal.mean else distance
    return np.inf
