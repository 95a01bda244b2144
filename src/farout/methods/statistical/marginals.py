"""What each column held in fitting, taken alone: its range, its blanks and its categories."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from farout.methods.evidence import Share
from farout.methods.requirements import require, require_shapes
from farout.runtime.arrays import Floats, Ints
from farout.table.matrix import Matrix

_CONSTANT_SPREAD = 1e-12
_FARTHEST = 1e250


@dataclass(eq=False)
class Marginals:
    rows: int
    low: Floats
    high: Floats
    blanks: Ints
    counts: list[Ints]  # For each category feature, rows by code + 1. Both ends are for the unseen.

    @classmethod
    def of(cls, data: Matrix) -> "Marginals":
        counts = [np.append(np.bincount(codes + 1), 0) for codes in data.codes.T]
        return cls(len(data), data.summary.low, data.summary.high, data.summary.blanks, counts)

    @property
    def span(self) -> Floats:
        return spread_or_sliver(self.high - self.low, self.low)

    def beyond(self, data: Matrix) -> Iterator[tuple[int, Floats]]:
        """Each column that leaves its fitted range, and by how many ranges each row does."""
        summary, span = data.summary, self.span
        for j in np.flatnonzero((summary.low < self.low) | (summary.high > self.high)):
            values = data.numbers[:, j].astype(np.float64)
            with np.errstate(over="ignore"):
                gaps = np.maximum(self.low[j] - values, values - self.high[j]) / span[j]
            yield int(j), np.minimum(np.fmax(gaps, 0), _FARTHEST)

    def share(self, data: Matrix, row: int, position: int) -> Share | None:
        """How common a row's category or blank was in fitting. None for a number."""
        if (category := position - data.number_count) >= 0:
            count = by_code(self.counts[category], data.codes[row, category])
            return Share(float(count / self.rows))
        if np.isnan(data.numbers[row, position]):
            return Share(float(self.blanks[position] / self.rows))
        return None

    def check(self, like: Matrix) -> None:
        require_shapes((like.number_count,), self.low, self.high, self.blanks)
        require(self.rows > 0 and len(self.counts) == like.codes.shape[1])
        require(all(counts.ndim == 1 and len(counts) > 0 for counts in self.counts))


def by_code(table: np.ndarray, codes: Ints) -> np.ndarray:
    """Look codes up in a table that is laid out like one of `Marginals.counts`."""
    return table.take(codes + 1, mode="clip")


def rows_at_most(counts: Ints, limits: Ints) -> Ints:
    """For each limit, how many rows are in the categories that have no more rows than that."""
    ascending = np.sort(counts)
    return np.append(0, ascending.cumsum())[np.searchsorted(ascending, limits, side="right")]


def spread_or_sliver(spread: Floats, center: Floats) -> Floats:
    """A constant column gets a sliver of a spread, so that any change in it is strange."""
    return np.where(spread > 0, spread, _CONSTANT_SPREAD * np.where(center, np.abs(center), 1.0))
