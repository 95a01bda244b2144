"""A normal distribution in principal axes, over standardised rows that may have blanks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farout.methods.requirements import require, require_shapes
from farout.methods.statistical.strips import add_distances, add_scatter
from farout.runtime.arrays import Floats, frozen
from farout.runtime.errors import FaroutError

FLAT = 1e-10  # The least variance of any direction, so that leaving an exact relation is strange.
MOST_COLUMNS = 2000
NARROW = 64  # Up to so many columns or axes, kernels are faster than matrix products.
_BLOCK_CELLS = 1 << 20
_MOST_FILLING_WORK = 1e11
_MOST_ROUNDS = 30


@dataclass(eq=False)
class Gaussian:
    """Directions outside `axes`, if there are any, all have the variance `rest`."""

    mean: Floats
    axes: Floats  # Columns by axes, widest first.
    variances: Floats
    rest: float = 0.0

    @classmethod
    def of(cls, mean: Floats, covariance: Floats) -> "Gaussian":
        variances, axes = np.linalg.eigh(covariance)
        least = max(FLAT, variances[-1] * 1e-14)
        return cls(mean, axes[:, ::-1].copy(), np.maximum(variances[::-1], least))

    @classmethod
    def fit(cls, rows: Floats) -> "Gaussian":
        """The likeliest distribution; with blanks, by expectation and maximisation."""
        blank = np.isnan(rows)
        if not blank.any():
            return cls.of(*moments(rows))
        fitted = cls.of(*moments(np.where(blank, 0, rows)))
        for _ in range(_MOST_ROUNDS if rows.shape[1] <= 200 else 3):
            filled, doubt, _ = fitted.complete(rows)
            mean, covariance = moments(filled)
            previous, fitted = fitted, cls.of(mean, covariance + doubt / len(rows))
            if abs(previous.log_volume - fitted.log_volume) < 1e-3:
                break
        return fitted

    @property
    def log_volume(self) -> float:
        return float(np.log(self.variances).sum())

    @cached_property
    def precision(self) -> Floats:
        outside = 1 / self.rest if self.rest else 0
        inside = (self.axes * (1 / self.variances - outside)) @ self.axes.T
        return inside + outside * np.eye(len(self.mean))

    def complete(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """Rows with each blank at its expected value, given the row's other values.

        The summed covariance of those guesses comes too, and each row's log determinant of them.
        """
        blank, width = np.isnan(rows), len(self.mean)
        volumes, counts = np.zeros(len(rows)), blank.sum(axis=1)
        offsets = np.where(blank, 0, rows - self.mean)
        if np.sum(counts**3.0) > _MOST_FILLING_WORK:
            raise FaroutError(
                "There are too many blanks in each row to estimate them. "
                "Ignore the columns that are mostly blank, or use iforest."
            )
        doubt, pulls = np.zeros(width * width), offsets @ self.precision
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for chosen in np.array_split(alike, len(alike) * count**2 // _BLOCK_CELLS + 1):
                columns = np.nonzero(blank[chosen])[1].reshape(-1, count)
                cells = columns[:, :, None] * width + columns[:, None, :]
                covariances = np.linalg.inv(self.precision.take(cells))
                at = chosen[:, None], columns
                offsets[at] = -np.einsum("rij,rj->ri", covariances, pulls[at])
                volumes[chosen] = np.linalg.slogdet(2 * np.pi * covariances)[1]
                doubt += np.bincount(cells.ravel(), covariances.ravel(), len(doubt))
        return offsets + self.mean, doubt.reshape(width, width), volumes

    def offsets(self, rows: Floats) -> Floats:
        """Rows less the mean, with blanks as expected. In very wide rows, blanks are the mean."""
        if not np.isnan(rows.sum()):
            return rows - self.mean
        if len(self.mean) > MOST_COLUMNS:
            return np.nan_to_num(rows - self.mean)
        return self.complete(rows)[0] - self.mean

    def squared_distances(self, rows: Floats) -> Floats:
        """With blanks, this is the distance under the distribution of the columns present."""
        if self.is_narrow:
            origin, gain = frozen(self.mean), frozen(np.ones(len(self.mean)))
            totals = self.narrow_distances(frozen(rows), origin, gain)
            if len(blank := np.flatnonzero(np.isnan(totals))):
                filled = frozen(self.offsets(rows[blank]) + self.mean)
                totals[blank] = self.narrow_distances(filled, origin, gain)
            return totals
        offsets = self.offsets(rows)
        along = offsets @ self.axes
        total = np.einsum("ij,ij,j->i", along, along, 1 / self.variances)
        if self.rest:
            offsets -= along @ self.axes.T
            total += np.einsum("ij,ij->i", offsets, offsets) / self.rest
        return total

    @property
    def is_narrow(self) -> bool:
        return len(self.variances) <= NARROW

    def narrow_distances(self, rows: Floats, origin: Floats, gain: Floats) -> Floats:
        """Squared distances of (rows - origin) x gain, all frozen. A blank gives NaN."""
        totals = np.zeros(len(rows))
        add_distances(rows, origin, gain, *self._padded, float(self.rest), totals)
        return totals

    @cached_property
    def _padded(self) -> tuple[Floats, Floats]:
        axes = np.zeros((len(self.variances), _in_fours(len(self.mean))))
        axes[:, : len(self.mean)] = self.axes.T
        return axes, self.variances.astype(np.float64)

    def blame(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """For each value, given the others: the squared distance it adds, and its usual range."""
        offsets = self.offsets(rows)
        outside = 1 / self.rest if self.rest else 0
        gains = 1 / self.variances - outside
        pulls = (offsets @ self.axes * gains) @ self.axes.T + outside * offsets
        sharpness = np.maximum(self.axes**2 @ gains + outside, 1e-300)
        expected, margin = offsets + self.mean - pulls / sharpness, 2 / np.sqrt(sharpness)
        parts = np.where(np.isnan(rows), 0, pulls**2 / sharpness)
        return parts, expected - margin, expected + margin

    def check(self, width: int) -> None:
        require_shapes((width,), self.mean)
        require_shapes((width, len(self.variances)), self.axes)
        require(self.variances.ndim == 1 and np.all(self.variances > 0) and self.rest >= 0)


def moments(rows: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """The mean and the maximum-likelihood covariance."""
    shares = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
    mean = np.einsum("i,ij->j", shares, rows)
    return mean, scatter(rows, mean) / len(rows) if weights is None else scatter(rows, mean, shares)


def scatter(
    rows: Floats, mean: Floats, weights: Floats | None = None, gain: Floats | None = None
) -> Floats:
    """The weighted sum of the products of (rows - mean) x gain."""
    width = len(mean)
    if width > NARROW:
        offsets = rows - mean
        if gain is not None:
            offsets *= gain
        if weights is not None:
            offsets *= np.sqrt(weights)[:, None]
        return offsets.T @ offsets
    sums = np.zeros((_in_fours(width),) * 2)
    gain, weights = (
        np.ones(width) if gain is None else gain,
        np.empty(0) if weights is None else weights,
    )
    add_scatter(frozen(rows), mean, gain, weights, sums)
    sums = sums[:width, :width]
    return np.where(np.tri(width, dtype=bool), sums, sums.T)


def _in_fours(count: int) -> int:
    return -(-count // 4) * 4


def sample_of(rows: Floats, most: int, seed: int) -> Floats:
    """At most so many of the rows, chosen by their values so that their order does not matter."""
    if len(rows) <= most:
        return rows
    direction = np.random.default_rng(seed).normal(size=rows.shape[1])
    order = np.argsort(np.nan_to_num(rows) @ direction)
    return rows[order[(2 * np.arange(most) + 1) * len(rows) // (2 * most)]]
