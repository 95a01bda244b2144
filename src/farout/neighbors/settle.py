"""Turn the sites that passed the float32 filter into exact, ordered neighbours and a score."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32, uint64

from farout.neighbors.exact import (
    distance_from_total,
    exact_total,
    prefetch_row,
)
from farout.neighbors.lanes import (
    LIST,
    TILE,
    bit_count,
    first_bit,
    load,
)
from farout.neighbors.query import GAVE_UP, NO_SITE, Fitted, Found, Goal, Queries
from farout.neighbors.tree import aligned
from farout.neighbors.walk import (
    FINISHED,
    GROUP,
)
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import routine


class Lists(NamedTuple):
    """One thread's scratch space, by slot."""

    best: Floats  # The least rough totals, ascending.
    noted_totals: Floats
    noted_sites: Ints
    noted: Ints
    evicted: Floats
    # For the one query that is being settled:
    exact: Floats
    lined_up: Ints
    ranks: Ints
    ends: Ints


def new_lists(width: int) -> Lists:
    room = 4 * width + 2 * TILE
    return Lists(
        aligned((GROUP, -(-width // LIST) * LIST)),
        np.empty((GROUP, room), np.float32),
        np.empty((GROUP, room), np.int32),
        np.empty(GROUP, np.int64),
        np.empty(TILE, np.float32),
        np.empty(room),
        *np.empty((3, room), np.int32),
    )


@routine
def settle(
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
        inside = _line_up(lists, slot, limit[slot], queries.needs[query])
        for i in range(inside):
            prefetch_row(fitted.points, site_rows[lists.lined_up[i]])
        for i in range(inside):
            other = site_rows[lists.lined_up[i]]
            lists.exact[i] = exact_total(fitted.formula, queries.points, row, fitted.points, other)
        filled = 0
        while filled < len(sites) and sites[filled] != NO_SITE:
            filled += 1
        for i in range(inside):
            site, total, at = lists.lined_up[i], lists.exact[i], filled
            while at > 0 and totals[at - 1] >= total:
                if totals[at - 1] == total and site_rows[sites[at - 1]] < site_rows[site]:
                    break
                if at < len(sites):
                    sites[at], totals[at] = sites[at - 1], totals[at - 1]
                at -= 1
            if at < len(sites):
                sites[at], totals[at] = site, total
            filled = min(filled + 1, len(sites))
        score = _exact_score(fitted, goal, sites[:filled], totals)
        if score < goal.cutoff or (score == goal.cutoff and row > goal.cutoff_row):
            limit[slot], score = FINISHED, GAVE_UP
        found.scores[query] = score


@routine(inline=True)
def _line_up(lists: Lists, slot: int, limit: float, need: int) -> int:
    """Move the noted sites that are inside the limit to `lined_up`, and count them.

    A site's place is the number of rough totals below its own, so they come out nearly sorted.
    """
    best, sites, totals = lists.best[slot], lists.noted_sites[slot], lists.noted_totals[slot]
    inside = uint64(0)
    for i in range(lists.noted[slot]):
        total = totals[i]
        sites[inside], totals[inside] = sites[i], total
        inside += uint64(total <= limit)
    lists.noted[slot] = 0
    ends = lists.ends[: need + 2]
    for i in range(len(ends)):
        ends[i] = 0
    for i in range(inside):
        rank = 0
        for start in range(0, need, LIST):
            rank += bit_count(load(best, start, LIST) <= totals[i])
        lists.ranks[i] = min(rank, need)
        ends[uint64(min(rank, need) + 1)] += 1
    end = 0
    for i in range(len(ends)):
        end += ends[i]
        ends[i] = end
    for i in range(inside):
        rank = uint32(lists.ranks[i])
        lists.lined_up[uint32(ends[rank])] = sites[i]
        ends[rank] += 1
    return int64(inside)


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
