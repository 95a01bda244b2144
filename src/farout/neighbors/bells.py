"""Add up Gaussian bells, one on each site, at each query.

A term is counted in halvings: it is its site's weight times 2 to the -(rate x total). A query's
sum is kept times 2 to the `shift`, the halvings of the nearest site so far, so a row that is far
from everything still has a logarithm. The nearest site also sets the limit of the walk.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int64, uint64

from farout.neighbors.exact import Points, exact_total
from farout.neighbors.halving import halved
from farout.neighbors.lanes import TILE, first_bit, lane_sum, least, least_lane, load
from farout.neighbors.lens import Layout, Lens, widened
from farout.neighbors.query import Fitted
from farout.neighbors.tree import Tree
from farout.neighbors.walk import Walk, lanes_of, member_count, next_leaf, start_walk
from farout.runtime.arrays import Bools, Floats, Ints
from farout.runtime.kernel import kernel, routine

MOST_HALVINGS = 1e300

_MOST_ROUGH_HALVINGS = 1e37
# Where rounding a query's coordinates moves it by more than this share of a bell's width, its
# terms are measured exactly.
_MOST_BLUR = 2.0**-16


class Bells(NamedTuple):
    weights: Floats  # Leaf, lane; 0 in spare lanes.
    weights_at_home: Floats  # For each site, its weight for a query that is exactly there.
    rate: float  # Halvings for each unit of a true total.
    reach: float  # Terms this many halvings below the nearest are left out.


class Sums(NamedTuple):
    """For each query, its sum is `scaled` times 2 to the -`shifts`."""

    scaled: Floats
    shifts: Floats
    at_site: Bools  # Whether the query is exactly at a site.


@kernel(allocates=False)
def add_bells(
    tree: Tree,
    lens: Lens,
    layout: Layout,
    fitted: Fitted,
    bells: Bells,
    points: Points,
    rows: Ints,
    homes: Ints,
    walk: Walk,
    sums: Sums,
) -> None:
    """Fill `sums`, which start at 0 with the shift MOST_HALVINGS, for rows sorted by home."""
    rough_rate = bells.rate / lens.zoom / lens.zoom
    narrow_rate = float32(min(rough_rate, _MOST_ROUGH_HALVINGS))
    most_slack = _MOST_BLUR / np.sqrt(rough_rate) if rough_rate < _MOST_ROUGH_HALVINGS else 0.0
    first = int64(0)
    while first < len(rows):
        size = start_walk(walk, lens, layout, points, rows, homes, first)
        while True:
            leaf = next_leaf(tree, layout, walk)
            if leaf < 0:
                break
            for i in range(member_count(walk)):
                slot = walk.levels[0, i]
                query = uint64(first + slot)
                before, sharp = sums.shifts[query], walk.slack[slot] <= most_slack
                exact = load(walk.totals, i * TILE, TILE) <= (0 if sharp else walk.limit[slot])
                if exact:
                    sites = exact & lanes_of(tree, leaf)
                    _add_exactly(tree, fitted, bells, points, rows[query], leaf, sites, sums, query)
                    while exact:
                        walk.totals[i, first_bit(exact)] = np.inf
                        exact &= exact - 1
                if sharp:
                    _add_leaf(walk.totals, i, narrow_rate, bells.weights, leaf, sums, query)
                if sums.shifts[query] < before:
                    length = np.sqrt((sums.shifts[query] + bells.reach) / rough_rate)
                    walk.limit[slot] = widened(layout, length, walk.slack[slot]) ** 2
        first += size


@routine(inline=True)
def _add_leaf(
    totals: Floats, member: int, rate: float, weights: Floats, leaf: int, sums: Sums, query: int
) -> None:
    halvings = least(load(totals, member * TILE, TILE) * rate, _MOST_ROUGH_HALVINGS)
    if halvings <= sums.shifts[query] - 1:
        nearest = least_lane(halvings)
        if nearest >= np.float32(_MOST_ROUGH_HALVINGS):  # The leaf holds only the query itself.
            return
        _lower_shift(sums, query, np.float64(nearest))
    terms = halved(halvings, sums.shifts[query]) * load(weights, leaf * TILE, TILE)
    sums.scaled[query] += lane_sum(terms)


@routine
def _add_exactly(
    tree: Tree,
    fitted: Fitted,
    bells: Bells,
    points: Points,
    row: int,
    leaf: int,
    lanes: int,
    sums: Sums,
    query: int,
) -> None:
    while lanes:
        lane = first_bit(lanes)
        lanes &= lanes - 1
        site = tree.first_site[leaf] + lane
        total = exact_total(fitted.formula, points, row, fitted.points, fitted.sites.rows[site])
        weight = bells.weights[leaf, lane] if total else bells.weights_at_home[site]
        sums.at_site[query] |= total == 0
        if weight:
            halvings = min(total * bells.rate, MOST_HALVINGS)
            _lower_shift(sums, query, halvings)
            sums.scaled[query] += weight * np.exp2(sums.shifts[query] - halvings)


@routine(inline=True)
def _lower_shift(sums: Sums, query: int, halvings: float) -> None:
    shift = np.floor(halvings)
    if shift < sums.shifts[query]:
        sums.scaled[query] *= np.exp2(shift - sums.shifts[query])
        sums.shifts[query] = shift
