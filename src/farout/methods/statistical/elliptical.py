"""What the methods built on normal distributions share: standardising, scoring and reasons."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from farout.methods.base import Method
from farout.methods.evidence import Between, Explanation, explain_rows
from farout.methods.parameters import learned
from farout.methods.statistical.columns import BLOCK_VALUES, with_categories
from farout.methods.statistical.gaussian import MOST_COLUMNS, Gaussian
from farout.methods.statistical.marginals import require, require_shapes, spread_or_sliver
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_blocks
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_FARTHEST = 1e100


@dataclass(kw_only=True, eq=False)
class Elliptical(Method):
    """The distributions cover the columns that varied. A change in any other adds its own term."""

    origin: Floats = learned()
    unit: Floats = learned()
    varying: Ints = learned()
    gaussians: list[Gaussian] = learned()
    remarks: list[str] = learned()

    @abstractmethod
    def _score_rows(self, rows: Floats, changes: Floats) -> Floats:
        """Scores of standardised rows, given their squared changes in constant columns."""

    def score(self, data: Matrix) -> Floats:
        def score_block(start: int, stop: int) -> Floats:
            rows, changes = self._split(data.numbers[start:stop])
            return self._score_rows(rows, changes.sum(axis=1))

        block = max(BLOCK_VALUES // data.number_count, 256)
        return np.concatenate(run_blocks(score_block, len(data), block, "Scoring"))

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        standard, changes = self._split(data.numbers[rows])
        parts, low, high = facts = np.zeros((3, len(rows), data.number_count))
        parts[:, self._constant] = changes
        nearest = np.argmin([each.squared_distances(standard) for each in self.gaussians], axis=0)
        for index in np.unique(nearest):
            own = np.flatnonzero(nearest == index)
            facts[:, own[:, None], self.varying] = self.gaussians[index].blame(standard[own])
        low, high = (end * self.unit + self.origin for end in (low, high))
        return explain_rows(
            data,
            rows,
            with_categories(parts, data),
            lambda i, j: Between(float(low[i, j]), float(high[i, j])),
        )

    def notes(self) -> list[str]:
        return self.remarks

    def check(self, like: Matrix) -> None:
        require_shapes((like.number_count,), self.origin, self.unit)
        require(self.gaussians and self.varying.ndim == 1 and len(self.varying))
        require(np.all(np.diff(self.varying, prepend=-1, append=like.number_count) > 0))
        for each in self.gaussians:
            each.check(len(self.varying))

    def _standardise(self, data: Matrix, center: Floats, spread: Floats) -> Floats:
        """Learn the columns' origins and units, and give the fitted rows in them."""
        varies = (data.summary.high > data.summary.low) & (spread > 0)
        self.origin, self.unit = center, spread_or_sliver(spread * varies, center)
        self.varying = np.flatnonzero(varies) if varies.any() else np.arange(1)
        return self._split(data.numbers)[0]

    def _refuse_wide(self, rows: Floats, name: str) -> None:
        count, width = rows.shape
        if width > MOST_COLUMNS or count <= width + 1:
            raise FaroutError(
                f"{name} needs more rows than columns, and at most {MOST_COLUMNS:,} columns; here "
                f"n_samples = {count:,} and {width:,} columns vary. Use pca instead."
            )

    @property
    def _constant(self) -> Ints:
        return np.delete(np.arange(len(self.origin)), self.varying)

    def _split(self, numbers: Floats) -> tuple[Floats, Floats]:
        # Column by column in memory, NumPy's inner loops are long even when rows are narrow.
        values = np.empty(numbers.shape, order="F")
        step = max(BLOCK_VALUES // numbers.shape[1], 64)
        for start in range(0, len(values), step):
            values[start : start + step] = numbers[start : start + step]
        with np.errstate(over="ignore"):
            values -= self.origin
            values /= self.unit
        np.clip(values, -_FARTHEST, _FARTHEST, out=values)
        if len(self.varying) == len(self.origin):
            return values, values[:, :0]
        return values[:, self.varying], np.fmax(values[:, self._constant] ** 2, 0)
