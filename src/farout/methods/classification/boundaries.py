"""The boundary around one class of normal rows, under each kind of kernel."""

from dataclasses import dataclass, replace

import numpy as np

from farout.methods.classification.products import Products
from farout.methods.classification.smo import fill_exponents
from farout.methods.classification.solver import solve
from farout.methods.evidence import Explanation, Remark, explain_rows
from farout.methods.statistical.bell_reasons import explain_by_bells
from farout.neighbors.distance import Distance
from farout.neighbors.gaussian import GaussianSum
from farout.runtime.arrays import Floats, Ints, frozen
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_MARGIN = 1e-9  # Keeps rounding from putting rows that are on the boundary outside it.
_NO_DIRECTION = 1e-5
_TIE_BREAK = 1e-9  # As a share of the level.


@dataclass(eq=False)
class BellBoundary:
    """Under the RBF kernel, the plane and the ball are one boundary: a level of a sum of bells."""

    bells: GaussianSum
    rows: Ints  # The support vectors, among the fitted rows.
    level: float
    imprecision: float

    @classmethod
    def fit(
        cls, data: Matrix, rows: Ints, limits: Floats, nu: float, gamma: float
    ) -> "BellBoundary":
        sample, distance = data.take(rows), Distance.of(data)

        def gram(chosen: Ints) -> Floats:
            exponents = np.empty((len(chosen), len(chosen)))
            fill_exponents(distance.formula, distance.points(sample.take(chosen)), gamma, exponents)
            return np.exp(exponents, out=exponents)

        def sums(chosen: Ints, weights: Floats) -> Floats:
            return GaussianSum.over(sample.take(chosen), gamma, weights).values(sample)

        weights, imprecision = solve(gram, sums, np.zeros(len(rows)), limits, nu * limits.sum())
        support = np.flatnonzero(weights)
        bells = GaussianSum.over(sample.take(support), gamma, weights[support])
        return cls(bells, rows[support], _level(bells.values(sample), weights, limits), imprecision)

    @property
    def size(self) -> float:
        return self.level

    def excess(self, data: Matrix) -> Floats:
        """Far out the bells vanish, but for a row's own. A last small term keeps rising there."""
        bells = self.bells
        heights = bells.values(data)
        excess = self.level - heights
        if len(far := np.flatnonzero(heights < min(1.001 * bells.weights.max(), self.level))):
            others = replace(bells, own_weights=bells.weights).logarithms(data.take(far))
            depths = np.maximum(np.log(self.level) - others, 0)
            excess[far] += _TIE_BREAK * self.level * np.log1p(depths)
        return excess

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        return explain_by_bells(self.bells, self.rows, data, rows)

    def check(self, like: Matrix) -> None:
        self.bells.check(like)
        if self.rows.shape != self.bells.weights.shape:
            raise ValueError("the support vectors do not match")


@dataclass(eq=False)
class ProductBoundary:
    """A plane or a ball under the linear or a polynomial kernel."""

    kernel: Products
    support: Matrix
    weights: Floats
    is_ball: bool
    level: float = 0.0
    size: float = 1.0
    imprecision: float = 0.0

    @classmethod
    def fit(
        cls, sample: Matrix, limits: Floats, nu: float, kernel: Products, is_ball: bool
    ) -> "ProductBoundary":
        vectors, total = kernel.embedding.vectors(sample), nu * limits.sum()
        lengths = kernel.with_itself(vectors)
        weights, imprecision = solve(
            lambda rows: kernel.between(vectors.take(rows), vectors.take(rows)),
            lambda rows, weights: kernel.sums(vectors.take(rows), weights, vectors),
            -lengths * total / 2 * is_ball,
            limits,
            total,
        )
        support = np.flatnonzero(weights)
        sums = kernel.sums(vectors.take(support), weights[support], vectors)
        centre_length, mean_length = weights @ sums / total**2, weights @ lengths / total
        if not is_ball and centre_length < _NO_DIRECTION * mean_length:
            raise FaroutError(
                "The rows surround the origin, so this kernel cannot separate them from it. "
                "Use the rbf kernel, the svdd method, or the scale 'standard'."
            )
        boundary = cls(kernel, sample.take(support), frozen(weights[support]), is_ball)
        level = _level(-boundary.excess(sample), weights, limits)
        boundary.level, boundary.imprecision = level, imprecision
        boundary.size = float(abs(centre_length - level if is_ball else level)) or 1.0
        return boundary

    def excess(self, data: Matrix) -> Floats:
        """For a ball, the squared distance from its centre less its squared radius."""
        kernel = self.kernel
        vectors = kernel.embedding.vectors(data)
        sums = kernel.sums(kernel.embedding.vectors(self.support), self.weights, vectors)
        if not self.is_ball:
            return self.level - sums
        return self.level + kernel.with_itself(vectors) - 2 * sums / self.weights.sum()

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        """How far the score falls when a feature takes its mean or its commonest value."""
        chosen, width = data.take(rows), data.number_count
        scores, drops = self.excess(chosen), np.empty((len(rows), len(data.features)))
        for position in range(len(data.features)):
            numbers, codes = chosen.numbers.astype(np.float64), chosen.codes.copy()
            if position < width:
                numbers[:, position] = self.kernel.embedding.stand_ins[position]
            else:
                codes[:, position - width] = 0
            altered = Matrix(numbers, codes, data.features, data.center, data.spread)
            drops[:, position] = np.maximum(scores - self.excess(altered), 0)
        return explain_rows(data, rows, drops, lambda *_: Remark("a usual value would fit better"))

    def check(self, like: Matrix) -> None:
        self.kernel.embedding.check(like)
        if self.support.features != like.features or self.weights.shape != (len(self.support),):
            raise ValueError("the support vectors do not match")


def _level(heights: Floats, weights: Floats, limits: Floats) -> float:
    """The boundary's height. Only rows at their limit are below it, so at most a share nu."""
    inside, touching = heights[weights < limits], heights[weights > 0]
    level = (
        min(inside.min(), (inside.min() + touching.max()) / 2) if len(inside) else touching.max()
    )
    return float(level - _MARGIN * abs(level))
