"""Grubbs' test and Rosner's generalised extreme Studentised deviate test."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from farout.methods.parameters import learned, parameter
from farout.methods.statistical.columns import each_sorted, name_of
from farout.methods.statistical.fences import Fenced
from farout.methods.statistical.marginals import spread_or_sliver
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_MOST_COLUMNS_NOTED = 10
_MOST_STEPS_NOTED = 10


@dataclass(eq=False)
class Trial:
    """One column's test. The mean and deviation are those of its last significant step."""

    statistics: Floats
    critical_values: Floats
    outliers: int
    mean: float
    deviation: float


@dataclass(kw_only=True, eq=False)
class Grubbs(Fenced):
    """A significance test for the most extreme values of normal columns.

    With `max_outliers` above 1 it is Rosner's generalised ESD test. The score is the largest
    distance from a column's mean in sample deviations, at the test's last significant step, and
    the cut is that step's critical value.
    """

    citation = "Grubbs, Technometrics 1969; Rosner, Technometrics 1983"

    alpha: float = parameter(0.05, "The significance level for each column.", above=0, below=1)
    side: Literal["both", "upper", "lower"] = parameter("both", "Which tail to test.")
    max_outliers: int = parameter(1, "How many values of a column to test in turn.", at_least=1)
    trials: list[Trial] = learned()

    def fit(self, data: Matrix) -> None:
        self._begin(data, "grubbs")
        self.trials = each_sorted(data, self._test)
        critical = np.array(
            [
                t.critical_values[max(t.outliers - 1, 0)] if t.statistics.size else 0
                for t in self.trials
            ]
        )
        if not critical.any():
            raise FaroutError("grubbs needs a column with at least 3 numbers. Give it more rows.")
        mean, deviation = np.array([(t.mean, t.deviation) for t in self.trials]).T
        # Columns may differ in their critical values; their units put all at the largest.
        self.fence, self.least = float(critical.max()), 0.0
        self.unit = spread_or_sliver(deviation, mean) * np.where(critical, critical / self.fence, 1)
        self.low = np.full_like(mean, -np.inf) if self.side == "upper" else mean
        self.high = np.full_like(mean, np.inf) if self.side == "lower" else mean
        tested = [j for j, trial in enumerate(self.trials) if trial.statistics.size]
        tested.sort(key=lambda j: -self.trials[j].outliers)
        for j in tested[:_MOST_COLUMNS_NOTED]:
            self.remarks.append(self._report(name_of(data.features[j]), self.trials[j]))

    def _test(self, ascending: Floats) -> Trial:
        count = len(ascending)
        if count < 3:
            mean, deviation = (ascending.mean(), ascending.std()) if count else (0, 0)
            return Trial(np.empty(0), np.empty(0), 0, float(mean), float(deviation))
        # Sums run outwards from the median, so removing a huge value leaves no rounding behind.
        middle = count // 2
        offsets = ascending - ascending[middle]
        powers = np.stack([offsets, offsets**2])
        below, above = powers[:, middle::-1].cumsum(axis=1), powers[:, middle:].cumsum(axis=1)
        first, last, steps = 0, count - 1, []
        for _ in range(min(self.max_outliers, (count - 1) // 2)):
            size = last - first + 1
            total, squares = below[:, middle - first] + above[:, last - middle]
            mean = total / size
            deviation = np.sqrt(max(squares - total * mean, 0) / (size - 1))
            down, up = mean - offsets[first], offsets[last] - mean
            upper = self.side == "upper" or (self.side == "both" and up >= down)
            steps.append(((up if upper else down) / (deviation or 1), mean, deviation))
            first, last = (first, last - 1) if upper else (first + 1, last)
        statistics, means, deviations = np.array(steps).T
        sides = 2 if self.side == "both" else 1
        critical = critical_values(count - np.arange(len(steps)), self.alpha / sides)
        outliers = int(np.flatnonzero(statistics > critical).max(initial=-1)) + 1
        step = max(outliers - 1, 0)
        center = float(means[step] + ascending[middle])
        return Trial(statistics, critical, outliers, center, float(deviations[step]))

    def _report(self, column: str, trial: Trial) -> str:
        pairs = list(zip(trial.statistics, trial.critical_values, strict=True))
        steps = ", ".join(f"{g:.4f} against {limit:.4f}" for g, limit in pairs[:_MOST_STEPS_NOTED])
        more = ", ..." if len(pairs) > _MOST_STEPS_NOTED else ""
        return (
            f"{column}: {trial.outliers} of {len(pairs)} tested significant at {self.alpha:g}; "
            f"statistic against critical value: {steps}{more}."
        )


def critical_values(sizes: Ints, alpha: float) -> Floats:
    """Grubbs' one-sided critical value for samples of these sizes."""
    t = stdtrit(sizes - 2, alpha / sizes)
    return (sizes - 1) / np.sqrt(sizes * (1 + (sizes - 2) / t / t))
