"""The compiled parts of the one-class solver, which work on a small set of rows."""

import numpy as np

from farout.neighbors.exact import Formula, Points, exact_total
from farout.runtime.arrays import Floats
from farout.runtime.kernel import kernel

_LEAST_CURVATURE = 1e-300
_MOST_STEPS_FOR_A_ROW = 200


@kernel(allocates=False)
def fill_exponents(formula: Formula, points: Points, gamma: float, exponents: Floats) -> None:
    """-gamma times the squared distance of every pair."""
    for i in range(len(exponents)):
        for j in range(i + 1):
            exponent = max(-gamma * exact_total(formula, points, i, points, j), -700.0)
            exponents[i, j] = exponents[j, i] = exponent


@kernel(allocates=False)
def optimise_pairs(
    gram: Floats, limits: Floats, weights: Floats, slopes: Floats, tolerance: float
) -> None:
    """Move weight between two rows at a time, until no pair's slopes differ by the tolerance.

    The row with the least slope takes weight from the row that gains the most by it, to second
    order (Fan, Chen and Lin, 2005).
    """
    rows = len(weights)
    for _ in range(_MOST_STEPS_FOR_A_ROW * rows):
        taker, least = 0, np.inf
        for i in range(rows):
            slope = slopes[i] if weights[i] < limits[i] else np.inf
            if slope < least:
                taker, least = i, slope
        giver, best, bend, widest = 0, -1.0, 1.0, 0.0
        for i in range(rows):
            gap = max(slopes[i] - least, 0.0) if weights[i] > 0 else 0.0
            curvature = max(gram[taker, taker] + gram[i, i] - 2 * gram[taker, i], _LEAST_CURVATURE)
            widest = max(widest, gap)
            if gap * gap > best * curvature:
                giver, best, bend = i, gap * gap / curvature, curvature
        if widest <= tolerance:
            return
        room = limits[taker] - weights[taker]
        step = min((slopes[giver] - least) / bend, room, weights[giver])
        weights[taker] = limits[taker] if step == room else weights[taker] + step
        weights[giver] -= step
        for i in range(rows):
            slopes[i] += step * (gram[taker, i] - gram[giver, i])
