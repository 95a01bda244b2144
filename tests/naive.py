"""Slow, obvious twins of the neighbour search, and awkward tables to compare them on."""

import numpy as np
from hypothesis import strategies as st

from farout.table.features import Feature
from farout.table.matrix import Matrix


def pairwise(queries, fitted, metric="euclidean"):
    """Every distance between two matrices, in float64, one column at a time."""
    totals = np.zeros((len(queries), len(fitted)))
    for j, feature in enumerate(fitted.features):
        if feature.is_category:
            at = j - fitted.number_count
            totals += feature.weight * (queries.codes[:, at, None] != fitted.codes[:, at])
            continue
        left = queries.numbers[:, j, None].astype(np.float64)
        right = fitted.numbers[:, j].astype(np.float64)
        gap = np.abs(left - right) / fitted.spread[j]
        term = gap if metric == "manhattan" else gap**2
        totals += feature.weight * np.where(np.isnan(gap), np.isnan(left) != np.isnan(right), term)
    return totals if metric == "manhattan" else np.sqrt(totals)


def knn_scores(distances, k, mean=True):
    nearest = np.sort(distances, axis=1)[:, :k]
    return nearest.mean(axis=1) if mean else nearest[:, -1]


def without_self(distances):
    return distances + np.diag(np.full(len(distances), np.inf))


_COLUMN_KINDS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(sigma=3, size=n),
    "ties": lambda rng, n: rng.integers(0, 4, n).astype(float),
    "sparse": lambda rng, n: (rng.random(n) < 0.03).astype(float),
    "constant": lambda rng, n: np.full(n, 7.0),
    "sorted": lambda rng, n: np.arange(n, dtype=float),
    "offset": lambda rng, n: 1.7e9 + rng.normal(size=n),
    "two far clumps": lambda rng, n: 1e9 * rng.integers(0, 2, n) + rng.normal(size=n),
    "one huge": lambda rng, n: np.where(np.arange(n) == n // 2, 1e12, rng.random(n) * 1e-3),
    "blanks": lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
    "all blank": lambda rng, n: np.full(n, np.nan),
}


@st.composite
def awkward_matrices(draw, least_rows=12):
    """Duplicates, ties, blanks, many categories, offsets and huge values, in 1 to 500 columns."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    width = draw(st.sampled_from([0, 1, 1, 2, 2, 3, 3, 5, 17, 60, 500]))
    rows = draw(st.integers(least_rows, max(1500 // (1 + width // 4), 100)))
    kinds = draw(st.lists(st.sampled_from(list(_COLUMN_KINDS)), min_size=1, max_size=4))
    levels = draw(st.lists(st.sampled_from([1, 2, 6, 300, 10**6]), min_size=not width, max_size=4))
    numbers = np.empty((rows, width), draw(st.sampled_from([np.float32, np.float64])))
    for j in range(width):
        numbers[:, j] = _COLUMN_KINDS[kinds[j % len(kinds)]](rng, rows)
    codes = rng.integers(0, levels, (rows, len(levels))) if levels else np.empty((rows, 0), int)
    if distinct := draw(st.sampled_from([0, 0, 1, 5, rows // 3])):
        repeats = np.where(rng.random(rows) < 0.9, rng.integers(0, distinct, rows), range(rows))
        numbers, codes = numbers[repeats], codes[repeats]
    weights = rng.choice([0.25, 1.0, 4.0], width + len(levels)).tolist()
    features = tuple(
        Feature(f"x{j}", weight=weight, labels=() if j >= width else None)
        for j, weight in enumerate(weights)
    )
    matrix = Matrix(numbers, codes, features, np.zeros(width), np.ones(width))
    if draw(st.booleans()):
        matrix.spread = np.where(matrix.summary.deviation > 0, matrix.summary.deviation, 1)
    return matrix
