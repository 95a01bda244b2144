"""Rows as vectors, for methods that take means or dot products of mixed columns.

A number is scaled and weighted. A blank sits at its column's mean, and is marked in a further
coordinate. A category is a vector with one entry set, kept as its code: two that differ are as far
apart as they are in every other method.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from farout.runtime.arrays import Floats, Ints, frozen
from farout.runtime.blocks import run_blocks
from farout.table.matrix import Matrix

_FARTHEST = 1e100  # Squares of coordinates stay finite.
_BLOCK_VALUES = 1 << 16


class Vectors(NamedTuple):
    """Stored by coordinate, so that a loop over rows vectorises."""

    numbers: Floats  # Coordinate, row.
    slots: Ints  # Category, row: a position among the values of all the categories.
    sizes: Floats  # For each category, the square of the entry that is set.
    strays: Floats  # For each row, the squared length of blanks in columns fitted without any.

    def take(self, rows: Ints | slice) -> "Vectors":
        numbers, slots = frozen(self.numbers[:, rows]), frozen(self.slots[:, rows])
        return Vectors(numbers, slots, self.sizes, frozen(self.strays[rows]))


@dataclass(frozen=True, eq=False)
class Embedding:
    origin: Floats
    factor: Floats
    stand_ins: Floats
    marked: Ints  # The numbers that had blanks.
    first_slots: Ints  # For each category, and one more for the end. Its first is for unseen ones.

    @classmethod
    def of(cls, data: Matrix, origin: Floats | None = None) -> "Embedding":
        summary = data.summary
        counts = [len(feature.labels or ()) for feature in data.features[data.number_count :]]
        counts = np.maximum(np.array(counts, np.int64), data.codes.max(axis=0, initial=0) + 1)
        return cls(
            summary.mean if origin is None else origin,
            np.sqrt(data.weights[: data.number_count]) / data.spread,
            summary.mean,
            np.flatnonzero(summary.blanks),
            np.concatenate([[0], np.cumsum(counts + 1)]),
        )

    @property
    def width(self) -> int:
        return len(self.factor) + len(self.marked)

    @property
    def slot_count(self) -> int:
        return int(self.first_slots[-1])

    def vectors(self, data: Matrix) -> Vectors:
        count, weights = data.number_count, data.weights
        numbers, strays = np.zeros((self.width, len(data))), np.zeros(len(data))
        stray_weights = weights[:count].copy()
        stray_weights[self.marked] = 0

        def embed(start: int, stop: int) -> None:
            values = numbers[:count, start:stop]
            values[:] = data.numbers[start:stop].T
            if (blank := np.isnan(values)).any():
                np.copyto(values, self.stand_ins[:, None], where=blank)
                marks = blank[self.marked] * np.sqrt(weights[self.marked, None])
                numbers[count:, start:stop], strays[start:stop] = marks, stray_weights @ blank
            with np.errstate(over="ignore"):
                values -= self.origin[:, None]
                values *= self.factor[:, None]
            np.clip(values, -_FARTHEST, _FARTHEST, out=values)

        run_blocks(embed, len(data), 64 + _BLOCK_VALUES // (count + 1))
        known = data.codes < np.diff(self.first_slots) - 1
        slots = (np.where(known, np.maximum(data.codes + 1, 0), 0) + self.first_slots[:-1]).T
        sizes = frozen(weights[count:] / 2)
        return Vectors(frozen(numbers), frozen(slots, np.int32), sizes, frozen(strays))

    def by_feature(self, data: Matrix, of_numbers: Floats, of_categories: Floats) -> Floats:
        """Terms of each coordinate and category (by rows) as rows by features."""
        count = data.number_count
        terms = np.concatenate([of_numbers[:count], of_categories]).T
        terms[:, self.marked] += of_numbers[count:].T
        stray = np.isnan(data.numbers)
        stray[:, self.marked] = False
        terms[:, :count] += stray * data.weights[:count]
        return terms

    def check(self, like: Matrix) -> None:
        count = like.number_count
        if not (
            self.origin.shape == self.factor.shape == self.stand_ins.shape == (count,)
            and self.first_slots.shape == (like.codes.shape[1] + 1,)
            and self.first_slots[0] == 0
            and np.all(np.diff(self.first_slots) > 0)
            and self.marked.ndim == 1
            and np.all(np.diff(self.marked) > 0)
            and np.all((self.marked >= 0) & (self.marked < count))
        ):
            raise ValueError("the embedding is for other columns")
