"""Mahalanobis distance, classical or robust."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import chdtri

from farout.methods.parameters import parameter
from farout.methods.statistical.columns import each_sorted, median_and_spread, numbers_only
from farout.methods.statistical.elliptical import Elliptical
from farout.methods.statistical.gaussian import FLAT
from farout.methods.statistical.grubbs import critical_values
from farout.methods.statistical.mcd import robust_gaussian
from farout.runtime.arrays import Floats
from farout.table.matrix import Matrix


@dataclass(kw_only=True, eq=False)
class Mahalanobis(Elliptical):
    """Rows that are far from one elliptical cloud, or that break its correlations.

    The score is the distance from the mean in the metric of the covariance. The robust form takes
    both from the half of the rows with the least covariance determinant. A column's contribution
    is how far the squared distance falls without it.
    """

    citation = "Mahalanobis, 1936; Rousseeuw and Van Driessen, Technometrics 1999"

    robust: bool = parameter(False, "Use the minimum covariance determinant.")
    cut: Literal["chi2", "grubbs"] = parameter("chi2", "The test that labels the distances.")
    alpha: float = parameter(0.025, "The significance level of that test.", above=0, below=1)

    def fit(self, data: Matrix) -> None:
        self.remarks = numbers_only(data, "mahalanobis")
        center, spread = data.summary.mean, data.summary.deviation
        if self.robust:
            center, spread = np.array(each_sorted(data, median_and_spread)).T
        self._learn_units(data, center, spread)
        self._refuse_wide(data, "mahalanobis")
        self.gaussians = [
            robust_gaussian(self._rows(data), self.seed) if self.robust else self._fit_whole(data)
        ]

    def default_cut(self, scores: Floats) -> float:
        if self.cut == "grubbs":
            critical = critical_values(np.array([len(scores)]), self.alpha)[0]
            return float(scores.mean() + critical * scores.std(ddof=1))
        rank = max(np.count_nonzero(self.gaussians[0].variances > FLAT), 1)
        return float(np.sqrt(chdtri(rank, self.alpha)))
