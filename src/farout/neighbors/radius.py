"""How many indexed rows lie within a radius of each query, exactly, stopping once it has enough.

Groups of queries go down the tree together. A box that is wholly inside a query's radius is
counted unopened. In a leaf, the rows that float32 puts surely inside are counted from a bit mask,
and only those that it cannot place are measured exactly.
"""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numba import int64, uint32, uint64

from farout.neighbors.distance import Distance
from farout.neighbors.exact import exact_total
from farout.neighbors.index import Index, Route
from farout.neighbors.lanes import (
    TILE,
    add_where_unequal,
    bit_count,
    fill,
    first_bit,
    greatest,
    least,
    load,
    low_bits,
    where_blank,
)
from farout.neighbors.lens import Layout, Lens, length_of, narrowed, total_of, widened
from farout.neighbors.query import Fitted, Queries
from farout.neighbors.tree import BLANK, HIGH, LOW, Tree
from farout.neighbors.walk import GROUP, Walk, lanes_of, measure, new_walk, start_walk
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_paced
from farout.runtime.kernel import kernel, routine
from farout.table.matrix import Matrix

_MOST_BLOCK = 1 << 16
_BITS_OF_INFINITY = 0x7FF << 52


class _Sizes(NamedTuple):
    """The rows in each lane of each node, as bit planes: a few popcounts sum any set of lanes."""

    planes: Ints  # Node, bit: the lanes whose size has that bit.
    depth: Ints  # For each node, how many planes are in use.


class _Descent(NamedTuple):
    """One thread's scratch space. By level, leaves being level 0, or by slot."""

    node: Ints
    pending: Ints  # The children still to visit, as a mask.
    home: Ints  # The ancestor of the group's home, where the visits begin.
    entered: Ints  # How many slots entered the node,
    members: Ints  # which they are,
    reached: Ints  # and for each of them, the children that its boundary passes through.
    sure: Floats  # For each slot, the rough total up to which a row is surely inside.


@dataclass(eq=False)
class RadiusCounter:
    """Radius counts among the rows of an index. Keep it to ask more than once."""

    index: Index

    def counts(self, data: Matrix, radius: float, enough: Ints | int | None = None) -> Ints:
        """For each row of `data`, the indexed rows at `radius` or nearer, but at most `enough`.

        Every copy counts, and so does the row itself if it is among them.
        """
        index = self.index
        enough = self._rows if enough is None else enough
        own = data is index.data and not np.ndim(enough)
        route = index.route_of_sites() if own else index.route_of(data)
        needs = np.broadcast_to(np.minimum(enough, self._rows), len(data))
        counts = np.empty(len(data), np.int64)
        self._count(route, largest_total(index.distance, radius), needs, counts)
        return counts[index.built.first_copy] if len(route.rows) < len(data) else counts

    def effort(self, data: Matrix, radius: float) -> float:
        """How many terms a full count measures for one of these rows, on average."""
        size, counts = len(self.index.data), np.empty(len(data), np.int64)
        total = largest_total(self.index.distance, radius)
        nodes = self._count(self.index.route_of(data), total, np.full(len(data), size), counts)
        return nodes * TILE * len(data.features) / len(data)

    def _count(self, route: Route, total: float, needs: Ints, counts: Ints) -> int:
        tree, lens, _, fitted, _ = self.index.built
        sizes = self._sizes

        def count_block(start: int, stop: int) -> int:
            rows, found = route.rows[start:stop], np.zeros(stop - start, np.int64)
            wanted = needs[rows].astype(np.int32)
            queries = Queries(route.points, rows, route.homes[start:stop], wanted)
            walk, descent = new_walk(tree), _new_descent(tree.height + 1)
            nodes = _count(
                tree, sizes, lens, route.layout, fitted, queries, total, walk, descent, found
            )
            counts[rows] = np.minimum(found, wanted)
            return nodes

        return sum(run_paced(count_block, len(route.rows), GROUP, _MOST_BLOCK, "Counting"))

    @cached_property
    def _rows(self) -> int:
        """A site may count more copies than the matrix holds."""
        return int(self.index.sites.copies.sum())

    @cached_property
    def _sizes(self) -> _Sizes:
        tree = self.index.built.tree
        nodes = len(tree.parent) + 1
        planes = np.zeros((nodes, self._rows.bit_length()), np.int64)
        sizes = _Sizes(planes, np.zeros(nodes, np.int64))
        _fill_sizes(tree, self.index.sites.copies, np.zeros(nodes, np.int64), sizes)
        return sizes


def radius_counts(
    index: Index, data: Matrix, radius: float, enough: Ints | int | None = None
) -> Ints:
    """`RadiusCounter.counts`, for one question."""
    return RadiusCounter(index).counts(data, radius, enough)


def largest_total(distance: Distance, radius: float) -> float:
    """The last total whose distance, as it is rounded, is at most a radius of 0 or more."""
    return _largest_total(distance.ending, radius)


@lru_cache(maxsize=16)
def _largest_total(ending: int, radius: float) -> float:
    def total(bits: int) -> Floats:  # Positive floats are in the same order as their bits.
        return np.array(bits, np.int64).view(np.float64)

    to_distance = Distance("euclidean", np.empty(0), np.empty(0), ending).from_totals
    beyond = bisect_right(
        range(_BITS_OF_INFINITY), radius, key=lambda bits: float(to_distance(total(bits)))
    )
    return float(total(beyond - 1))


def _new_descent(levels: int) -> _Descent:
    node, pending, home, entered = np.zeros((4, levels), np.int64)
    members, reached = np.zeros((2, levels, GROUP), np.int64)
    return _Descent(node, pending, home, entered, members, reached, np.empty(GROUP, np.float32))


@kernel(allocates=False)
def _fill_sizes(tree: Tree, copies: Ints, rows_under: Ints, sizes: _Sizes) -> None:
    leaves = len(tree.tiles)
    for node in range(len(rows_under)):
        firsts = tree.first_site[node:] if node < leaves else tree.first_child[node - leaves :]
        for lane in range(firsts[1] - firsts[0]):
            size = copies[firsts[0] + lane] if node < leaves else rows_under[firsts[0] + lane]
            rows_under[node] += size
            bit = 0
            while size >> bit:
                sizes.planes[node, bit] |= ((size >> bit) & 1) << lane
                bit += 1
            sizes.depth[node] = max(sizes.depth[node], bit)


@kernel(allocates=False)
def _count(
    tree: Tree,
    sizes: _Sizes,
    lens: Lens,
    layout: Layout,
    fitted: Fitted,
    queries: Queries,
    total: float,
    walk: Walk,
    descent: _Descent,
    found: Ints,
) -> int:
    """Add to `found`, and return how many times a query was measured against a node."""
    length, top = lens.zoom * length_of(layout, total), tree.height
    first, measured = int64(0), 0
    while first < len(queries.rows):
        size = start_walk(walk, lens, layout, queries.points, queries.rows, queries.homes, first)
        for slot in range(size):
            inner = narrowed(layout, length, walk.slack[slot])
            descent.sure[slot] = total_of(layout, inner) if inner > 0 else -1
            walk.limit[slot] = total_of(layout, widened(layout, length, walk.slack[slot]))
            descent.members[top, slot] = slot
        descent.home[0] = queries.homes[first + size // 2]
        for level in range(top):
            descent.home[level + 1] = tree.parent[descent.home[level]]
        descent.node[top], descent.entered[top] = len(tree.parent), size
        counts, needs, level = found[first:], queries.needs[first:], top
        while level <= top:
            measured += descent.entered[level]
            if level:
                _open_node(tree, sizes, layout, walk, descent, level, counts)
            else:
                _scan_leaf(
                    tree, sizes, layout, fitted, queries, total, walk, descent, first, counts
                )
            level = _advance(tree, descent, max(level, 1), counts, needs)
        first += size
    return measured


@routine(inline=True)
def _advance(tree: Tree, descent: _Descent, level: int, counts: Ints, needs: Ints) -> int:
    """Step to the next node that an unfinished query reaches. Past the root, the group is done."""
    while level <= tree.height:
        pending = descent.pending[level]
        if not pending:
            level += 1
            continue
        first_child = tree.first_child[descent.node[level] - len(tree.tiles)]
        # Beginning at home meets the nearest rows first, which brings the stop early.
        onward = pending & (-1 << min(max(descent.home[level - 1] - first_child, 0), TILE - 1))
        child = first_bit(onward if onward else pending)
        descent.pending[level] = pending ^ (1 << child)
        above, below, reached = (
            descent.members[level],
            descent.members[level - 1],
            descent.reached[level],
        )
        entered = 0
        for i in range(descent.entered[level]):
            slot = below[uint64(entered)] = uint32(above[i])
            entered += (reached[i] >> child) & (counts[slot] < needs[slot])
        if entered:
            descent.node[level - 1], descent.entered[level - 1] = first_child + child, entered
            return level - 1
    return level


@routine(inline=True)
def _open_node(
    tree: Tree,
    sizes: _Sizes,
    layout: Layout,
    walk: Walk,
    descent: _Descent,
    level: int,
    counts: Ints,
) -> None:
    node, pending = descent.node[level], 0
    inner = node - len(tree.tiles)
    children = low_bits(tree.first_child[inner + 1] - tree.first_child[inner])
    for i in range(descent.entered[level]):
        slot = uint32(descent.members[level, i])
        touched, inside = _place_boxes(
            tree.boxes[inner], layout, walk.queries[:, slot], walk.limit[slot], descent.sure[slot]
        )
        counts[slot] += _rows_in(sizes.planes[node], sizes.depth[node], inside)
        descent.reached[level, i] = touched & ~inside & children
        pending |= descent.reached[level, i]
    descent.pending[level] = pending


@routine(inline=True)
def _place_boxes(
    boxes: Floats, layout: Layout, query: Floats, limit: float, sure: float
) -> tuple[int, int]:
    """Masks of the boxes that may hold a row inside the radius, and of those with only such."""
    nearest = farthest = fill(0, TILE)
    for j in range(len(query)):
        at, value, charge = j * 3 * TILE, fill(query[j], TILE), layout.charge[j]
        below = load(boxes, at + LOW * TILE, TILE) - value
        above = value - load(boxes, at + HIGH * TILE, TILE)
        near, far = greatest(greatest(below, above), 0), least(least(below, above), 0)
        if j < layout.plain:
            nearest, farthest = nearest + near * near, farthest + far * far
        elif j >= layout.numbers:
            nearest = add_where_unequal(nearest, near, 0, charge)
            farthest = add_where_unequal(farthest, far, 0, charge)
        else:
            blanks = load(boxes, at + BLANK * TILE, TILE)
            near, far = (near * near, far * far) if layout.squared else (near, far * -1)
            if query[j] == query[j]:
                nearest = nearest + where_blank(blanks, least(near, charge), near)
                farthest = farthest + where_blank(blanks, greatest(far, charge), far)
            else:
                nearest, farthest = nearest + where_blank(blanks, 0, charge), farthest + charge
    return nearest <= limit, farthest <= sure


@routine(inline=True)
def _scan_leaf(
    tree: Tree,
    sizes: _Sizes,
    layout: Layout,
    fitted: Fitted,
    queries: Queries,
    total: float,
    walk: Walk,
    descent: _Descent,
    first: int,
    counts: Ints,
) -> None:
    leaf, members, entered = descent.node[0], descent.members[0], descent.entered[0]
    lanes, planes, depth = lanes_of(tree, leaf), sizes.planes[leaf], sizes.depth[leaf]
    measure(tree.tiles[leaf], layout, walk.queries, members, entered, walk.totals)
    for i in range(entered):
        slot, totals = uint32(members[i]), load(walk.totals, i * TILE, TILE)
        inside = totals <= descent.sure[slot]
        unsure = (totals <= walk.limit[slot]) & ~inside & lanes
        while unsure:
            lane, row = first_bit(unsure), queries.rows[first + slot]
            other = fitted.sites.rows[tree.first_site[leaf] + lane]
            exact = exact_total(fitted.formula, queries.points, row, fitted.points, other)
            inside |= int64(exact <= total) << lane
            unsure &= unsure - 1
        counts[slot] += _rows_in(planes, depth, inside)


@routine(inline=True)
def _rows_in(planes: Ints, depth: int, lanes: int) -> int:
    rows = bit_count(lanes & planes[0])
    for bit in range(1, depth):
        rows += bit_count(lanes & planes[bit]) << bit
    return rows
