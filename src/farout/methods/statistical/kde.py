"""Kernel density estimation."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from farout.methods.base import Method
from farout.methods.evidence import Explanation
from farout.methods.parameters import learned, parameter
from farout.methods.statistical.bell_reasons import explain_by_bells
from farout.neighbors.gaussian import (
    GaussianSum,
    affordable_rows,
    sparse_first_sample,
    total_variance,
)
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_WORK = 8e11  # Some seconds.
_MOST_EXACT_WORK = 1e14
_ROWS_CHECKED = 512
# Rules that suit drawing a density are too narrow for this job: each row then sees only its
# nearest neighbour, and a clump of outliers hides itself.
_SHARE_OF_SPREAD = 1 / 3


@dataclass(kw_only=True, eq=False)
class KDE(Method):
    """Rows where the data is thin, whatever its shape.

    The score is the negative logarithm of a Gaussian kernel density at the row, leaving the row
    itself out. It is within 0.001, or 0.01% of itself, of the exact value. A large table is
    summed over a weighted sample that keeps every sparse row, and a note gives the error.
    """

    citation = "Parzen, Annals of Mathematical Statistics 1962; Silverman, Density Estimation, 1986"

    bandwidth: float | Literal["scott", "silverman"] | None = parameter(
        None,
        "The kernel's standard deviation in scaled units, or a rule. By default it follows the "
        "distance between rows.",
        at_least=1e-100,
        at_most=1e100,
    )
    exact: bool = parameter(False, "Sum over every row, however large the table.")
    bells: GaussianSum = learned()
    bell_rows: Ints = learned()
    row_count: int = learned()
    sampling_errors: tuple[float, ...] = learned()  # Median and 99th percentile, if sampled.

    def fit(self, data: Matrix) -> None:
        if len(data) < 2:
            raise FaroutError("kde needs 2 rows or more, since a row is left out of its density.")
        gamma, ones = 0.5 / self._bandwidth_for(data) ** 2, np.ones(len(data))
        self.bells = every_row = GaussianSum.over(data, gamma, ones, ones)
        self.row_count, self.bell_rows, self.sampling_errors = len(data), np.arange(len(data)), ()
        size = affordable_rows(data, _MOST_EXACT_WORK if self.exact else _WORK)
        if len(every_row.index.sites.rows) <= size:
            return
        if self.exact:
            raise FaroutError(
                f"An exact density of {len(data):,} rows would take too long. Set exact to false."
            )
        self.bell_rows, weights, chances = sparse_first_sample(
            every_row.index, gamma, size, self.seed
        )
        # The same expression as the weight of a row with no copies, so that they cancel exactly.
        self.bells = GaussianSum.over(data.take(self.bell_rows), gamma, weights, 1 / chances)
        checked = data.take(slice(None, None, max(len(data) // _ROWS_CHECKED, 1)))
        errors = np.abs(self.bells.logarithms(checked) - every_row.logarithms(checked))
        self.sampling_errors = tuple(np.quantile(errors, [0.5, 0.99]).tolist())

    def score(self, data: Matrix) -> Floats:
        log_volume = data.number_count / 2 * math.log(math.pi / self.bells.gamma)
        return log_volume - self.bells.log_means(data, self.row_count)

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        return explain_by_bells(self.bells, self.bell_rows, data, rows)

    def notes(self) -> list[str]:
        notes = []
        if not isinstance(self.bandwidth, float):
            notes.append(f"The bandwidth is {(2 * self.bells.gamma) ** -0.5:.3g}.")
        if self.sampling_errors:
            usual, most = self.sampling_errors
            notes.append(
                f"The density is approximate: it is summed over a weighted sample of "
                f"{len(self.bell_rows):,} of the {self.row_count:,} rows that keeps the sparsest. "
                f"On rows checked against the full sum, half of the scores were off by under "
                f"{usual:.2g} and 99% by under {most:.2g}. Set exact to true to use every row."
            )
        return notes

    def check(self, like: Matrix) -> None:
        self.bells.check(like)
        if self.bell_rows.shape != self.bells.weights.shape or self.row_count < 2:
            raise ValueError("the density's rows do not match")

    def _bandwidth_for(self, data: Matrix) -> float:
        if isinstance(self.bandwidth, float):
            return self.bandwidth
        variance = total_variance(data)
        if self.bandwidth is None:
            return _SHARE_OF_SPREAD * math.sqrt(variance)
        columns = len(data.features)
        rows = len(data) * ((columns + 2) / 4 if self.bandwidth == "silverman" else 1)
        return math.sqrt(variance / columns) * rows ** (-1 / (columns + 4))
