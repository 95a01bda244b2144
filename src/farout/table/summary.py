"""Each column's range, mean, deviation and blanks, in one pass over the rows."""

from dataclasses import dataclass

import numpy as np

from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_blocks
from farout.runtime.kernel import kernel

_SAMPLE_ROWS = 63
_BLOCK_VALUES = 1 << 19
_FOLDED_WIDTH = 256
_LOW, _HIGH, _BLANKS, _SUM, _SQUARES = range(5)


@dataclass(frozen=True)
class Summary:
    """One value for each column, blanks skipped. A column of blanks has zeros."""

    low: Floats
    high: Floats
    mean: Floats
    deviation: Floats
    blanks: Ints
    typical: Floats  # A sample's median: an origin that no extreme value can move.


def summarise(numbers: Floats) -> Summary:
    """Summarise a contiguous array of rows. Sums are taken about `typical`, so offsets cancel."""
    rows, columns = numbers.shape
    typical = _sample_median(numbers)
    # Several narrow rows are read as one wide one, which fills the vector registers.
    fold = max(_FOLDED_WIDTH // max(columns, 1), 1)
    origin = np.tile(typical, fold)

    def summarise_block(start: int, stop: int) -> Floats:
        totals = np.zeros((5, len(origin)))
        totals[_LOW], totals[_HIGH] = np.inf, -np.inf
        _accumulate(numbers[start:stop].reshape(-1), origin, totals)
        return totals.reshape(5, fold, columns)

    parts = run_blocks(summarise_block, rows, _BLOCK_VALUES // columns) if columns else []
    totals = np.concatenate(parts, axis=1) if parts else np.zeros((5, 1, columns))
    with np.errstate(over="ignore", invalid="ignore"):
        blanks, sums, squares = totals[_BLANKS:].sum(axis=1)
        present = np.maximum(rows - blanks, 1)
        shift = sums / present
        deviation = np.sqrt(np.maximum(squares / present - shift * shift, 0))
    low = np.where(blanks < rows, totals[_LOW].min(axis=0), 0)
    high = np.where(blanks < rows, totals[_HIGH].max(axis=0), 0)
    return Summary(low, high, typical + shift, deviation, blanks.astype(np.int64), typical)


def _sample_median(numbers: Floats) -> Floats:
    rows, columns = numbers.shape
    if not rows:
        return np.zeros(columns)
    sample = np.sort(numbers[:: max(rows // _SAMPLE_ROWS, 1)], axis=0)  # Blanks sort last.
    present = np.count_nonzero(sample == sample, axis=0)
    median = sample[present // 2, np.arange(columns)].astype(np.float64)
    for column in np.flatnonzero(present == 0):
        values = numbers[:, column]
        values = values[values == values]
        median[column] = (
            np.partition(values, len(values) // 2)[len(values) // 2] if len(values) else 0
        )
    return median


@kernel(allocates=False)
def _accumulate(values: Floats, origin: Floats, totals: Floats) -> None:
    low, high, blanks = totals[_LOW], totals[_HIGH], totals[_BLANKS]
    sums, squares = totals[_SUM], totals[_SQUARES]
    for start in range(0, len(values), len(origin)):
        row = values[start : start + len(origin)]
        for j in range(len(row)):
            value = np.float64(row[j])
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]
        for j in range(len(row)):
            offset = row[j] - origin[j]
            blank = offset != offset
            offset = 0.0 if blank else offset
            blanks[j] += blank
            sums[j] += offset
            squares[j] += offset * offset
