"""Distances between stretches of a series, along the diagonals of their distance matrix.

The covariance of two windows follows from that of the two before them in constant time (Zimmerman
et al., SoCC 2019), so a distance costs the same for any length of window.

A match is kept as one integer key: the bits of its squared distance, with the lowest replaced by
the matching window. The least key is the nearest match, whatever order the pairs come in.
"""

from typing import NamedTuple

import numpy as np

from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel, routine

BAND = 512  # Diagonals taken together. Their covariances and terms stay in the first cache.
MEAN, SCALE, LEVEL, HALF_STEP, SWING = range(5)

# Rounding left over from a wild window would swamp one whose variance is this much smaller.
_MOST_FALL = 1e5


class Windows(NamedTuple):
    """Every window of a series. The squared distance between windows i and j is

    energy[i] + energy[j] + the sum over columns of
    (LEVEL[i] - LEVEL[j])² - 2 SCALE[i] SCALE[j] covariance(i, j).
    """

    values: Floats  # Columns by steps.
    terms: Floats  # Columns by MEAN, SCALE ... by windows.
    energy: Floats  # Infinite for a window with a hole in it.
    next_fresh: Ints  # The first window from here on whose covariances are summed afresh.
    length: int
    has_levels: bool
    match_mask: int


class Tile(NamedTuple):
    """Windows `first` to `last`, against those of `low` to `high` that are `near` to `far` away."""

    first: int
    last: int
    low: int
    high: int
    near: int
    far: int


@kernel(reorder=True, allocates=False)
def window_moments(values: Floats, length: int, means: Floats, squares: Floats) -> None:
    """Each window's mean and summed squared deviation, from its own values alone."""
    for i in range(len(means)):
        window, origin = values[i : i + length], values[i]
        total = square = 0.0
        for t in range(length):
            total += window[t] - origin
        mean = origin + total / length
        for t in range(length):
            square += (window[t] - mean) ** 2
        means[i], squares[i] = mean, square


@kernel(allocates=False)
def mark_falls(squares: Floats, fresh: Ints) -> None:
    """Mark the windows that are far calmer than one since the last mark."""
    peak = 0.0
    for i in range(len(squares)):
        if squares[i] * _MOST_FALL < peak:
            fresh[i], peak = i, 0.0
        peak = max(peak, squares[i])


@kernel(reorder=True, allocates=False)
def measure_pairs(windows: Windows, starts: Ints, matches: Ints, squares: Floats) -> None:
    """Each column's squared distance between pairs of windows, by plain differences."""
    for column in range(len(windows.values)):
        values, terms = windows.values[column], windows.terms[column]
        for pair in range(len(starts)):
            i, j = min(starts[pair], matches[pair]), max(starts[pair], matches[pair])
            here, there = values[i : i + windows.length], values[j : j + windows.length]
            mean, scale = terms[MEAN, i], terms[SCALE, i]
            other_mean, other_scale = terms[MEAN, j], terms[SCALE, j]
            total = (terms[LEVEL, i] - terms[LEVEL, j]) ** 2
            for t in range(len(here)):
                total += ((here[t] - mean) * scale - (there[t] - other_mean) * other_scale) ** 2
            squares[pair, column] = total


@kernel(allocates=False)
def sweep(
    windows: Windows, tile: Tile, floors: Ints, keys: Ints, later_keys: Ints, scratch: Floats
) -> None:
    """Lower the `keys` of a tile's windows, going outwards until each is below its floor.

    Given `later_keys`, which start at window `first + near`, only later windows are visited, and
    each pair serves both. `scratch` has a band for each column and one more.
    """
    top, bottom = 0, tile.last - tile.first
    for near in range(tile.near, tile.far, BAND):
        while top < bottom and keys[top] < floors[top]:
            top += 1
        while top < bottom and keys[bottom - 1] < floors[bottom - 1]:
            bottom -= 1
        if top == bottom:
            return
        width = min(BAND, tile.far - near)
        for side in range(1 if len(later_keys) else 2):
            offset = 1 - near - width if side else near
            first = max(tile.first + top, tile.low - offset - width + 1)
            last = min(tile.first + bottom, tile.high - offset)
            for i in range(first, last):
                start, stop = max(i + offset, tile.low), min(i + offset + width, tile.high)
                lanes = start - i - offset
                _refresh(windows, i, start, stop, i == first, start == tile.low, scratch, lanes)
                later = later_keys[max(start - tile.first - tile.near, 0) :]
                nearest = _compare(windows, i, start, stop, scratch, lanes, later)
                keys[i - tile.first] = min(keys[i - tile.first], nearest)


@routine(reorder=True)
def _refresh(
    windows: Windows,
    i: int,
    start: int,
    stop: int,
    is_first: bool,
    enters: bool,
    scratch: Floats,
    lanes: int,
) -> None:
    """Sum afresh the covariances with window i that cannot be carried over from the one before."""
    every = is_first or windows.next_fresh[i] == i
    j = start if every or enters else windows.next_fresh[start]
    while j < stop:
        for column in range(len(windows.values)):
            values, means = windows.values[column], windows.terms[column, MEAN]
            here, there = values[i : i + windows.length], values[j : j + windows.length]
            mean, other_mean, total = means[i], means[j], 0.0
            for t in range(len(here)):
                total += (here[t] - mean) * (there[t] - other_mean)
            scratch[column, lanes + j - start] = total
        j = j + 1 if every else windows.next_fresh[j + 1]


@routine(reorder=True)
def _compare(
    windows: Windows, i: int, start: int, stop: int, scratch: Floats, lanes: int, later: Ints
) -> int:
    """The least key of window i among `start` to `stop`. Covariances move on by one window."""
    count, last = stop - start, len(windows.values) - 1
    rest, partial = windows.energy[start:stop], scratch[last + 1]
    if last or windows.has_levels:
        for k in range(count):
            partial[k] = rest[k]
        rest = partial
    for column in range(last + 1):
        terms, covariances = windows.terms[column], scratch[column, lanes:]
        scales, levels = terms[SCALE, start:], terms[LEVEL, start:]
        half_steps, swings = terms[HALF_STEP, start:], terms[SWING, start:]
        scale, level = -2 * terms[SCALE, i], terms[LEVEL, i]
        half_step, swing = terms[HALF_STEP, i], terms[SWING, i]
        if windows.has_levels:
            for k in range(count):
                partial[k] += (levels[k] - level) ** 2
        if column < last:
            for k in range(count):
                partial[k] += scale * scales[k] * covariances[k]
                covariances[k] += half_step * swings[k] + swing * half_steps[k]
    # One loop does the last column and picks the nearest, so that one column takes one pass.
    nearest, kept, energy = np.int64(2**63 - 1), ~windows.match_mask, windows.energy[i]
    is_mutual = len(later) > 0
    for k in range(count):
        covariance = covariances[k]
        square = energy + rest[k] + scale * scales[k] * covariance
        covariances[k] = covariance + half_step * swings[k] + swing * half_steps[k]
        bits = np.float64(abs(square)).view(np.int64) & kept
        nearest = min(nearest, bits | (start + k))
        if is_mutual:
            later[k] = min(later[k], bits | i)
    return nearest  # type: ignore[return-value]
