"""One scale for every kind of surprise: minus the log of the chance of one as large.

Counting alone cannot tell a row just beyond the others from one a thousand times further out, and
a fitted tail alone trusts a shape that the data may not have. So a surprise is the smaller of the
two, plus a slowly growing premium where the fitted tail finds the value far rarer than it is.
"""

import math
from dataclasses import dataclass

import numpy as np

from farout.methods.contextual.kernels import KNOTS, interpolate
from farout.runtime.arrays import Floats, frozen

FARTHEST = 1e100

_TAIL_SHARE = 0.04  # The fitted tail starts here, so fewer outliers than this cannot bend it.
_PREMIUM = 3.0
_FULL_PREMIUM_AT = 7.0  # An oddity that over one row in a thousand shares earns less of it.
_GROSS = 25.0  # An error this far beyond its count earns the premium however many rows share it.
_BODY = [0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 1]
_TAIL = [1.15, 1.3, 1.5, 1.75, 2, 2.4, 3, 4, 5, 6.5, 8, 11, 16, 25, 40, 80, 200, 1e3, 1e4, 1e5]
_MULTIPLES = np.array([0, *_BODY, *_TAIL, 1e7, 1e12, 1e30, FARTHEST])
_COUNTED_FROM = np.where(_MULTIPLES > 1, np.roll(_MULTIPLES, 1), _MULTIPLES)


@dataclass(frozen=True, eq=False)
class Tails:
    """The surprise of a standardised residual, with each side calibrated by itself."""

    knots: Floats
    levels: Floats
    slopes: Floats
    low: float  # Usual residuals run from here to `high`.
    high: float

    @classmethod
    def of(cls, residuals: Floats) -> "Tails":
        ordered, rows = np.sort(residuals), len(residuals)
        share = _tail_share(rows)
        outer, inner = (int(rows * part / 2) for part in (share, min(5 * share, 1)))
        ends = np.array([[-ordered[outer]], [ordered[-1 - outer]]])
        shoulders = np.array([[-ordered[inner]], [ordered[-1 - inner]]])
        # An end far beyond its shoulder lies in a batch of errors, not in the tail.
        ends = np.where(ends > 6 * np.maximum(shoulders, 1), 2 * shoulders, ends)
        anchors, widths = np.maximum(ends, 1), ends - shoulders
        rates = math.log(min(5, 1 / share)) * anchors / np.maximum(widths, 0.2 * anchors)
        # Counts lag one knot, so that a value that many rows share is not rounded up to rare.
        below = np.searchsorted(ordered, -anchors[0] * _COUNTED_FROM * (1 - 1e-6), "right")
        above = rows - np.searchsorted(ordered, anchors[1] * _COUNTED_FROM * (1 - 1e-6))
        counted = np.maximum(-np.log((2 * np.array([below, above]) + 1) / (rows + 1)), 0)
        start = -math.log(share)
        fitted = np.where(_MULTIPLES > 1, start + rates * (_MULTIPLES - 1), start * _MULTIPLES)
        sides = _blend(counted, fitted, rows)
        sides += 1e-3 * np.log1p(_MULTIPLES)  # Further out is always a little stranger.
        knots = np.concatenate([-anchors[0] * _MULTIPLES[::-1], anchors[1] * _MULTIPLES])
        levels = np.concatenate([sides[0, ::-1], sides[1]])
        slopes = np.zeros(KNOTS)
        slopes[:-1] = (levels[1:] - levels[:-1]) / np.maximum(knots[1:] - knots[:-1], 1e-9)
        return cls(knots, levels, slopes, -float(ends[0, 0]), float(ends[1, 0]))

    def surprise(self, residuals: Floats) -> Floats:
        """NaN stays NaN."""
        values = np.clip(residuals, -FARTHEST, FARTHEST)
        interpolate(values, frozen(self.knots), frozen(self.levels), frozen(self.slopes))
        return values

    def is_sound(self) -> bool:
        return all(part.shape == (KNOTS,) for part in (self.knots, self.levels, self.slopes))


def calibrate_odds(log_odds: Floats, seen: Floats) -> Floats:
    """The surprise of log odds against the likeliest category, given those `seen` in fitting."""
    ordered, rows = np.sort(seen), len(seen)
    share = _tail_share(rows)
    start, anchor = -math.log(share), ordered[-1 - int(rows * share)]
    as_large = rows - np.searchsorted(ordered, log_odds - 1e-9)
    counted = -np.log((as_large + 0.5) / (rows + 0.5))
    fitted = start + np.maximum(log_odds - anchor, 0)
    return _blend(counted, np.minimum(fitted, 2 * log_odds), rows)


def _tail_share(rows: int) -> float:
    return min(max(_TAIL_SHARE, 6 / rows), 0.5)


def _blend(counted: Floats, fitted: Floats, rows: int) -> Floats:
    start = -math.log(_tail_share(rows))
    span = max(min(_FULL_PREMIUM_AT, math.log(rows / 3)) - start, 0.1)
    excess = np.maximum(fitted - counted, 0)
    earned = np.maximum((counted - start) / span, excess / _GROSS - 0.5)
    earned = np.minimum(np.maximum(earned, 0), 1)
    return np.minimum(counted, fitted) + earned * _PREMIUM * np.log1p(excess / _PREMIUM)
