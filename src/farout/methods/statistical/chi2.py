"""The chi-square statistic of a row."""

from dataclasses import dataclass

import numpy as np

from farout.methods.base import LARGEST_SCORE, Method
from farout.methods.evidence import Between, Explanation, explain_rows
from farout.methods.parameters import learned
from farout.methods.requirements import require_shapes
from farout.methods.statistical.columns import (
    BLOCK_VALUES,
    left_out_note,
    numbers_only,
    with_categories,
)
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_blocks
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix


@dataclass(kw_only=True, eq=False)
class ChiSquare(Method):
    """Rows of counts that are far from the counts expected.

    The score is the sum of (value - column mean)² / column mean, in the columns' own units.
    """

    citation = "Ye and Chen, Quality and Reliability Engineering International, 2001"

    mean: Floats = learned()
    factor: Floats = learned()  # Of each squared difference; 0 for a column that is left out.
    remarks: list[str] = learned()

    def fit(self, data: Matrix) -> None:
        self.remarks = numbers_only(data, "chi2")
        features, summary = data.features[: data.number_count], data.summary
        never = (summary.low == 0) & (summary.high == 0)
        used = ((summary.mean > 0) | never) & np.array([f.part == "value" for f in features])
        if not used.any():
            raise FaroutError(
                "chi2 needs counts or other numbers with a positive mean. Use zscore instead."
            )
        unused = [feature for feature, kept in zip(features, used, strict=True) if not kept]
        self.remarks += left_out_note(unused, "chi2 needs amounts with a positive mean")
        self.mean = summary.mean
        # What never happened is expected half a time in the whole table.
        expected = np.where(self.mean > 0, self.mean, 0.5 / len(data))
        units = np.array([feature.unit for feature in features])
        with np.errstate(over="ignore"):
            self.factor = np.minimum(used * data.weights[: len(features)] / expected / units, 1e300)
        largest = self._terms(np.array([summary.low, summary.high])).max(axis=0)
        if largest.max() >= LARGEST_SCORE:
            raise FaroutError(
                f"{features[largest.argmax()].column!r} is too large for chi2, whose scores are in "
                "the columns' own units. Ignore the column, or use zscore."
            )

    def score(self, data: Matrix) -> Floats:
        def score_block(start: int, stop: int) -> Floats:
            return self._terms(data.numbers[start:stop]).sum(axis=1)

        return np.concatenate(run_blocks(score_block, len(data), BLOCK_VALUES // len(self.mean)))

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        def usual(_: int, j: int) -> Between:
            margin = 2 / np.sqrt(self.factor[j])
            return Between(float(max(self.mean[j] - margin, 0)), float(self.mean[j] + margin))

        terms = with_categories(self._terms(data.numbers[rows]), data)
        return explain_rows(data, rows, terms, usual)

    def notes(self) -> list[str]:
        return self.remarks

    def check(self, like: Matrix) -> None:
        require_shapes((like.number_count,), self.mean, self.factor)

    def _terms(self, numbers: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.minimum(np.fmax((numbers - self.mean) ** 2 * self.factor, 0), LARGEST_SCORE)
