"""The search tree: distinct rows in tiles of 64, under nodes that each hold 64 boxes.

Tiles and boxes are stored coordinate by coordinate, so that one query meets 64 rows, or 64
boxes, in a few vector instructions.
"""

from typing import NamedTuple

import numpy as np

from farout.neighbors.duplicates import collapse
from farout.neighbors.exact import Points, prefetch_row
from farout.neighbors.lanes import (
    TILE,
    fill,
    greatest,
    greatest_lane,
    lane_sum,
    least,
    least_lane,
    load,
)
from farout.neighbors.lens import Layout, Lens, gather_coordinates
from farout.neighbors.splitting import Runs, cut_into_runs
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_blocks, run_tasks
from farout.runtime.kernel import kernel

LOW, HIGH, BLANK = range(3)  # The sides of a box. BLANK is NaN if a row inside has a blank.

_LEAST_PIECE, _MOST_PIECE = 2048, 16384
_LEAST_CHILDREN = 8
_CACHE_LINE = 64


class Tree(NamedTuple):
    """Distinct rows are numbered in tree order; such a number is called a site.

    Nodes are numbered leaves first and the root last. All leaves are `height` below the root.
    """

    tiles: Floats  # Leaf, coordinate, lane.
    boxes: Floats  # Inner node, coordinate, side, child.
    first_site: Ints  # For each leaf, and one more for the end.
    first_child: Ints  # For each inner node, and one more for the end.
    parent: Ints
    height: int


class Sites(NamedTuple):
    rows: Ints  # For each site, the first row that is there.
    copies: Ints  # For each site, how many rows are there.


def build_tree(points: Points, lens: Lens, layout: Layout) -> tuple[Tree, Sites, Ints]:
    """The tree, its sites, and for every row the first row that is identical to it."""
    sites, first_copy, leaves = _sort_into_leaves(points, lens, layout)
    first_site = np.append(leaves.starts, len(sites.rows))
    columns = len(layout.charge)
    tiles = aligned((len(leaves.starts), columns, TILE))
    boxes = np.empty((len(tiles), columns, 3), np.float32)

    def pack(start: int, stop: int) -> None:
        _pack(points, lens, sites.rows, first_site[start:], tiles[start:stop], boxes[start:stop])

    run_blocks(pack, len(tiles), min(max(len(tiles) // 4, 16), 1 + 2**15 // columns), "Indexing")
    return _add_inner_nodes(tiles, first_site, boxes, leaves.depths), sites, first_copy


def aligned(shape: tuple[int, ...]) -> Floats:
    """An empty float32 array that starts on a cache line, so no vector load straddles two."""
    size = 4
    for length in shape:
        size *= length
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, np.float32, memory, -memory.ctypes.data % _CACHE_LINE)


def _sort_into_leaves(points: Points, lens: Lens, layout: Layout) -> tuple[Sites, Ints, Runs]:
    """Cut the rows into pieces that fit the cache, then collapse and finish each piece.

    Cuts by value keep identical rows in one piece, so no hash table spans the whole input.
    """
    count = len(points.numbers)
    order = np.arange(count, dtype=np.int32)
    first_copy, copies = order.copy(), np.ones(count, np.int32)
    piece_size = min(max(count // 4, _LEAST_PIECE), _MOST_PIECE)
    Piece = tuple[Ints, int]  # A view of `order`, and the depth of the cut before it.

    def divide(piece: Piece) -> list[Piece]:
        rows, depth = piece
        if len(rows) <= piece_size:
            return [piece]
        # The first cut has only one thread, so it stops at once.
        longest = count - 1 if len(rows) == count else max(len(rows) // 6, piece_size)
        starts, depths = cut_into_runs(points, lens, layout, rows, longest, True)
        depths += base_depth
        depths[0] = depth
        return list(zip(np.split(rows, starts[1:]), depths.tolist(), strict=True))

    def finish(piece: Piece) -> tuple[Ints, Runs]:
        rows = piece[0][: collapse(points, piece[0], first_copy, copies)]
        runs = cut_into_runs(points, lens, layout, rows, TILE, False)
        runs.depths[1:] += base_depth
        runs.depths[0] = piece[1]
        return rows, runs

    pieces: list[Piece] = [(order, 0)]
    base_depth, before = 0, 0
    while len(pieces) > before and max(len(rows) for rows, _ in pieces) > piece_size:
        before = len(pieces)
        pieces = [piece for parts in run_tasks(divide, pieces, "Indexing") for piece in parts]
        base_depth = max(depth for _, depth in pieces)
    finished = run_tasks(finish, pieces, "Indexing")
    offsets = np.cumsum([0] + [len(rows) for rows, _ in finished])
    starts = [runs.starts + offset for (_, runs), offset in zip(finished, offsets, strict=False)]
    leaves = Runs(np.concatenate(starts), np.concatenate([runs.depths for _, runs in finished]))
    if offsets[-1] == count:
        return Sites(order, copies), first_copy, leaves
    distinct = np.concatenate([rows for rows, _ in finished])
    return Sites(distinct, copies[distinct]), first_copy, leaves


@kernel(allocates=False)
def _pack(
    points: Points, lens: Lens, rows: Ints, first_site: Ints, tiles: Floats, boxes: Floats
) -> None:
    """Fill tiles and find their boxes. Spare lanes repeat the first row."""
    for leaf in range(len(tiles)):
        tile, start, stop = tiles[leaf], first_site[leaf], first_site[leaf + 1]
        for site in range(stop, min(stop + stop - start, len(rows))):
            prefetch_row(points, rows[site])
        members = rows[start:stop]
        for column in range(len(tile)):
            j = lens.place[column]
            gather_coordinates(points, lens, members, column, tile[j])
            for lane in range(len(members), TILE):
                tile[j, lane] = tile[j, 0]
        for j in range(len(tile)):
            values = load(tile, j * TILE, TILE)
            boxes[leaf, j, LOW] = least_lane(least(values, fill(np.inf, TILE)))
            boxes[leaf, j, HIGH] = greatest_lane(greatest(values, fill(-np.inf, TILE)))
            boxes[leaf, j, BLANK] = lane_sum(values - values)


def _add_inner_nodes(tiles: Floats, first_site: Ints, boxes: Floats, depths: Ints) -> Tree:
    """Gather nodes under parents, level by level, parting them where the cuts were shallowest."""
    first_children, levels, numbered = [], [], 0
    while len(boxes) > 1:
        firsts = _first_children(depths)
        # Spare lanes repeat the last child; searches mask them out.
        lasts = np.append(firsts[1:], len(boxes)) - 1
        children = boxes[np.minimum(firsts[:, None] + np.arange(TILE), lasts[:, None])]
        first_children.append(firsts + numbered)
        levels.append(children)
        numbered += len(boxes)
        boxes, depths = children.max(axis=1), depths[firsts]  # The maximum keeps BLANK's NaN.
        boxes[..., LOW] = children.min(axis=1)[..., LOW]
    first_child = np.concatenate([*first_children, [numbered]])
    inner = aligned((len(first_child) - 1, tiles.shape[1], 3, TILE))
    if levels:
        np.concatenate([level.transpose(0, 2, 3, 1) for level in levels], out=inner)
    parent = np.repeat(np.arange(len(inner)) + len(tiles), np.diff(first_child))
    return Tree(tiles, inner, first_site, first_child, parent, len(levels))


def _first_children(depths: Ints) -> Ints:
    firsts = [0]
    while len(depths) - firsts[-1] > TILE:
        farthest = firsts[-1] + TILE
        firsts.append(
            farthest - int(depths[farthest : farthest - TILE + _LEAST_CHILDREN : -1].argmin())
        )
    return np.array(firsts)
