"""Group rows into cells by up to three keys, and search for the grouping that explains most."""

import math
from dataclasses import dataclass

import numpy as np

from farout.methods.contextual.kernels import KNOTS, left_out_likelihood, variance_explained
from farout.methods.contextual.variables import Rows
from farout.runtime.arrays import Floats, Ints

SEARCH_CLASSES = 16

_MOST_KEYS = 3
_MOST_CROSSED_CELLS = 1 << 15


@dataclass(frozen=True)
class Partition:
    splits: tuple[tuple[int, int, int], ...] = ()  # As in `Layout.splits`.

    @property
    def size(self) -> int:
        return math.prod(levels for _, _, levels in self.splits)

    @property
    def keys(self) -> list[int]:
        return [key for key, _, _ in self.splits]

    @property
    def is_fine(self) -> bool:
        """Whether a category has so many levels that a small sample would leave them thin."""
        return any(levels > KNOTS + 1 for _, _, levels in self.splits)

    def cells(self, rows: Rows) -> Ints:
        cells = None
        for key, shift, levels in self.splits:
            level = rows.key(key) >> shift if shift else rows.key(key)
            cells = level if cells is None else cells * levels + level
        return np.zeros(len(rows), np.intp) if cells is None else cells

    def crossed(self, split: Ints) -> "Partition":
        return Partition((*self.splits, (int(split[0]), int(split[1]), int(split[2]))))

    def is_sound(self, key_count: int) -> bool:
        return all(
            0 <= key < key_count and 0 <= shift <= 4 and levels > 0
            for key, shift, levels in self.splits
        )


class Search:
    """The splits that one column may be explained by, on the `used` rows of a small sample."""

    def __init__(self, rows: Rows, used: Ints, splits: Ints, all_rows: int) -> None:
        self.rows, self.used, self.splits, self.all_rows = rows, used, splits, all_rows
        self.keys, self.key_rows = rows.keys, splits[:, 0]
        if len(used) < len(rows):
            wanted, self.key_rows = np.unique(splits[:, 0], return_inverse=True)
            self.keys = rows.keys[wanted].take(used, axis=1)

    def cells(self, partition: Partition) -> Ints:
        return partition.cells(self.rows)[self.used]

    def for_values(self, values: Floats, within: Partition) -> tuple[float, Partition]:
        """The split of `within` that most lowers the log variance beyond chance, and its gain."""
        offered, splits = self._offered(within)
        values = values - values.mean()
        rows, total = len(values), float((values * values).sum())
        if not len(splits) or total <= 0:
            return 0.0, within
        found, scratch = np.zeros((len(splits), 2)), np.zeros((splits[:, 3].max(), 2))
        variance_explained(self.keys, splits, self.cells(within), values, scratch, found)
        cells = found[:, 1]
        freedom = np.maximum(rows - cells, 1)
        left = np.maximum(1 - found[:, 0] / total, 1e-3) * (rows - 1) / freedom
        chance = np.sqrt(2 * cells / (rows * freedom))
        gains = -np.log(left) - 3.5 * chance - (6 / freedom + cells / self.all_rows)
        gains[freedom < 6] = 0
        best = int(gains.argmax())
        return float(gains[best]), within.crossed(offered[best])

    def for_classes(
        self, classes: Ints, prior: Floats, within: Partition
    ) -> tuple[float, Partition]:
        """The split of `within` that raises the left-out log likelihood most, and by how much."""
        offered, splits = self._offered(within)
        if not len(splits):
            return 0.0, within
        found = np.zeros(len(splits))
        counts = np.zeros((splits[:, 3].max(), classes.max() + 2), np.int32)
        left_out_likelihood(self.keys, splits, self.cells(within), classes, prior, counts, found)
        best = int(found.argmax())
        return float(found[best] - np.log(prior).sum()), within.crossed(offered[best])

    def _offered(self, within: Partition) -> tuple[Ints, Ints]:
        """The splits that can be crossed with a partition, plain and as the kernels take them."""
        splits = np.empty((len(self.splits), 4), np.int64)
        splits[:, :3], splits[:, 3] = self.splits, self.splits[:, 2] * within.size
        splits[:, 0] = self.key_rows
        if not within.splits:
            return self.splits, splits
        fits = (splits[:, 3] <= _MOST_CROSSED_CELLS) & (len(within.splits) < _MOST_KEYS)
        for key in within.keys:
            fits &= self.splits[:, 0] != key
        return self.splits[fits], splits[fits]
