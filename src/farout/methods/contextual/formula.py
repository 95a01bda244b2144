"""Find a short formula for one number from others: a weighted sum, of values or of logarithms."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from farout.methods.contextual.kernels import stepwise, weighted_products
from farout.methods.contextual.pooling import quantile
from farout.methods.contextual.variables import Rows
from farout.runtime.arrays import Floats, Ints

Factors = tuple[int, ...]  # The one or two numbers that a term multiplies.

_MOST_TERMS = 14
_ROUNDS = 7
_MOST_UNEXPLAINED = 0.85
_EXACT = 1e-9
_LEVERAGE = 30.0


@dataclass(frozen=True, eq=False)
class Formula:
    logged: bool
    terms: tuple[Factors, ...]
    slopes: Floats
    reach: float = 1.0  # The sum of squared terms at which a row's predictors are far out.

    @property
    def positions(self) -> list[int]:
        """The numbers used, the most telling first."""
        order = np.argsort(-np.abs(self.slopes), kind="stable")
        return list(dict.fromkeys(position for at in order for position in self.terms[at]))

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        """Predictions, NaN where a term is blank, and factors that widen far ones' variance."""
        total, squares = np.zeros((2, len(rows)))
        for factors, slope in zip(self.terms, self.slopes, strict=True):
            part = slope * _term(rows, factors, self.logged)
            total += part
            part *= part
            squares += part
        return total, 1 + squares / self.reach


def find_formula(
    rows: Rows, used: Ints, target: int, predictors: list[int], cells: Ints | None = None
) -> Formula | None:
    """The formula that fits most rows best, if any helps. `cells` may each have an intercept."""
    if not predictors or len(used) < 12:
        return None
    profile = rows.layout.profiles[target]
    singles: list[Factors] = [(position,) for position in predictors]
    tried = [_fit(rows, used, target, False, singles, cells)]
    misfit = tried[0][1]
    close = np.log(max(profile.step / 2, 1e-5 * profile.spread))
    if misfit > close and profile.log_center is not None:
        tried.append(_fit(rows, used, target, True, singles, cells))
    leading = dict.fromkeys(j for formula, _ in tried if formula for j in formula.positions[:3])
    if len(leading) > 1 and min(misfit for _, misfit in tried) > close:
        pairs = combinations(list(leading)[:4], 2)
        formula, misfit = _fit(rows, used, target, False, [*singles, *pairs], cells)
        tried.append((formula, misfit + 0.05))
    return min(tried, key=lambda each: each[1])[0]


def _term(rows: Rows, factors: Factors, logged: bool) -> Floats:
    values = rows.variable(factors[0], logged)
    if len(factors) == 1:
        return values
    return np.clip(values * rows.variable(factors[1], logged), -1e100, 1e100)


def _fit(
    rows: Rows, used: Ints, target: int, logged: bool, terms: list[Factors], cells: Ints | None
) -> tuple[Formula | None, float]:
    """Stepwise least squares, repeated with less weight on the rows that fit worst.

    The second result is the mean log error in the column's own units.
    """
    columns = np.array([np.ones(len(rows)), *(_term(rows, each, logged) for each in terms)])
    columns = np.vstack([columns, rows.variable(target, logged)])
    columns = columns.take(used, axis=1) if len(used) < len(rows) else columns
    blank = np.isnan(columns)
    has_blanks = blank.any()
    if has_blanks:
        columns[blank] = 0
    # No row, however far out in any column, has more pull than a few ordinary ones.
    pull = 1 / (1 + np.einsum("ji,ji->i", columns, columns) / (2 * len(columns)))
    weights, size = pull * ~blank[-1], np.inf
    products, slopes = np.empty((len(columns), len(columns))), np.zeros(len(terms))
    for _ in range(_ROUNDS):
        centred = columns if cells is None else _centred(columns, cells, weights)
        weighted_products(centred, weights, products)
        means = products[0, 1:] / (products[0, 0] or 1)
        covariance = products[1:, 1:] - products[0, 1:, None] * means
        unexplained = stepwise(covariance, max(0.02, 9 / (len(used) + 6)), _MOST_TERMS, slopes)
        if not unexplained < _MOST_UNEXPLAINED:
            return None, np.inf
        chosen = np.flatnonzero(slopes)
        parts = slopes[chosen, None] * centred[chosen + 1]
        errors = np.abs(centred[-1] - parts.sum(axis=0) - (means[-1] - slopes @ means[:-1]))
        complete = ~(blank[chosen + 1].any(axis=0) | blank[-1])
        if complete.sum() < max(0.3 * len(used), 2 * len(chosen) + 4):
            return None, np.inf
        previous, size = size, quantile(errors[complete], 0.75)
        if size > 0.85 * previous or size < _EXACT:
            break
        weights = pull * complete * (1 - np.minimum(errors / (5 * size), 1) ** 2) ** 2
    profile = rows.layout.profiles[target]
    units = profile.log_spread * np.abs(rows.values(target)[used]) if logged else profile.spread
    errors = np.where(complete, errors + 0.2 * size, 1) * np.where(blank[-1], profile.spread, units)
    misfit = float(np.log(errors + 1e-7 * profile.spread).mean()) + 0.02 * logged
    if logged:  # A power this near a whole number is one, which matters for very large values.
        scales = [rows.layout.profiles[terms[at][0]].log_spread for at in chosen]
        powers = slopes[chosen] * profile.log_spread / scales
        whole = np.round(powers)
        slopes[chosen] *= np.where(
            (np.abs(powers - whole) < 0.005) & (whole != 0), whole / powers, 1
        )
    squares = ((slopes[chosen, None] * columns[chosen + 1]) ** 2).sum(axis=0)
    reach = _LEVERAGE * (quantile(squares, 0.8) or float(squares.max()))
    return Formula(logged, tuple(terms[at] for at in chosen), slopes[chosen], reach), misfit


def _centred(columns: Floats, cells: Ints, weights: Floats) -> Floats:
    """The columns after the first, less their weighted means in each cell."""
    totals = np.bincount(cells, weights) + 1e-30
    centred = columns.copy()
    for column in centred[1:]:
        column -= (np.bincount(cells, weights * column) / totals)[cells]
    return centred
