"""Where scores turn into labels. A row is an outlier if it scores above the cut."""

from typing import Any

import numpy as np

from farout.runtime.arrays import Floats

_ROUNDING = 1e-9  # Scores this close, relative to their size, count as tied.

_ORIGIN = 0.1  # The quantile that scores are measured from.
_BODY, _MOST_BODIES = 0.9, 75  # In a small table, the cut is within so many times this quantile.
_FENCE_ALARMS = 2e-4  # The share of clean rows that may pass a fence,
_SMALL_TABLE_ALARMS = 0.05  # or this many rows, if that is more.
_MOST_PAST_FENCE = 0.02  # A fence drawn from further down would miss a tail that thickens.
_GAP_ALARMS = 0.08  # The chance of a false gap below the top score. It falls with rank squared.
_MOST_PAST_GAP = 0.15
_LEAST_GAP = np.log(1.75)
_LEAST_WINDOW = 30
_PRIOR_WEIGHT, _PRIOR_SLOPE = 4, 1 / 3  # These steady the slope where scores are few.


def calibrated_cut(scores: Floats) -> float:
    """A cut beyond the tail that the lower scores predict, so it may flag nothing.

    The tail is taken to follow a power law, which is as heavy as the scores of clean, skewed data
    get. Outliers would make it look heavier, so the highest 1, 2, 3 ... scores are set aside in
    turn, and the law is fitted to those next below. Each fit gives a fence that a clean row
    passes once in 5,000 times, and tells whether the gap up to the scores set aside is too wide
    to be chance. The cut is the lowest such fence or gap.

    Tied scores count once, since repeats say nothing about the shape of a tail.
    """
    rising = np.sort(scores)
    levels = rising[np.append(rising[1:] > _just_above(rising[:-1]), True)]
    if len(levels) < 3:
        return _cut_of_two_levels(scores, levels[0], levels[-1])
    origin = int(_ORIGIN * (len(levels) - 1))
    height = _lowest_break(np.log(levels[:origin:-1] - levels[origin]))
    # Few scores give a slope so unsure that the fence could pass even a thousandfold outlier.
    body = levels[max(int(_BODY * (len(levels) - 1)), origin + 1)] - levels[origin]
    cut = levels[origin] + min(np.exp(min(height, 700)), max(_MOST_BODIES, len(levels) / 4) * body)
    return float(max(cut, _just_above(rising[3 * (len(rising) - 1) // 4])))


def contamination_cut(scores: Floats, share: float) -> float:
    """The cut that flags a share of the rows, and with them any that tie with the last one.

    Rows that tie with the lowest score are never flagged: nothing sets them apart.
    """
    count = max(round(share * len(scores)), 1)
    last, lowest = np.partition(scores, -count)[-count], scores.min()
    below = scores.max(where=_just_above(scores) < last, initial=lowest)
    above = scores.min(where=scores > _just_above(below), initial=np.inf)
    # Halfway, so that rounding cannot change the label of a row that is scored again.
    return float((below + above) / 2 if above < np.inf else _just_above(below))


def _lowest_break(falling: Floats) -> float:
    """The lowest fence or gap among falling logarithms.

    Under a power law, the drop below the i-th of them, times i, is exponential with one mean for
    every i. The average of m such terms is Hill's estimate of that slope, and one more term
    exceeds t times their sum with the chance (1 + t)^-m.
    """
    count, drops = len(falling), -np.diff(falling)
    sums = np.append(0, np.cumsum(drops * np.arange(1, count)))
    aside = np.arange(1, max(int(_MOST_PAST_GAP * count), 1) + 1)
    ends = np.minimum(np.maximum(3 * aside, aside + _LEAST_WINDOW), count // 2)
    totals = sums[ends] - sums[aside] + _PRIOR_WEIGHT * _PRIOR_SLOPE

    def rise(chance: Floats) -> Floats:
        return totals * (chance ** (-1 / (ends - aside + _PRIOR_WEIGHT)) - 1)

    alarms = max(_FENCE_ALARMS * count, _SMALL_TABLE_ALARMS)
    has_fence = (aside + 1 > 4 * alarms) & (aside <= 1 + _MOST_PAST_FENCE * count)
    fence = np.where(has_fence, rise(alarms / (aside + 1)), np.inf)
    gap = np.maximum(rise(_GAP_ALARMS / aside**2) / aside, _LEAST_GAP)
    gap[drops[aside - 1] <= gap] = np.inf
    return float(np.min(falling[aside] + np.minimum(fence, gap)))


def _cut_of_two_levels(scores: Floats, low: float, high: float) -> float:
    """With no tail to measure, the higher score is an outlier only if hardly any row has it."""
    higher = np.count_nonzero(scores > _just_above(low))
    if len(scores) >= 10 and 0 < higher <= max(len(scores) / 1000, 1):
        return float((low + high) / 2)
    return float(_just_above(high + (high - low)))


def _just_above(scores: Any) -> Any:
    return scores + _ROUNDING * np.abs(scores)
