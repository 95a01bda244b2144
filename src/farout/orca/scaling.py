"""DPrep's scaling of numbers, learnt from batches of rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from farout.runtime.arrays import Floats

ScaleKind = Literal["range", "standard", "none"]


@dataclass(frozen=True, eq=False)
class Scaling:
    center: Floats
    spread: Floats

    def stored(self, numbers: Floats, marker: float) -> Floats:
        """The numbers as the binary file holds them: scaled float32, with the marker for NaN."""
        values, mark = (
            ((numbers - self.center) / self.spread).astype(np.float32),
            np.float32(marker),
        )
        # A real value that lands on the marker moves one step, or it would be read as missing.
        values[values == mark] = np.nextafter(mark, np.float32(mark == 0))
        values[np.isnan(values)] = mark
        return values


def fit_scaling(batches: Iterable[Floats], columns: int, kind: ScaleKind) -> Scaling:
    """In one pass, skipping NaN. Unless the kind is "none", a constant column becomes 0."""
    if kind == "none":
        return Scaling(np.zeros(columns), np.ones(columns))
    low, high = np.full((2, columns), np.nan)
    moments = _Moments(columns)
    for numbers in batches:
        low, high = np.fmin(low, np.fmin.reduce(numbers)), np.fmax(high, np.fmax.reduce(numbers))
        if kind == "standard":
            moments.add(numbers)
    center, spread = (low, high - low) if kind == "range" else (moments.mean, moments.deviation)
    varies = (high > low) & (spread > 0)
    return Scaling(np.where(varies, center, low), np.where(varies, spread, 1))


class _Moments:
    """Each batch is summed about its own mean and then merged, so offsets cost no precision."""

    def __init__(self, columns: int) -> None:
        self._count, self.mean, self._squares = np.zeros((3, columns))

    def add(self, numbers: Floats) -> None:
        count = np.count_nonzero(numbers == numbers, axis=0)
        mean = np.nansum(numbers, axis=0) / np.maximum(count, 1)
        share, shift = count / np.maximum(self._count + count, 1), mean - self.mean
        self._squares += np.nansum((numbers - mean) ** 2, axis=0) + shift**2 * self._count * share
        self.mean += shift * share
        self._count += count

    @property
    def deviation(self) -> Floats:
        return np.sqrt(self._squares / np.maximum(self._count - 1, 1))
