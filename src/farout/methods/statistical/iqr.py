"""Tukey's fences."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from farout.methods.parameters import parameter
from farout.methods.statistical.columns import NORMAL_IQR, each_sorted, sparse_spread
from farout.methods.statistical.fences import Fenced
from farout.methods.statistical.marginals import spread_or_sliver
from farout.runtime.arrays import Floats
from farout.table.matrix import Matrix


@dataclass(kw_only=True, eq=False)
class IQR(Fenced):
    """One value outside the whiskers of its column's box plot.

    The score is the largest distance of the row's numbers outside the quartiles, or from the
    median, in interquartile ranges. It is negative for a row that is inside every box.
    """

    citation = "Tukey, Exploratory Data Analysis, 1977"

    factor: float = parameter(1.5, "How many interquartile ranges out the fences stand.", above=0)
    center: Literal["quartiles", "median"] = parameter("quartiles", "What to measure from.")

    def fit(self, data: Matrix) -> None:
        self._begin(data, "iqr")
        lower, median, upper, spread = np.array(each_sorted(data, _box)).T
        from_median = self.center == "median"
        self.low, self.high = (median, median) if from_median else (lower, upper)
        self.unit = spread_or_sliver(spread, median) / np.sqrt(data.weights[: len(median)])
        self.fence, self.least = self.factor, 0.0 if from_median else -0.5


def _box(ascending: Floats) -> tuple[float, ...]:
    if not len(ascending):
        return 0, 0, 0, 0
    lower, median, upper = np.quantile(ascending, [0.25, 0.5, 0.75])
    spread = upper - lower or NORMAL_IQR * sparse_spread(np.abs(ascending - median))
    return lower, median, upper, spread
