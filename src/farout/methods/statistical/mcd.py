"""The minimum covariance determinant, by concentration steps from several starts."""

import numpy as np
from scipy.special import chdtr, chdtri

from farout.methods.statistical.columns import typical_size
from farout.methods.statistical.gaussian import FLAT, Gaussian, moments, sample_of
from farout.runtime.arrays import Floats

_SEARCH_ROWS = 1500
_MOST_STEPS = 30
_WIDE = 200  # Beyond so many columns, each step is dear: there is one start, and few steps.
_KEPT = 0.975
_FEW_VALUES = 500  # Small tables have many local minima, so they also start from random subsets.
_RANDOM_STARTS = 60


def robust_gaussian(rows: Floats, seed: int) -> Gaussian:
    """The reweighted estimate, for rows that are standardised by median and MAD."""
    width = rows.shape[1]
    if np.isnan(rows).any():
        rows = Gaussian.fit(np.clip(rows, -4, 4)).complete(rows)[0]
    sample = sample_of(rows, max(_SEARCH_ROWS, 10 * width), seed)
    steps = _MOST_STEPS if width <= _WIDE else 2
    tried = [_concentrate(sample, start, steps, 1e-9) for start in _starts(sample, seed)]
    best = min(tried, key=lambda each: each.log_volume)
    if len(sample) < len(rows):
        best = _concentrate(rows, best.squared_distances(rows), steps, 1e-3 * width)
    share, limit = _half(rows) / len(rows), chdtri(width, 1 - _KEPT)
    distances = best.squared_distances(rows) / _consistency(width, share)
    kept = distances <= max(limit, np.quantile(distances, share))
    return _fit_part(rows, rows[kept], _consistency(width, _KEPT))


def _half(rows: Floats) -> int:
    return (len(rows) + rows.shape[1] + 1) // 2


def _consistency(width: int, share: float) -> float:
    """How much the covariance of a normal distribution exceeds that of its central share."""
    return float(share / chdtr(width + 2, chdtri(width, 1 - share)))


def _starts(rows: Floats, seed: int) -> list[Floats]:
    """Squared distances under several cheap, robust guesses at the shape."""
    lengths = np.einsum("ij,ij->i", rows, rows)
    starts = [lengths]
    if rows.shape[1] <= _WIDE:
        signs = rows / np.sqrt(np.where(lengths > 0, lengths, 1))[:, None]
        for tamed in (np.tanh(rows), signs, np.clip(rows, -3, 3)):
            along = rows @ Gaussian.of(*moments(tamed)).axes
            sizes = np.abs(along - np.median(along, axis=0))
            starts.append(((sizes / np.maximum(np.median(sizes, axis=0), 1e-5)) ** 2).sum(axis=1))
        starts.append(Gaussian.fit(rows).squared_distances(rows))
    if rows.size <= _FEW_VALUES:
        random, ordered = np.random.default_rng(seed), rows[np.lexsort(rows.T)]
        for _ in range(_RANDOM_STARTS):
            subset = random.choice(ordered, rows.shape[1] + 1, replace=False)
            starts.append(Gaussian.fit(subset).squared_distances(rows))
    return starts


def _concentrate(rows: Floats, distances: Floats, steps: int, least_gain: float) -> Gaussian:
    """Refit to the nearest half of the rows until the determinant stops falling."""
    best, half = None, _half(rows)
    for _ in range(steps):
        nearest = distances <= np.partition(distances, half - 1)[half - 1] * (1 + 1e-9)
        fitted = _fit_part(rows, rows[nearest], 1)
        if best is not None and fitted.log_volume > best.log_volume - least_gain:
            break
        best, distances = fitted, fitted.squared_distances(rows)
    assert best is not None
    return best


def _fit_part(rows: Floats, part: Floats, widening: float) -> Gaussian:
    """Fit to a part of the rows. Where it is flat, all rows give a robust spread."""
    mean, covariance = moments(part)
    fitted = Gaussian.of(mean, covariance * widening)
    flat = fitted.axes[:, fitted.variances <= max(FLAT, fitted.variances[0] * 1e-14)]
    if not flat.size:
        return fitted
    off = (rows - mean) @ flat
    sizes = np.sqrt(np.einsum("ij,ij->i", off, off))
    off *= np.minimum(typical_size(sizes, 1e-4) / np.maximum(sizes, 1e-4), 1)[:, None]
    return Gaussian.of(mean, covariance * widening + flat @ (off.T @ off / len(rows)) @ flat.T)
