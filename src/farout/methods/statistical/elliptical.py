"""What the methods built on normal distributions share: standardising, scoring and reasons."""

from dataclasses import dataclass

import numpy as np

from farout.methods.base import Method
from farout.methods.evidence import Between, Explanation, explain_rows
from farout.methods.parameters import learned
from farout.methods.requirements import require, require_shapes
from farout.methods.statistical.columns import BLOCK_VALUES, with_categories
from farout.methods.statistical.gaussian import MOST_COLUMNS, Gaussian, scatter
from farout.methods.statistical.marginals import spread_or_sliver
from farout.runtime.arrays import Floats, Ints, frozen
from farout.runtime.blocks import run_blocks
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_FARTHEST = 1e100
_PLAIN_BLOCK_VALUES = 1 << 17


@dataclass(kw_only=True, eq=False)
class Elliptical(Method):
    """The distributions cover the columns that varied. A change in any other adds its own term."""

    origin: Floats = learned()
    unit: Floats = learned()
    varying: Ints = learned()
    gaussians: list[Gaussian] = learned()
    remarks: list[str] = learned()

    def _score_rows(self, rows: Floats, changes: Floats) -> Floats:
        """Scores of standardised rows, given their squared changes in constant columns."""
        return np.sqrt(self.gaussians[0].squared_distances(rows) + changes)

    def score(self, data: Matrix) -> Floats:
        """The distance from the one distribution. Most rows need no standardised copy for it."""
        (only,) = self.gaussians
        if not only.is_narrow or len(self.varying) < data.number_count:
            return self._score_by_blocks(data)
        origin, gain = frozen(self.origin + only.mean * self.unit), frozen(self._gain)
        scores = np.empty(len(data))

        def score_block(start: int, stop: int) -> None:
            squares = only.narrow_distances(data.numbers[start:stop], origin, gain)
            np.sqrt(squares, out=scores[start:stop])

        run_blocks(score_block, len(data), _PLAIN_BLOCK_VALUES // len(gain), "Scoring")
        if len(awkward := np.flatnonzero(~(scores < _FARTHEST))):  # Blanks, or overflow.
            scores[awkward] = self._score_by_blocks(data.take(awkward))
        return scores

    def _score_by_blocks(self, data: Matrix) -> Floats:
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

    def _learn_units(self, data: Matrix, center: Floats, spread: Floats) -> None:
        varies = (data.summary.high > data.summary.low) & (spread > 0)
        self.origin, self.unit = center, spread_or_sliver(spread * varies, center)
        self.varying = np.flatnonzero(varies) if varies.any() else np.arange(1)

    def _rows(self, data: Matrix) -> Floats:
        return self._split(data.numbers)[0]

    def _fit_whole(self, data: Matrix) -> Gaussian:
        """One distribution for all the rows, whose mean must be the origin."""
        if data.summary.blanks[self.varying].any():
            return Gaussian.fit(self._rows(data))
        origin, gain = self.origin[self.varying], self._gain[self.varying]

        def scatter_block(start: int, stop: int) -> Floats:
            rows = data.numbers[start:stop]
            if len(origin) < data.number_count:
                rows = rows.take(self.varying, axis=1)
            return scatter(rows, origin, gain=gain)

        block = max(_PLAIN_BLOCK_VALUES // len(origin), 8 * len(origin))
        parts = run_blocks(scatter_block, len(data), block)
        return Gaussian.of(np.zeros(len(origin)), np.sum(parts, axis=0) / len(data))

    def _refuse_wide(self, data: Matrix, name: str) -> None:
        count, width = len(data), len(self.varying)
        if width > MOST_COLUMNS or count <= width + 1:
            raise FaroutError(
                f"{name} needs at least 2 more rows than columns, and at most {MOST_COLUMNS:,} "
                f"columns; here n_samples = {count:,} and the columns that vary are {width:,}. "
                "Use pca instead."
            )

    @property
    def _gain(self) -> Floats:
        return 1 / np.maximum(self.unit, 1e-300)

    @property
    def _constant(self) -> Ints:
        return np.delete(np.arange(len(self.origin)), self.varying)

    def _split(self, numbers: Floats) -> tuple[Floats, Floats]:
        """The standardised columns that varied, and the squared changes in the others."""
        with np.errstate(over="ignore"):
            values = numbers - self.origin
            values /= self.unit
        np.clip(values, -_FARTHEST, _FARTHEST, out=values)
        if len(self.varying) == len(self.origin):
            return values, values[:, :0]
        return values.take(self.varying, axis=1), np.fmax(values[:, self._constant] ** 2, 0)
