"""The encoded matrix: all that a method sees of a table."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from farout.runtime.arrays import Floats, Ints, frozen
from farout.table.features import Feature
from farout.table.model import Table
from farout.table.summary import Summary, summarise


@dataclass(eq=False)
class Matrix:
    """Rows as numbers and category codes.

    `numbers` keeps the user's units and precision (float32 or float64, NaN for a blank), so that
    an array is never copied and differences are exact; `center` and `spread` say how to scale it.
    `features` lists the columns of `numbers` and then those of `codes`. Columns that were
    constant in fitting are here too, because a new row may differ in them.

    A `foreign` matrix is known to share no row with the fitted one. Otherwise a row equal to a
    fitted row is taken to be that row, and is not its own neighbour.
    """

    numbers: Floats
    codes: Ints
    features: tuple[Feature, ...]
    center: Floats
    spread: Floats
    foreign: bool = False
    table: Table | None = field(default=None, repr=False, metadata={"saved": False})

    def __post_init__(self) -> None:
        single = self.numbers.dtype == np.float32
        self.numbers = frozen(self.numbers, np.float32 if single else np.float64)
        self.codes = frozen(self.codes, np.int32)

    @classmethod
    def from_arrays(cls, numbers: Floats, codes: Ints | None = None) -> "Matrix":
        """An unscaled, unweighted matrix for values that a method has derived."""
        codes = np.empty((len(numbers), 0), np.int32) if codes is None else codes
        width = numbers.shape[1]
        features = [Feature(f"x{j}") for j in range(width)]
        features += [Feature(f"x{width + j}", labels=()) for j in range(codes.shape[1])]
        return cls(numbers, codes, tuple(features), np.zeros(width), np.ones(width))

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def number_count(self) -> int:
        return int(self.numbers.shape[1])

    @cached_property
    def weights(self) -> Floats:
        return np.array([feature.weight for feature in self.features], np.float64)

    @cached_property
    def summary(self) -> Summary:
        """Statistics of `numbers`, unscaled."""
        return summarise(self.numbers)

    def scaled(self, rows: Ints | slice = slice(None)) -> Floats:
        """A float64 copy of the numbers, centred and scaled but not weighted."""
        values = self.numbers[rows] - self.center
        values /= self.spread
        return values

    def take(self, rows: Ints | slice) -> "Matrix":
        """Some of the rows, without the table behind them."""
        return replace(self, numbers=self.numbers[rows], codes=self.codes[rows], table=None)

    def select(self, positions: Iterable[int]) -> "Matrix":
        """Some of the features, in their present order."""
        chosen = np.array(sorted(positions), np.intp)
        numbers = chosen[chosen < self.number_count]
        return replace(
            self,
            numbers=self.numbers[:, numbers],
            codes=self.codes[:, chosen[len(numbers) :] - self.number_count],
            features=tuple(self.features[position] for position in chosen),
            center=self.center[numbers],
            spread=self.spread[numbers],
        )
