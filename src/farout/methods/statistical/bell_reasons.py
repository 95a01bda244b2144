"""Explain a low sum of Gaussian kernels by the bells that give most of it."""

from dataclasses import replace

import numpy as np

from farout.methods.evidence import Explanation
from farout.methods.proximity.contrast import contrast_with_neighbors
from farout.neighbors.gaussian import GaussianSum
from farout.runtime.arrays import Ints
from farout.table.matrix import Matrix

_BELLS_WEIGHED = 24
_NEIGHBORS_SHOWN = 5
_BLOCK_TERMS = 1 << 20


def explain_by_bells(
    bells: GaussianSum, fitted_rows: Ints, data: Matrix, rows: Ints
) -> list[Explanation]:
    """Each feature's part of the kernel's exponent, averaged over the nearest bells by height.

    `fitted_rows` says which fitted row each bell stands on. A bell on the row itself tells
    nothing about its columns, and is passed over.
    """
    index = bells.index
    if not len(rows):
        return []
    near: Ints = np.zeros((len(rows), 1), np.int64)
    if len(index.data) > 1:
        near = index.nearest_rows(data, rows, min(_BELLS_WEIGHED, len(index.data) - 1))
    contributions = np.empty((len(rows), len(data.features)))
    step = max(_BLOCK_TERMS // (near.shape[1] * len(data.features)), 1)
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        terms = index.distance.terms(data, rows[block], index.data, near[block])
        with np.errstate(over="ignore"):
            terms = np.minimum(terms * bells.gamma, 1e300)
        exponents = terms.sum(axis=2)
        heights = bells.weights[near[block]] * np.exp(exponents.min(1, keepdims=True) - exponents)
        shares = heights / heights.sum(axis=1, keepdims=True)
        contributions[block] = np.einsum("rb,rbf->rf", shares, terms)
    shown = near[:, :_NEIGHBORS_SHOWN]
    explanations = contrast_with_neighbors(index.data, data, rows, shown, contributions)
    return [
        replace(explanation, neighbors=neighbors)
        for explanation, neighbors in zip(explanations, fitted_rows[shown], strict=True)
    ]
