"""Order rows so that near ones sit together, by cutting them in two again and again.

A cut goes near the mean of the column that varies most, which suits skewed and discrete columns
better than the median does. Small cuts are nudged so that leaves come out full.
"""

from typing import NamedTuple

import numpy as np
from numba import uint32, uint64

from farout.neighbors.exact import Points
from farout.neighbors.lanes import (
    TILE,
    bit_count,
    fill,
    greatest,
    greatest_lane,
    lane_sum,
    least,
    least_lane,
    load,
    store,
    where_blank,
)
from farout.neighbors.lens import Layout, Lens, coordinate, gather_coordinates
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel, routine

_LEAST_SIDE = 24
_NUDGED_BELOW = 2048
_THRIFTY_UP_TO = 512
_MOST_NUDGES = 14


class Runs(NamedTuple):
    """Consecutive runs of rows: where each starts, and the depth of the cut just before it."""

    starts: Ints
    depths: Ints


def cut_into_runs(
    points: Points, lens: Lens, layout: Layout, rows: Ints, longest: int, by_value: bool
) -> Runs:
    """Reorder `rows` into runs of at most `longest`.

    With `by_value`, equal rows stay together and in order, so a run may remain longer.
    """
    runs = np.empty((3, len(rows) // _LEAST_SIDE + 2), np.int64)
    keys, spare = np.empty(len(rows) + TILE, np.float32), np.empty(len(rows) + 1, np.int32)
    charge = layout.charge[lens.place].astype(np.float64) ** (1 if layout.squared else 2)
    count = _cut(points, lens, charge, rows, longest, by_value, runs, keys, spare, charge.copy())
    return Runs(runs[0, :count], runs[1, :count])


@kernel(allocates=False)
def _cut(
    points: Points,
    lens: Lens,
    charge: Floats,
    rows: Ints,
    longest: int,
    by_value: bool,
    runs: Ints,
    keys: Floats,
    spare: Ints,
    variation: Floats,
) -> int:
    # Finished runs fill `runs` from the front; those that wait are a stack at its back.
    starts, depths, levels = runs[0], runs[1], runs[2]
    finished, top = 0, len(starts) - 1
    starts[top] = len(rows)
    start = depth = level = 0
    while True:
        run = rows[start : starts[top]]
        left = 0
        if len(run) > longest:
            column = _most_varied(points, lens, charge, run, variation)
            gather_coordinates(points, lens, run, column, keys)
            store(keys, len(run), fill(np.nan, TILE))  # Whole tiles are read; NaN never counts.
            pivot, left = _choose_cut(keys, len(run), by_value)
            _partition(run, keys, pivot, spare)
        if left:
            top -= 1
            level += 1
            starts[top], levels[top] = start + left, level
        else:
            starts[finished], depths[finished] = start, depth
            finished += 1
            if top == len(starts) - 1:
                return finished
            start = starts[top]
            depth = level = levels[top]
            top += 1


@routine
def _most_varied(points: Points, lens: Lens, charge: Floats, run: Ints, variation: Floats) -> int:
    """The column that adds most to the distances within a sample of pairs."""
    width = points.numbers.shape[1]
    for j in range(len(variation)):
        variation[j] = 0.0
    half = len(run) >> 1
    for i in range(0, half, half // min(12 + (half >> 5), 128)):
        one, other = uint32(run[i]), uint32(run[i + half])
        for j in range(width):
            left, right = coordinate(lens, points, one, j), coordinate(lens, points, other, j)
            term, if_blank = (left - right) ** 2, charge[j] * ((left != left) != (right != right))
            variation[j] += term if term == term else if_blank
        for j in range(points.codes.shape[1]):
            differs = points.codes[one, j] != points.codes[other, j]
            variation[width + j] += charge[width + j] * differs
    widest = 0
    for j in range(len(variation)):
        if variation[j] > variation[widest]:
            widest = j
    return widest


@routine
def _choose_cut(keys: Floats, size: int, by_value: bool) -> tuple[float, int]:
    """The key up to which rows go left, and where to cut after moving them; 0 for no cut."""
    lows, highs, sums = fill(np.inf, TILE), fill(-np.inf, TILE), fill(0, TILE)
    for start in range(0, size, TILE):
        tile = load(keys, start, TILE)
        lows, highs = least(tile, lows), greatest(tile, highs)
        sums = sums + where_blank(tile, 0, tile)
    low, high = np.float64(least_lane(lows)), np.float64(greatest_lane(highs))
    below_low, below_high = 0, _count_up_to(keys, size, high)
    least_side = max(_LEAST_SIDE, size >> 7)
    if least_side <= below_high <= size - least_side:
        return high, below_high  # Blanks go to one side.

    pivot = lane_sum(sums) / np.float64(below_high)
    below = _count_up_to(keys, size, pivot)
    target, tolerance = _target(below if low < high else size >> 1, size)
    for _ in range(_MOST_NUDGES):
        if below < target:
            low, below_low = pivot, below
        else:
            high, below_high = pivot, below
        if abs(below - target) <= tolerance:
            break
        share = (target - below_low) / (below_high - below_low + 1e-9)
        pivot = low + (high - low) * min(max(share, 0.1), 0.9)
        below = _count_up_to(keys, size, pivot)

    # Equal keys straddle the target. Take the nearer side of them that fits.
    low_fits, high_fits = _fits(below_low, size, least_side), _fits(below_high, size, least_side)
    if low_fits and (not high_fits or target - below_low <= below_high - target):
        return low, below_low
    if high_fits:
        return high, below_high
    pivot = low if below_low >= size - below_high else high
    return (-np.inf, 0) if by_value else (pivot, target)


@routine(inline=True)
def _fits(left: int, size: int, least_side: int) -> bool:
    """Whether a cut is not lopsided and, in a short run, does not cost one more leaf."""
    wasted = -left % TILE + (left - size) % TILE
    return least_side <= left <= size - least_side and (size > _THRIFTY_UP_TO or wasted < TILE)


@routine(inline=True)
def _target(below_mean: int, size: int) -> tuple[int, int]:
    """How many rows should go left, give or take how many."""
    target = min(max(below_mean, size >> 3), size - (size >> 3))
    if size >= _NUDGED_BELOW:
        return target, size >> 5
    if size <= 2 * TILE:
        return min(max(target, size - TILE, _LEAST_SIDE), TILE, size - _LEAST_SIDE), 0
    return max(min((target + TILE // 2) // TILE, (size - _LEAST_SIDE) // TILE), 1) * TILE, 0


@routine(inline=True)
def _count_up_to(keys: Floats, size: int, pivot: float) -> int:
    count = 0
    for start in range(0, size, TILE):
        count += bit_count(load(keys, start, TILE) <= pivot)
    return count


@routine
def _partition(run: Ints, keys: Floats, pivot: float, spare: Ints) -> None:
    """Stable, and free of branches: each row is written to both sides, and one side advances."""
    left, limit = uint64(0), np.float32(pivot)
    for i in range(len(run)):
        row = run[i]
        run[left] = spare[uint64(i) - left] = row
        left += uint64(keys[i] <= limit)
    right = run[left:]
    for i in range(len(right)):
        right[i] = spare[i]
