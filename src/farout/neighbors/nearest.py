"""The exact nearest sites of each query, giving up on a query that cannot reach a cutoff.

For each query a sorted list of rough totals sets the limit of the walk, and the sites inside the
limit are noted. Only those still inside it at the end are measured exactly.
"""

import numpy as np
from numba import int64, uint64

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
from farout.neighbors.query import GAVE_UP, Fitted, Found, Goal, Queries
from farout.neighbors.settle import Lists, settle
from farout.neighbors.tree import Tree
from farout.neighbors.walk import (
    FINISHED,
    Walk,
    lanes_of,
    member_count,
    next_leaf,
    start_walk,
)
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel, routine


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
    first = int64(0)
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
            settle(fitted, queries, goal, walk.limit, lists, found, first, unsure)
        running = 0
        for slot in range(size):
            if walk.limit[slot] == FINISHED:
                found.scores[first + slot] = GAVE_UP
            else:
                running |= 1 << slot
        settle(fitted, queries, goal, walk.limit, lists, found, first, running)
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
        slot = uint64(members[i])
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
            unsure |= int64(narrowed(layout, score, slack) <= goal.rough_cutoff) << members[i]
        # The true last neighbour may be farther than it seems, and its rivals seem farther too.
        reach = widened(layout, widened(layout, length_of(layout, best[need - 1]), slack), slack)
        walk.limit[slot] = total_of(layout, reach)
        hits &= totals <= walk.limit[slot]
        noted = lists.noted[slot]
        while hits:
            lane = first_bit(hits)
            lists.noted_totals[slot, uint64(noted)] = walk.totals[i, lane]
            lists.noted_sites[slot, uint64(noted)] = first_site + lane
            noted += 1
            hits &= hits - 1
        lists.noted[slot] = noted
        unsure |= int64(noted + TILE > lists.noted_sites.shape[1]) << members[i]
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
    for i in range(int64(goal.leave_out), need):
        total += best[i] if power == 2 else length_of(layout, best[i])
    return np.sqrt(total / goal.k) if power == 2 else total / goal.k
