"""Recognise fitted rows when they come again, without keeping them."""

from dataclasses import dataclass

import numpy as np

from farout.runtime.arrays import Ints
from farout.table.matrix import Matrix

UNKNOWN = -1


def row_keys(data: Matrix) -> Ints:
    """A 64-bit hash of each row's values."""
    keys = np.zeros(len(data), np.uint64)
    for column in (*data.numbers.T, *data.codes.T):
        values = column.astype(np.float64) + 0.0  # Adding turns -0.0 into 0.0.
        keys += np.where(np.isnan(values), np.inf, values).view(np.uint64)
        for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
            keys ^= keys >> np.uint64(32)
            keys *= np.uint64(multiplier)
    return keys.view(np.int64)


@dataclass(frozen=True, eq=False)
class RowMemory:
    """A whole number for each distinct row. Among copies, the first row's counts."""

    keys: Ints
    values: Ints

    @classmethod
    def of(cls, keys: Ints, values: Ints) -> "RowMemory":
        distinct, first = np.unique(keys, return_index=True)
        return cls(distinct, values[first].astype(np.int32))

    def recall(self, data: Matrix) -> Ints:
        """Each row's number, or UNKNOWN."""
        keys = row_keys(data)
        at = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.values[at], UNKNOWN)

    def check(self, limit: int) -> None:
        values = self.values
        if not (
            self.keys.shape == values.shape and UNKNOWN <= values.min() <= values.max() < limit
        ):
            raise ValueError("the remembered rows do not match")
