"""Robust centres and spreads of cells, with thin cells drawn towards the rest."""

import numpy as np

from farout.methods.contextual.kernels import cell_medians, clipped_sums
from farout.runtime.arrays import Floats, Ints

_LOG_SPREAD_NOISE = 0.7  # The variance of a log spread, times its degrees of freedom.
_LEAST_PRIOR_ROWS, _MOST_PRIOR_ROWS = 2.0, 200.0
_PLAIN_GAP = 4.0  # In deviations, from each of two rows to their middle.
_CAUTION = 1.5  # A spread is widened by this many of its standard errors.


def quantile(values: Floats, share: float) -> float:
    """An order statistic, at a fraction of the cost of `np.quantile`."""
    at = int(share * (len(values) - 1) + 0.5)
    return float(np.partition(values, at)[at])


def typical_size(sizes: Floats) -> float:
    """The mean of absolute residuals, with the largest tenth held down."""
    return float(np.minimum(sizes, 2 * quantile(sizes, 0.9)).mean())


def medians_of(values: Floats, cells: Ints, counts: Ints) -> Floats:
    """Each cell's median, or 0 for an empty one."""
    medians = np.zeros(len(counts))
    cell_medians(values, np.argsort(values), cells, counts, np.zeros_like(counts), medians)
    return medians


def pooled_shifts(values: Floats, cells: Ints, counts: Ints) -> tuple[Floats, Floats]:
    """Each cell's centre, for values centred on zero, and the variance of that estimate.

    A cell of one row is treated as an empty one: its row cannot vouch for itself.
    """
    medians = medians_of(values, cells, counts)
    shared = counts > 1
    if not shared.any():
        return np.zeros(len(counts)), np.zeros(len(counts))
    sizes = np.abs(values - medians[cells])[shared[cells]]
    deviation = 1.25 * typical_size(sizes) * len(sizes) / (len(sizes) - shared.sum())
    # Of two rows that plainly disagree, the one more like the rest of the table is believed.
    gaps = np.bincount(cells, np.abs(values - medians[cells]), len(counts)) / 2
    medians -= np.sign(medians) * gaps * ((counts == 2) & (gaps > _PLAIN_GAP * deviation))
    noise = 1.5 * deviation**2 / np.maximum(counts, 1) + 1e-200
    squares = medians**2
    between = max(2 * typical_size(np.abs(medians[shared])) ** 2 - noise[shared].mean(), 0)
    # A cell that plainly stands apart keeps its centre, however alike the others are.
    prior = np.where(counts > 2, np.maximum(between, squares - 4 * noise), between)
    trust = shared * prior / (prior + noise)
    return trust * medians, np.where(shared, trust * noise, between)


def pooled_spreads(sizes: Floats, cells: Ints, counts: Ints) -> Floats:
    """Each cell's mean absolute residual, for residuals whose overall mean is about 1.

    The less cells differ, the more each borrows from the others. What stays uncertain widens a
    spread, so that no row wins because its few companions happen to agree.
    """
    freedom = np.maximum(counts - 1, 0)
    shared = freedom > 0
    spreads, sums, tops = np.ones((3, len(counts)))
    if not shared.any():
        return spreads
    for _ in range(4):
        clipped_sums(sizes, cells, spreads, sums, tops)
        spreads = (_LEAST_PRIOR_ROWS + sums * shared) / (_LEAST_PRIOR_ROWS + freedom)
    logs, rows = np.log(spreads[shared]), freedom[shared]
    kept = rows / (rows + _LEAST_PRIOR_ROWS)
    between = (logs**2 - _LOG_SPREAD_NOISE * kept**2 / rows).sum() / (kept**2).sum()
    prior_rows = max(_LOG_SPREAD_NOISE / max(between, 1e-9), _LEAST_PRIOR_ROWS)
    prior_rows = min(prior_rows, _MOST_PRIOR_ROWS)
    # Many rows that disagree with the rest are believed, even if theirs is the only such cell.
    prior = np.where(np.log(spreads) ** 2 * freedom > 12, _LEAST_PRIOR_ROWS, prior_rows)
    evidence = prior + freedom
    return (
        (prior + sums * shared)
        / evidence
        * np.exp(_CAUTION * np.sqrt(_LOG_SPREAD_NOISE / evidence))
    )
