"""List the sites inside a ball around a row, or the sites whose own balls hold it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from farout.neighbors.exact import Points, exact_total
from farout.neighbors.index import Index
from farout.neighbors.lanes import TILE, first_bit, load
from farout.neighbors.lens import Layout, Lens, length_of, place_query, total_of, widened
from farout.neighbors.links import Links, join
from farout.neighbors.query import Fitted
from farout.neighbors.tree import Tree, aligned
from farout.neighbors.walk import lanes_of, measure, measure_boxes
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel, routine

_LINKS_AT_ONCE = 1 << 16


class Balls(NamedTuple):
    """A ball around each site. Radii are totals."""

    of_sites: Floats
    of_nodes: Floats  # The largest below each node of the tree.


class _Listing(NamedTuple):
    """One thread's scratch space, and the sites that it has found for a run of rows."""

    query: Floats
    rough: Floats
    slots: Ints
    pending: Ints
    firsts: Ints
    sites: Ints
    totals: Floats


def balls_around_sites(index: Index, radii: Floats) -> Balls:
    tree = index.built.tree
    largest = np.zeros(len(tree.parent) + 1)
    largest[: len(tree.tiles)] = np.maximum.reduceat(radii, tree.first_site[:-1])
    for _ in range(tree.height):
        largest[len(tree.tiles) :] = np.maximum.reduceat(largest[:-1], tree.first_child[:-1])
    return Balls(radii, largest)


def links_within(
    index: Index,
    points: Points,
    layout: Layout,
    rows: Ints,
    radii: Floats,
    leave_out: bool,
    balls: Balls | None = None,
) -> Iterator[Links]:
    """Link rows to each site that is within their radius, or that has them within its own.

    The links come a few rows at a time, so memory stays small however many there are.
    """
    tree, lens, _, fitted, _ = index.built
    balls = balls or Balls(np.zeros(0), np.zeros(0))
    room = len(fitted.sites.rows) + _LINKS_AT_ONCE
    listing = _Listing(
        np.empty((tree.tiles.shape[1], TILE), np.float32),
        aligned((TILE, TILE)),
        np.zeros(TILE, np.int64),
        np.empty(TILE * tree.height + 1, np.int64),
        np.zeros(len(rows) + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room),
    )
    while len(rows):
        done = _list(tree, lens, layout, fitted, balls, points, rows, radii, listing)
        firsts = listing.firsts[: done + 1]
        sizes = np.diff(firsts)
        yield join(fitted, rows[:done], firsts, sizes, listing.sites, listing.totals, leave_out)
        rows, radii = rows[done:], radii[done:]


@kernel(allocates=False)
def _list(
    tree: Tree,
    lens: Lens,
    layout: Layout,
    fitted: Fitted,
    balls: Balls,
    points: Points,
    rows: Ints,
    radii: Floats,
    listing: _Listing,
) -> int:
    """Take rows down the tree until the listing may have no room for another. Say how many."""
    query, rough, pending = listing.query[:, 0], listing.rough, listing.pending
    leaves, has_balls, used = len(tree.tiles), len(balls.of_sites) > 0, 0
    lane = listing.slots[0]
    for i in range(len(rows)):
        if used + len(fitted.sites.rows) > len(listing.sites):
            return i
        slack = place_query(lens, layout, points, rows[i], listing.query, lane)
        limit = total_of(layout, widened(layout, length_of(layout, radii[i]) * lens.zoom, slack))
        pending[0], waiting = len(tree.parent), 1
        while waiting:
            waiting -= 1
            node = pending[waiting]
            if node >= leaves:
                measure_boxes(tree.boxes[node - leaves], layout, query, rough[0])
                first = tree.first_child[node - leaves]
                for child in range(first, tree.first_child[node - leaves + 1]):
                    pending[waiting] = child
                    theirs = _rough_radius(lens, layout, balls, child, slack)
                    waiting += rough[0, child - first] <= max(limit, theirs)
                continue
            measure(tree.tiles[node], layout, listing.query, listing.slots, lane + 1, rough)
            reach = max(limit, _rough_radius(lens, layout, balls, node, slack))
            hits = (load(rough, 0, TILE) <= reach) & lanes_of(tree, node)
            while hits:
                site = tree.first_site[node] + first_bit(hits)
                hits &= hits - 1
                other = fitted.sites.rows[site]
                total = exact_total(fitted.formula, points, rows[i], fitted.points, other)
                listing.sites[used], listing.totals[used] = site, total
                used += total <= radii[i] or (has_balls and total <= balls.of_sites[site])
        listing.firsts[i + 1] = used
    return len(rows)


@routine(inline=True)
def _rough_radius(lens: Lens, layout: Layout, balls: Balls, node: int, slack: float) -> float:
    if not len(balls.of_nodes):
        return 0.0
    length = length_of(layout, balls.of_nodes[node]) * lens.zoom
    return total_of(layout, widened(layout, length, slack))
