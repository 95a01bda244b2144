"""Explain rows by how they differ from their neighbours."""

from collections.abc import Callable

import numpy as np

from farout.methods.evidence import Explanation, NeighborsHave, explain_rows
from farout.neighbors.index import Index
from farout.runtime.arrays import Floats, Ints
from farout.table.matrix import Matrix

_BLOCK_TERMS = 1 << 20


def distance_drops(
    index: Index, data: Matrix, rows: Ints, neighbors: Ints, combine: Callable[..., Floats]
) -> Floats:
    """How far each row's combined distance to the same neighbours falls without each feature.

    `combine` is a NumPy reduction, such as `np.mean` or `np.max`.
    """
    distance = index.distance
    drops = np.empty((len(rows), len(data.features)))
    step = max(_BLOCK_TERMS // (neighbors.shape[1] * len(data.features)), 1)
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        terms = distance.terms(data, rows[block], index.data, neighbors[block])
        terms = np.minimum(terms, 1e300)
        totals = terms.sum(axis=2, keepdims=True)
        without = combine(distance.from_totals(totals - terms), axis=1)
        drops[block] = combine(distance.from_totals(totals), axis=1) - without
    return np.maximum(drops, 0)


def contrast_with_neighbors(
    fitted: Matrix, data: Matrix, rows: Ints, neighbors: Ints, contributions: Floats
) -> list[Explanation]:
    """Explanations that set each value beside those of the row's neighbours."""
    width = fitted.number_count

    def usual(i: int, position: int) -> NeighborsHave:
        column = (
            fitted.numbers[:, position] if position < width else fitted.codes[:, position - width]
        )
        return NeighborsHave(column[neighbors[i]].tolist())

    return explain_rows(data, rows, contributions, usual, neighbors)
