"""The variance of the angles under which a row sees pairs of other rows.

From a row A, the pair B, C has the value <AB, AC> / (AB² AC²) and the weight 1 / (AB AC).
"""

from typing import NamedTuple

import numpy as np

from farout.neighbors.exact import Points
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel, routine

# Sums reach the sixth power of a length. Fitted rows are magnified to fill EXTENT, and lengths
# are kept between these bounds, so nothing overflows or vanishes.
EXTENT = 1e40
_SHORTEST_SQUARE, _LONGEST = 1e-90, 1e45


class Space(NamedTuple):
    """Fitted rows as vectors. A gap in a number is multiplied by its `factor`.

    A category's values are the corners of a regular simplex, whose squared side is its `charge`.
    """

    points: Points
    factor: Floats
    charge: Floats


class Others(NamedTuple):
    """Query i sees `sizes[i]` of these fitted rows from `firsts[i]` on, each `counts` times."""

    firsts: Ints
    sizes: Ints
    rows: Ints
    counts: Ints


@routine(inline=True)
def _offset(space: Space, queries: Points, query: int, row: int, out: Floats) -> float:
    """Write the numbers of the vector from a query to a fitted row. Return its squared length."""
    square = 0.0
    for j in range(len(space.factor)):
        gap = (space.points.numbers[row, j] - queries.numbers[query, j]) * space.factor[j]
        out[j] = max(min(gap, _LONGEST), -_LONGEST)
        square += out[j] * out[j]
    for j in range(len(space.charge)):
        square += space.charge[j] * (space.points.codes[row, j] != queries.codes[query, j])
    return square


@kernel(reorder=True)
def variances_by_pairs(space: Space, queries: Points, others: Others, out: Floats) -> None:
    """Visit every pair. A query with no pair gets NaN."""
    width, most = len(space.factor), 0
    for size in others.sizes:
        most = max(most, size)
    offsets, codes = np.empty((width, most)), np.empty((len(space.charge), most), np.int32)
    inverse, weights, products = np.empty(most), np.empty(most), np.empty(most)
    offset = np.empty(width)
    for query in range(len(out)):
        seen, shift = 0, 0.0
        weight_sum = first_moment = second_moment = 0.0
        for entry in range(others.firsts[query], others.firsts[query] + others.sizes[query]):
            row, count = others.rows[entry], np.float64(others.counts[entry])
            square = _offset(space, queries, query, row, offset)
            if square < _SHORTEST_SQUARE:
                continue
            for i in range(seen):
                products[i] = 0.0
            for j in range(width):
                value = offsets[j, seen] = offset[j]
                for i in range(seen):
                    products[i] += value * offsets[j, i]
            for j in range(len(codes)):
                own, code = queries.codes[query, j], space.points.codes[row, j]
                codes[j, seen] = code
                half = space.charge[j] / 2
                for i in range(seen if code != own else 0):
                    products[i] += half * (np.float64(codes[j, i] != own) + (codes[j, i] == code))
            weight = count / np.sqrt(square)
            inverse[seen], products[seen] = 1 / square, square
            weights[seen] = (count - 1) / 2 / np.sqrt(square)  # The pairs among its own copies.
            if weight_sum == 0:  # Moments about the first value lose fewer digits.
                shift = products[0] * inverse[0] * inverse[seen]
            for i in range(seen + 1):
                value = products[i] * inverse[i] * inverse[seen] - shift
                weight_sum += weight * weights[i]
                first_moment += weight * weights[i] * value
                second_moment += weight * weights[i] * value * value
            weights[seen] = weight
            seen += 1
        out[query] = second_moment / weight_sum - (first_moment / weight_sum) ** 2


@kernel(reorder=True)
def variances_by_moments(space: Space, queries: Points, others: Others, out: Floats) -> None:
    """The same for vectors without categories, in time that is linear in the rows seen.

    With u = AB / AB² and w = 1 / AB, a pair's value is <u, u'> and its weight is w w'. So one row
    meets all before it through three running sums: of w, of w u, and of w u uᵀ.
    """
    width = len(space.factor)
    u, sum_u, sum_uu = np.empty(width), np.empty(width), np.empty((width, width))
    for query in range(len(out)):
        for p in range(width):
            sum_u[p] = 0.0
            for q in range(width):
                sum_uu[p, q] = 0.0
        sum_w = weight_sum = first_moment = second_moment = 0.0
        for entry in range(others.firsts[query], others.firsts[query] + others.sizes[query]):
            square = _offset(space, queries, query, others.rows[entry], u)
            if square < _SHORTEST_SQUARE:
                continue
            count, inverse = np.float64(others.counts[entry]), 1 / square
            weight = count * np.sqrt(inverse)
            for p in range(width):
                u[p] *= inverse
            linear = quadratic = 0.0
            for p in range(width):
                weighted, along = weight * u[p], 0.0
                for q in range(width):
                    along += sum_uu[p, q] * u[q]
                    sum_uu[p, q] += weighted * u[q]
                quadratic += along * u[p]
                linear += sum_u[p] * u[p]
                sum_u[p] += weighted
            among_copies = count * (count - 1) / 2 * inverse
            weight_sum += weight * sum_w + among_copies
            first_moment += weight * linear + among_copies * inverse
            second_moment += weight * quadratic + among_copies * inverse * inverse
            sum_w += weight
        out[query] = second_moment / weight_sum - (first_moment / weight_sum) ** 2
