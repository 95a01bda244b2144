"""Cut space into regions of about equal count, so that near rows mostly share a region."""

from typing import NamedTuple

import numpy as np

from farout.neighbors.exact import Formula, Points
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel

_ROWS_COMPARED = 1024
_FAVOUR_FOR_GAPS = 4  # Few neighbours are parted by a cut between categories.


class Cuts(NamedTuple):
    """A binary tree. A child below 0 is the region `~child`; blanks go to the left."""

    columns: Ints
    values: Floats
    children: Ints

    @property
    def regions(self) -> int:
        return len(self.columns) + 1


def learn_cuts(sample: Points, formula: Formula, regions: float, least: int) -> Cuts:
    """Cuts that give every region at least `least` rows of the sample. Equal rows stay together."""
    table = np.hstack([sample.numbers, sample.codes], dtype=np.float64)
    table[np.isnan(table)] = -np.inf
    columns: list[int] = []
    values: list[float] = []
    children: list[list[int]] = []
    pending, made = [(np.arange(len(table)), [0], 0, regions)], 0
    while pending:
        rows, parent, side, share = pending.pop()
        step = max(len(rows) // max(_ROWS_COMPARED, 8 * least), 1)
        best = _best_cut(table[rows[::step]], formula, least) if share > 1 else None
        if best is None:
            parent[side], made = ~made, made + 1
            continue
        parent[side] = len(columns)
        columns.append(best[0])
        values.append(best[1])
        children.append([0, 0])
        right = table[rows, best[0]] > best[1]
        for side, own in enumerate((rows[~right], rows[right])):
            pending.append((own, children[-1], side, share * len(own) / len(rows)))
    pairs = np.array(children, np.int32).reshape(-1, 2)
    return Cuts(np.array(columns, np.int32), np.array(values, np.float64), pairs)


def regions_of(points: Points, cuts: Cuts) -> Ints:
    regions = np.zeros(len(points.numbers), np.int32)
    if len(cuts.columns):
        _descend(points, cuts, regions)
    return regions


def _best_cut(table: Floats, formula: Formula, least: int) -> tuple[int, float] | None:
    """The cut near the middle of some column that puts its two sides farthest apart."""
    count, width = len(table), len(formula.factor)
    ordered, each = np.sort(table, axis=0), np.arange(table.shape[1])
    middle = ordered[(count - 1) // 2]
    up_to, below = (ordered <= middle).sum(axis=0), (ordered < middle).sum(axis=0)
    left = np.where(np.abs(2 * up_to - count) <= np.abs(2 * below - count), up_to, below)
    left = np.where(up_to == count, below, left)
    right_middle = ordered[np.minimum((left + count) // 2, count - 1), each]
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = (right_middle - ordered[left // 2, each])[:width] * formula.factor
        gaps = gaps**2 if formula.squared else gaps
    apart = _FAVOUR_FOR_GAPS * formula.charge
    apart[:width] = np.where(np.isfinite(gaps), gaps, apart[:width])
    merit = np.where(np.minimum(left, count - left) >= least, apart * left * (count - left), -1)
    column = int(merit.argmax())
    return None if merit[column] < 0 else (column, float(ordered[left[column] - 1, column]))


@kernel(allocates=False)
def _descend(points: Points, cuts: Cuts, regions: Ints) -> None:
    width = points.numbers.shape[1]
    for row in range(len(regions)):
        node = 0
        while node >= 0:
            j = cuts.columns[node]
            value = np.float64(
                points.numbers[row, j] if j < width else points.codes[row, j - width]
            )
            node = cuts.children[node, np.int64(value > cuts.values[node])]
        regions[row] = ~node
