"""Kernels that find each value's bin or rank in a column and add up what stands there."""

import numpy as np

from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel, routine

_BATCH = 64
# A value on an edge stays in the upper bin when a change of units rounds it down.
_EDGE_NUDGE = 1e-6


@routine(inline=True)
def _bin_of(value: float, low: float, per_unit: float, bins: int) -> int:
    """Values beyond the range fall in the end bins. Blanks have the bin after the last."""
    place = min(max((value - low) * per_unit + _EDGE_NUDGE, 0.0), bins - 1.0)
    return int(place) if place == place and value == value else bins


@kernel(allocates=False)
def count_bins(numbers: Floats, low: Floats, per_unit: Floats, counts: Ints) -> None:
    for i in range(len(numbers)):
        for j in range(len(low)):
            counts[j, _bin_of(numbers[i, j], low[j], per_unit[j], counts.shape[1] - 1)] += 1


@kernel(allocates=False)
def add_bins(numbers: Floats, low: Floats, per_unit: Floats, table: Floats, sums: Floats) -> None:
    """Add each value's entry to `sums`, which has one line in all or one for each column."""
    for j in range(len(low)):
        into, entries, start, scale = sums[min(j, len(sums) - 1)], table[j], low[j], per_unit[j]
        for i in range(len(numbers)):
            into[i] += entries[np.uint64(_bin_of(numbers[i, j], start, scale, len(entries) - 1))]


@kernel
def add_tails(
    numbers: Floats,
    starts: Ints,
    levels: Floats,
    ranks: Ints,
    surprise: Floats,
    weights: Floats,
    rows: int,
    sums: Floats,
) -> None:
    """As `add_bins`, with the `surprise` of the count of fitted values in the nearer tail.

    From `starts[j]`, `levels` has -inf and then column j's distinct values, and `ranks` has how
    many values are at most each. A batch of searches runs in step, so their loads overlap.
    """
    values, places = np.empty(_BATCH), np.empty(_BATCH, np.uint64)
    for j in range(len(starts) - 1):
        into, present = sums[min(j, len(sums) - 1)], ranks[starts[j + 1] - 1]
        for first in range(0, len(numbers), _BATCH):
            count, remaining = min(_BATCH, len(numbers) - first), starts[j + 1] - starts[j]
            for i in range(count):
                values[i], places[i] = numbers[first + i, j], starts[j]
            while remaining > 1:
                half = np.uint64(remaining >> 1)
                remaining -= remaining >> 1
                for i in range(count):
                    places[i] += half * np.uint64(levels[places[i] + half] <= values[i])
            for i in range(count):
                place = np.int64(places[i])
                below = ranks[place - (levels[place] == values[i])]
                tail = max(min(ranks[place], present - below), 1)
                tail = tail if values[i] == values[i] else rows - present
                into[first + i] += weights[j] * surprise[tail]
