"""Take a group of queries through the tree, and measure them against the leaves in their reach.

Each query starts at its home leaf and climbs, so it meets near rows first. The group travels
together: where boxes prune, a leaf gets few of its queries; where they do not, it gets all, and
the walk is a register-blocked sweep of the tiles. So the data chooses, leaf by leaf.

A kernel calls `start_walk`, then `next_leaf` until that gives -1. It may lower a query's `limit`
as it goes, or set it to FINISHED.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32, uint64

from farout.neighbors.exact import Points
from farout.neighbors.lanes import (
    STRIP,
    TILE,
    Lanes,
    add_where_unequal,
    fill,
    first_bit,
    greatest,
    least,
    least_lane,
    load,
    low_bits,
    magnitude,
    store,
    where_blank,
)
from farout.neighbors.lens import Layout, Lens, place_query
from farout.neighbors.tree import BLANK, HIGH, LOW, Tree, aligned
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel, routine

GROUP = 64
FINISHED = -1.0

_TOGETHER = 4  # Queries that share each load from a tile.
_LARGEST_RANK = 1e38
# Columns of `Walk.levels`, after the members.
_COUNT, _NODE, _PENDING = range(GROUP + _TOGETHER, GROUP + _TOGETHER + 3)
# Entries of `Walk.state`.
_SIZE, _CLIMBED, _NEXT_SLOT = range(3)


class Walk(NamedTuple):
    """One thread's scratch space. A query's place in its group is called its slot."""

    queries: Floats  # Coordinate, slot: a tile of its own.
    slack: Floats
    limit: Floats  # The rough total beyond which a query has no interest.
    totals: Floats  # Member, lane: from the members to the rows of the present leaf.
    gaps: Floats  # Level, slot, child: the least total to each box. The last slot ranks them.
    levels: Ints  # For each level, the slots that entered the present node there.
    homes: Ints  # For each slot, the ancestor being searched, and then the one before.
    state: Ints


def new_walk(tree: Tree) -> Walk:
    return Walk(
        np.empty((tree.tiles.shape[1], GROUP), np.float32),
        np.empty(GROUP),
        np.empty(GROUP, np.float32),
        aligned((GROUP, TILE)),
        aligned((tree.height + 1, GROUP + 1, TILE)),
        np.zeros((tree.height + 1, _PENDING + 1), np.int64),
        np.empty((2, GROUP), np.int64),
        np.empty(3, np.int64),
    )


@routine(inline=True)
def start_walk(
    walk: Walk, lens: Lens, layout: Layout, points: Points, rows: Ints, homes: Ints, first: int
) -> int:
    """Load the next group of `rows`, which are sorted by home leaf, and return its size."""
    size = 0
    while size < GROUP and first + size < len(rows):
        home = homes[first + size]
        if (
            size > GROUP // 2
            and home != homes[first + size - 1]
            and _fills_a_leaf(homes, first + size)
        ):
            break
        walk.slack[size] = place_query(lens, layout, points, rows[first + size], walk.queries, size)
        walk.limit[size] = np.inf
        walk.homes[0, size], walk.homes[1, size] = home, -1
        size += 1
    walk.state[_SIZE], walk.state[_CLIMBED], walk.state[_NEXT_SLOT] = size, 0, 0
    return size


@routine(inline=True)
def _fills_a_leaf(homes: Ints, first: int) -> bool:
    """Whether enough queries share this home to deserve a group of their own."""
    return first + GROUP // 4 < len(homes) and homes[first] == homes[first + GROUP // 4]


@routine(inline=True)
def member_count(walk: Walk) -> int:
    """How many slots reach the present leaf. They lead `levels[0]`, and `totals` has their rows."""
    return walk.levels[0, _COUNT]


@routine(inline=True)
def lanes_of(tree: Tree, leaf: int) -> int:
    """The mask of a leaf's lanes that hold a site."""
    return low_bits(tree.first_site[leaf + 1] - tree.first_site[leaf])


@routine
def next_leaf(tree: Tree, layout: Layout, walk: Walk) -> int:
    """Move to the next leaf in reach of any query and fill `totals`, or return -1."""
    levels, state, homes = walk.levels, walk.state, walk.homes
    level = 1
    while True:
        count = 0
        if level > state[_CLIMBED]:  # Begin with the next run of queries that share an ancestor.
            if state[_NEXT_SLOT] == state[_SIZE]:
                if state[_CLIMBED] == tree.height:
                    return -1
                state[_CLIMBED] += 1
                state[_NEXT_SLOT] = 0
                for slot in range(state[_SIZE]):
                    homes[0, slot], homes[1, slot] = tree.parent[homes[0, slot]], homes[0, slot]
            level, slot = state[_CLIMBED], state[_NEXT_SLOT]
            node = homes[0, slot]
            while slot < state[_SIZE] and homes[0, slot] == node:
                levels[level, count] = slot
                count += walk.limit[slot] >= 0
                slot += 1
            state[_NEXT_SLOT] = slot
        elif levels[level, _PENDING]:
            child = _take_nearest_child(walk, level)
            node = tree.first_child[levels[level, _NODE] - len(tree.tiles)] + child
            gaps, above, below = walk.gaps[level], levels[level], levels[level - 1]
            for i in range(above[_COUNT]):
                at = below[uint64(count)] = uint32(above[i])
                count += (gaps[at, uint64(child)] <= walk.limit[at]) & (homes[1, at] != node)
            level -= 1
        if not count:
            level += 1
            continue
        levels[level, _COUNT], levels[level, _NODE] = count, node
        if level == 0:
            measure(tree.tiles[node], layout, walk.queries, levels[0], count, walk.totals)
            return node
        _enter(tree, layout, walk, level)


@routine(inline=True)
def _take_nearest_child(walk: Walk, level: int) -> int:
    ranks = walk.gaps[level, GROUP]
    while True:
        lanes = load(ranks, 0, TILE)
        child = first_bit(lanes <= least_lane(lanes))
        ranks[child] = np.inf
        if (walk.levels[level, _PENDING] >> child) & 1:
            walk.levels[level, _PENDING] ^= 1 << child
            return child


@routine(inline=True)
def _enter(tree: Tree, layout: Layout, walk: Walk, level: int) -> None:
    """Find which children of a node any member reaches, and rank them by nearness."""
    members, gaps = walk.levels[level], walk.gaps[level]
    inner = members[_NODE] - len(tree.tiles)
    ranks, reached = fill(0, TILE), 0
    for i in range(members[_COUNT]):
        slot = members[i]
        measure_boxes(tree.boxes[inner], layout, walk.queries[:, slot], gaps[slot])
        lanes = load(gaps, slot * TILE, TILE)
        ranks = ranks + lanes
        reached |= lanes <= walk.limit[slot]
    store(gaps, GROUP * TILE, least(ranks, _LARGEST_RANK))
    members[_PENDING] = reached & low_bits(tree.first_child[inner + 1] - tree.first_child[inner])


@routine
def measure_boxes(boxes: Floats, layout: Layout, query: Floats, gaps: Floats) -> None:
    """The least total from a query to any row in each of 64 boxes."""
    total = fill(0, TILE)
    for j in range(max(layout.idle, 0), len(query)):
        at, value, charge = j * 3 * TILE, query[j], layout.charge[j]
        low, high = load(boxes, at + LOW * TILE, TILE), load(boxes, at + HIGH * TILE, TILE)
        gap = greatest(least(fill(value, TILE), high), low) - value
        if j < layout.plain:
            total = total + gap * gap
        elif j >= layout.numbers:
            total = add_where_unequal(total, gap, 0, charge)
        else:
            blanks = load(boxes, at + BLANK * TILE, TILE)
            term = gap * gap if layout.squared else magnitude(gap)
            if value == value:
                total = total + where_blank(blanks, least(term, charge), term)
            else:
                total = total + where_blank(blanks, 0, charge)
    store(gaps, 0, total)


@routine
def measure(
    tile: Floats, layout: Layout, queries: Floats, members: Ints, count: int, totals: Floats
) -> None:
    """The rough totals from `count` queries to the 64 rows of a tile.

    `members` must hold valid slots up to the next multiple of four.
    """
    for i in range(0, count, _TOGETHER):
        a, b = queries[:, members[i]], queries[:, members[i + 1]]
        c, d = queries[:, members[i + 2]], queries[:, members[i + 3]]
        for strip in range(0, TILE, STRIP):
            to_a = to_b = to_c = to_d = fill(0, STRIP)
            for j in range(max(layout.idle, 0), layout.plain):
                values = load(tile, j * TILE + strip, STRIP)
                to_a, to_b = _add_square(to_a, values, a[j]), _add_square(to_b, values, b[j])
                to_c, to_d = _add_square(to_c, values, c[j]), _add_square(to_d, values, d[j])
            for j in range(max(layout.idle, layout.plain, 0), layout.numbers):
                values, charge = load(tile, j * TILE + strip, STRIP), layout.charge[j]
                to_a = to_a + _term(values, a[j], charge, layout.squared)
                to_b = to_b + _term(values, b[j], charge, layout.squared)
                to_c = to_c + _term(values, c[j], charge, layout.squared)
                to_d = to_d + _term(values, d[j], charge, layout.squared)
            for j in range(max(layout.numbers, 0), len(tile)):
                values, charge = load(tile, j * TILE + strip, STRIP), layout.charge[j]
                to_a = add_where_unequal(to_a, values, a[j], charge)
                to_b = add_where_unequal(to_b, values, b[j], charge)
                to_c = add_where_unequal(to_c, values, c[j], charge)
                to_d = add_where_unequal(to_d, values, d[j], charge)
            store(totals, i * TILE + strip, to_a)
            store(totals, (i + 1) * TILE + strip, to_b)
            store(totals, (i + 2) * TILE + strip, to_c)
            store(totals, (i + 3) * TILE + strip, to_d)


@routine(inline=True)
def _add_square(total: Lanes, values: Lanes, query: float) -> Lanes:
    gap = values - query
    return total + gap * gap


@routine(inline=True)
def _term(values: Lanes, query: float, charge: float, squared: bool) -> Lanes:
    """A number's term where there may be blanks."""
    if query != query:
        return where_blank(values, 0, charge)
    gap = values - query
    return where_blank(values, charge, gap * gap if squared else magnitude(gap))


@kernel(allocates=False)
def find_homes(
    tree: Tree, lens: Lens, layout: Layout, walk: Walk, points: Points, first: int, homes: Ints
) -> None:
    """For rows from `first` on, the leaf reached by always entering the nearest box."""
    query, gaps = walk.queries[:, 0], walk.totals[0]
    for i in range(len(homes)):
        place_query(lens, layout, points, first + i, walk.queries, int64(0))
        node = len(tree.parent)
        while node >= len(tree.tiles):
            inner = node - len(tree.tiles)
            measure_boxes(tree.boxes[inner], layout, query, gaps)
            lanes = least(load(gaps, 0, TILE), _LARGEST_RANK)
            node = tree.first_child[inner] + first_bit(lanes <= least_lane(lanes))
        homes[i] = node
