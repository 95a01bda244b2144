"""A quick upper bound on every site's score, from the rows of its own leaf."""

import numpy as np
from numba import int64

from farout.neighbors.lanes import TILE, Lanes, fill, greatest, least, load, root, store
from farout.neighbors.lens import LEAST_SLACK, SLACK_PER_LENGTH, Layout
from farout.neighbors.tree import Tree, aligned
from farout.neighbors.walk import measure
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_blocks
from farout.runtime.kernel import kernel, routine

_BLOCK_OPERATIONS = 1 << 17


def rough_bounds(tree: Tree, layout: Layout, k: int, power: int) -> Floats:
    """For each site, a rough score that its true one cannot exceed."""
    bounds = np.empty(tree.first_site[-1], np.float32)
    leaves, columns, _ = tree.tiles.shape
    slots, origin = np.arange(TILE), np.zeros((columns, TILE), np.float32)

    def bound_block(start: int, stop: int) -> None:
        totals, best = aligned((TILE, TILE)), aligned((k + 1, TILE))
        _bound(tree, layout, power, start, stop, origin, slots, totals, best, bounds)

    affordable = _BLOCK_OPERATIONS // ((columns + k) * (1 + k // 32))
    run_blocks(bound_block, leaves, min(max(leaves // 4, 16), affordable), "Bounding")
    return bounds


@kernel(allocates=False)
def _bound(
    tree: Tree,
    layout: Layout,
    power: int,
    start: int,
    stop: int,
    origin: Floats,
    slots: Ints,
    totals: Floats,
    best: Floats,
    bounds: Floats,
) -> None:
    """Each lane is a site, and row i of `best` is its i-th least total, itself being the 0th."""
    first_site, k = tree.first_site, len(best) - 1
    for leaf in range(start, stop):
        tile = tree.tiles[leaf]
        for i in range(k + 1):
            store(best, i * TILE, fill(np.inf, TILE))
        low, high = _leaves_around(first_site, leaf, 3 * k + 8)
        for other in range(low, high):
            count = first_site[other + 1] - first_site[other]
            measure(tile, layout, tree.tiles[other], slots, count, totals)
            _keep_least(totals, count, best)

        score = _lengths(layout, load(best, k * TILE, TILE))
        if power:
            score = fill(0, TILE)
            for i in range(1, k + 1):
                rough = load(best, i * TILE, TILE)
                score = score + (rough if power == 2 else _lengths(layout, rough))
            score = root(score * (1 / k)) if power == 2 else score * (1 / k)
        measure(tile, layout, origin, slots, int64(1), totals)
        slack = _lengths(layout, load(totals, 0, TILE)) * SLACK_PER_LENGTH + LEAST_SLACK
        store(totals, 0, (score + slack) * (1 + layout.blur + (k + 8) * 2.0**-23))
        out = bounds[first_site[leaf] : first_site[leaf + 1]]
        for lane in range(len(out)):
            out[lane] = totals[0, lane]


@routine(inline=True)
def _leaves_around(first_site: Ints, leaf: int, wanted: int) -> tuple[int, int]:
    low, high = leaf, leaf + 1
    while first_site[high] - first_site[low] < wanted and high - low < len(first_site) - 1:
        if high == len(first_site) - 1 or (low > 0 and leaf - low < high - leaf - 1):
            low -= 1
        else:
            high += 1
    return low, high


@routine(inline=True)
def _keep_least(totals: Floats, count: int, best: Floats) -> None:
    """Sink totals through the sorted rows of `best`, in all lanes at once.

    Only the lesser of each two sinks. That halves the work, and loosens the bound very little.
    """
    for row in range((count + 1) // 2):
        sinking = least(
            load(totals, row * TILE, TILE), load(totals, (count - 1 - row) * TILE, TILE)
        )
        for i in range(len(best)):
            held = load(best, i * TILE, TILE)
            store(best, i * TILE, least(held, sinking))
            sinking = greatest(held, sinking)


@routine(inline=True)
def _lengths(layout: Layout, totals: Lanes) -> Lanes:
    return root(totals) if layout.squared else totals
