"""Neighbourhoods from the whole distance matrix, and awkward rows to try them on."""

from dataclasses import replace

import numpy as np

from farout.table.matrix import Matrix


def mixed_rows(seed, count, foreign=False):
    """Fitted and new rows. By seed they have ties, copies, blanks and a column of many labels."""
    rng = np.random.default_rng(seed)
    shape = (count + 15, rng.integers(1, 4))
    levels = rng.choice([0, 2, 4, 9])
    numbers = rng.integers(0, levels, shape).astype(float) if levels else rng.normal(size=shape)
    numbers[rng.random(shape) < rng.choice([0, 0.1])] = np.nan
    codes = rng.integers(0, rng.choice([2, 3, 1000]), (shape[0], rng.integers(0, 3)))
    numbers[-1, 0], codes[-2] = np.nan, -1
    both = Matrix.from_arrays(numbers, codes)
    return both.take(slice(count)), replace(both.take(slice(count - 3, None)), foreign=foreign)


def slow_distances(data, fitted, metric="euclidean"):
    left, right = data.numbers[:, None], fitted.numbers
    terms = np.abs(left - right) ** (2 if metric == "euclidean" else 1)
    totals = np.nansum(terms, axis=2) + (np.isnan(left) != np.isnan(right)).sum(axis=2)
    totals += (data.codes[:, None] != fitted.codes).sum(axis=2)
    return np.sqrt(totals) if metric == "euclidean" else totals


def slow_neighborhoods(among, across, k, leave_out):
    """Each row's k-distance, and the fitted rows within it."""
    distinct = [row for row in range(len(among)) if among[row, :row].all()]
    k_distances, neighborhoods = [], []
    for to_rows in across:
        elsewhere = np.sort(to_rows[distinct][to_rows[distinct] > 0])
        k_distances.append(elsewhere[:k].max(initial=0))
        near = np.flatnonzero(to_rows <= k_distances[-1] * (1 + 1e-10))
        itself = near[to_rows[near] == 0][: int(leave_out)]
        neighborhoods.append(np.setdiff1d(near, itself))
    return np.array(k_distances), neighborhoods
