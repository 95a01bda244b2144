"""The one solver behind the one-class SVM and the support vector data description.

Both minimise w'Kw / 2 + b'w over weights that lie between 0 and their limits and have a fixed sum.
Each round optimises a few hundred rows exactly, then updates every row's slope with one kernel sum,
so no large kernel matrix is ever held.
"""

from collections.abc import Callable
from itertools import count

import numpy as np

from farout.methods.classification.smo import optimise_pairs
from farout.runtime.arrays import Bools, Floats, Ints, frozen

_WORKING_ROWS = 384
_PILOT_ROWS = 256
_PRECISION = 1e-7  # Of the slopes, as a share of their size.
_LEAST_SLOPE = 1e-6  # As a share of the most that a slope could be.


def solve(
    gram: Callable[[Ints], Floats],
    sums: Callable[[Ints, Floats], Floats],
    linear: Floats,
    limits: Floats,
    total: float,
) -> tuple[Floats, float]:
    """The weights, and how far the slopes are from agreeing, as a share of their size.

    `gram(rows)` is the kernel among some rows. `sums(rows, weights)` is their weighted kernel sum
    at every row.
    """
    if len(limits) <= _WORKING_ROWS:
        return _solve_whole(gram(np.arange(len(limits))), linear, limits, total), 0.0
    pilot = np.arange(0, len(limits), len(limits) // _PILOT_ROWS)
    guess = sums(pilot, limits[pilot] * total / limits[pilot].sum()) + linear
    weights = _fill_lowest(guess, limits, total)
    support = np.flatnonzero(weights)
    slopes = sums(support, weights[support]) + linear
    floor = _LEAST_SLOPE * float(np.abs(weights @ slopes)) / total
    patience = 100 + 10 * len(limits) // _WORKING_ROWS
    for turn in count():
        can_take, can_give = weights < limits, weights > 0
        size = max(float(weights @ np.abs(slopes)) / total, floor, 1e-300)
        gap = slopes[can_give].max() - slopes[can_take].min(initial=np.inf)
        # An ill-conditioned problem is held to less and less, so that it ends.
        if gap <= size * _PRECISION * 1.1 ** max(turn - patience, 0):
            break
        rows = _working_rows(slopes, can_take, can_give)
        moved = weights[rows]
        tolerance = max(gap / 20, size * _PRECISION / 2)
        optimise_pairs(frozen(gram(rows)), frozen(limits[rows]), moved, slopes[rows], tolerance)
        changes = moved - weights[rows]
        if not changes.any():
            break
        weights[rows] = moved
        slopes += sums(rows[changes != 0], changes[changes != 0])
    return weights, max(float(gap), 0) / size


def _solve_whole(gram: Floats, linear: Floats, limits: Floats, total: float) -> Floats:
    weights = _fill_lowest(gram @ limits * (total / limits.sum()) + linear, limits, total)
    slopes = gram @ weights + linear
    optimise_pairs(frozen(gram), frozen(limits), weights, slopes, 1e-12 * np.abs(slopes).max())
    return weights


def _fill_lowest(slopes: Floats, limits: Floats, total: float) -> Floats:
    """A start in which the outermost rows hold all the weight."""
    order, weights = np.argsort(slopes, kind="stable"), np.empty(len(limits))
    before = np.cumsum(limits[order]) - limits[order]
    weights[order] = np.clip(total - before, 0, limits[order])
    return weights


def _working_rows(slopes: Floats, can_take: Bools, can_give: Bools) -> Ints:
    """The rows that most want weight, those that least do, and those on the boundary."""

    def lowest(keys: Floats, among: Bools, most: int) -> Ints:
        rows = np.flatnonzero(among)
        return rows if len(rows) <= most else rows[np.argpartition(keys[rows], most)[:most]]

    is_free = can_take & can_give
    middle = slopes[is_free].mean() if is_free.any() else 0.0
    free = lowest(-np.abs(slopes - middle), is_free, _WORKING_ROWS * 3 // 4)
    each = (_WORKING_ROWS - len(free)) // 2
    takers, givers = lowest(slopes, can_take, each), lowest(-slopes, can_give, each)
    return np.unique(np.concatenate([free, takers, givers]))
