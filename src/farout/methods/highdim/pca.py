"""Distance within and away from the principal components."""

from dataclasses import dataclass

import numpy as np

from farout.methods.parameters import parameter
from farout.methods.statistical.columns import numbers_only
from farout.methods.statistical.elliptical import Elliptical
from farout.methods.statistical.gaussian import FLAT, MOST_COLUMNS, Gaussian
from farout.runtime.arrays import Bools, Floats
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_EXPLAINED = 0.9
_MOST_SIDE = 6000
_ROWS_FOR_A_COMPONENT = 10
_ROWS_FOR_A_COLUMN = 4


@dataclass(kw_only=True, eq=False)
class PCA(Elliptical):
    """Rows that break the correlations among many columns.

    The squared score is the squared distance along each major component over its variance, plus
    the squared distance in the minor components over their mean variance. A column's
    contribution is how far that falls without it.
    """

    citation = "Shyu, Chen, Sarinnapakorn and Chang, 2003; Tipping and Bishop, JRSS B 1999"

    components: int | None = parameter(
        None, "How many major components; enough for 90% of the variance if none.", at_least=1
    )

    def fit(self, data: Matrix) -> None:
        self.remarks = numbers_only(data, "pca")
        spread = data.spread / np.sqrt(data.weights[: data.number_count])
        # One factor for all columns changes no score, and keeps unscaled variances near 1.
        spread = spread * ((data.summary.deviation / spread).max() or 1)
        self._learn_units(data, data.summary.mean, spread)
        count, width = len(data), len(self.varying)
        if min(count, width) > _MOST_SIDE:
            raise FaroutError(
                f"pca takes at most {_MOST_SIDE:,} rows or {_MOST_SIDE:,} columns. "
                "Fit it to a sample of the rows, given as the reference."
            )
        whole = self._fit_wide(data) if width > MOST_COLUMNS else self._fit_whole(data)
        variances = whole.variances
        major = np.arange(self._major_count(variances, count))
        if self.components is None and count < _ROWS_FOR_A_COLUMN * width:
            major = major[~_follow_one_row(whole.offsets(self._rows(data)), whole.axes[:, major])]
        others = width - len(major)
        minor = max(np.delete(variances, major).sum() / others, FLAT) if others else 0.0
        self.gaussians = [
            Gaussian(whole.mean, whole.axes.take(major, axis=1), variances[major], minor)
        ]
        share = variances[major].sum() / variances.sum()
        self.remarks.append(f"Major components: {len(major)}, with {share:.0%} of the variance.")

    def default_cut(self, scores: Floats) -> float:
        """A far row inflates the variances, which holds its squared score near the row count.

        So the cut is set on the scores that rows would have if they were left out of the fit.
        """
        count = len(scores)
        if count < _ROWS_FOR_A_COLUMN * len(self.varying):
            return super().default_cut(scores)
        cut = super().default_cut(scores / np.sqrt(np.maximum(1 - scores**2 / count, 1 / count)))
        return float(cut / np.sqrt(min(1 + cut**2 / count, count)))

    def _fit_wide(self, data: Matrix) -> Gaussian:
        rows = self._rows(data)
        if data.summary.blanks.any():
            rows = np.nan_to_num(rows)
            self.remarks.append("With so many columns, a blank counts as its column's mean.")
        return _from_few_rows(rows) if rows.shape[1] > len(rows) else Gaussian.fit(rows)

    def _major_count(self, variances: Floats, rows: int) -> int:
        if self.components is None:
            enough = np.searchsorted(variances.cumsum(), _EXPLAINED * variances.sum()) + 1
            # With few rows, later components only follow single rows, and so would hide them.
            return int(max(min(enough, rows // _ROWS_FOR_A_COMPONENT), 1))
        if self.components > len(variances):
            raise FaroutError(f"components must be at most {len(variances):,} for this table.")
        return self.components


def _follow_one_row(offsets: Floats, axes: Floats) -> Bools:
    """Which components owe most of their variance to one row.

    Such a component would hide its row: it adds at most the number of rows to the squared score,
    where an ordinary row scores about the number of columns.
    """
    squares = (offsets @ axes) ** 2
    return 2 * squares.max(axis=0) > squares.sum(axis=0)


def _from_few_rows(rows: Floats) -> Gaussian:
    """The components of a table with fewer rows than columns, from the products of its rows."""
    mean = rows.mean(axis=0)
    offsets = rows - mean
    dual = Gaussian.of(np.zeros(len(rows)), offsets @ offsets.T / len(rows))
    axes = offsets.T @ dual.axes / np.sqrt(len(rows) * dual.variances)
    return Gaussian(mean, axes, dual.variances)
