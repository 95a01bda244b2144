"""The z-score, plain or robust."""

from dataclasses import dataclass

import numpy as np

from farout.methods.parameters import parameter
from farout.methods.statistical.columns import each_sorted, median_and_spread
from farout.methods.statistical.fences import Fenced
from farout.methods.statistical.marginals import spread_or_sliver
from farout.table.matrix import Matrix

_SIGMAS = 3.0


@dataclass(kw_only=True, eq=False)
class ZScore(Fenced):
    """One value far from its column's mean, in columns that are roughly normal.

    The score is the largest absolute z among the row's numbers. The robust form uses the median
    and the median absolute deviation, or another robust spread where that is 0.
    """

    citation = "Iglewicz and Hoaglin, How to Detect and Handle Outliers, 1993"

    threshold: float | None = parameter(_SIGMAS, "Label the rows with a z above this as outliers.")
    robust: bool = parameter(False, "Use the median and MAD, which outliers cannot inflate.")

    def fit(self, data: Matrix) -> None:
        self._begin(data, "zscore")
        center, spread = data.summary.mean, data.summary.deviation
        if self.robust:
            center, spread = np.array(each_sorted(data, median_and_spread)).T
        self.low = self.high = center
        self.unit = spread_or_sliver(spread, center) / np.sqrt(data.weights[: len(center)])
        self.fence, self.least = _SIGMAS if self.threshold is None else self.threshold, 0.0
