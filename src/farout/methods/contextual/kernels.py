"""The compiled loops behind the contextual models. The rest of them is NumPy."""

import numpy as np

from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel, routine

KNOTS = 64  # Bin edges and calibration tables have this length, so a search takes six steps.
_PRIOR_ROWS = 2.0


@routine(inline=True)
def _last_below(knots: Floats, value: float) -> int:
    """The last knot that is below the value, or 0."""
    at = 0
    for step in (32, 16, 8, 4, 2, 1):
        at += step * (knots[np.uint64(at + step)] < value)
    return at


@kernel(allocates=False)
def bin_values(values: Floats, edges: Floats, bins: Ints) -> None:
    """Each value's bin, from 0, with KNOTS for a blank."""
    for i in range(len(values)):
        bins[i] = _last_below(edges, values[i]) + KNOTS * (values[i] != values[i])


@kernel(allocates=False)
def interpolate(values: Floats, knots: Floats, levels: Floats, slopes: Floats) -> None:
    """Replace values by a piecewise linear function of them, from the knot nearer 0."""
    for i in range(len(values)):
        at = _last_below(knots, values[i])
        inner = np.uint64(min(at + (values[i] < 0), KNOTS - 1))
        values[i] = levels[inner] + slopes[np.uint64(at)] * (values[i] - knots[inner])


@kernel(allocates=False)
def variance_explained(
    keys: Ints, splits: Ints, cells: Ints, values: Floats, scratch: Floats, found: Floats
) -> None:
    """For each split of the cells: the sum of squares of its means, and its occupied cells.

    A split is (key, shift, levels, size). `scratch` is zero before and after.
    """
    for s in range(len(splits)):
        key, shift, levels, size = keys[splits[s, 0]], splits[s, 1], splits[s, 2], splits[s, 3]
        for i in range(len(values)):
            at = np.uint64(cells[i] * levels + (key[i] >> shift))
            scratch[at, 0] += 1
            scratch[at, 1] += values[i]
        for i in range(min(size, len(values))):
            cell = i if size <= len(values) else cells[i] * levels + (key[i] >> shift)
            if scratch[cell, 0]:
                found[s, 0] += scratch[cell, 1] * scratch[cell, 1] / scratch[cell, 0]
                found[s, 1] += 1
                scratch[cell, 0] = scratch[cell, 1] = 0.0


@kernel(allocates=False)
def left_out_likelihood(
    keys: Ints, splits: Ints, cells: Ints, classes: Ints, prior: Floats, counts: Ints, found: Floats
) -> None:
    """For each split of the cells, the log likelihood of each row's class given the other rows.

    The last column of `counts` totals the others. It is zero before and after.
    """
    total = counts.shape[1] - 1
    for s in range(len(splits)):
        key, shift, levels = keys[splits[s, 0]], splits[s, 1], splits[s, 2]
        for i in range(len(classes)):
            at = np.uint64(cells[i] * levels + (key[i] >> shift))
            counts[at, np.uint64(classes[i])] += 1
            counts[at, total] += 1
        above = below = 1.0
        for i in range(len(classes)):
            at = np.uint64(cells[i] * levels + (key[i] >> shift))
            above *= counts[at, np.uint64(classes[i])] - 1 + _PRIOR_ROWS * prior[i]
            below *= counts[at, total] - 1 + _PRIOR_ROWS
            if i & 15 == 15:  # One logarithm serves sixteen rows.
                found[s] += np.log(above / below)
                above = below = 1.0
        found[s] += np.log(above / below)
        for i in range(len(classes)):
            at = np.uint64(cells[i] * levels + (key[i] >> shift))
            counts[at, np.uint64(classes[i])] = counts[at, total] = 0


@kernel(allocates=False)
def cell_medians(
    values: Floats, order: Ints, cells: Ints, counts: Ints, seen: Ints, medians: Floats
) -> None:
    """Add each cell's median to `medians`. `order` sorts the values, and `seen` starts at zero."""
    for i in range(len(order)):
        cell = cells[order[i]]
        middles = (seen[cell] == counts[cell] >> 1) + (seen[cell] == (counts[cell] - 1) >> 1)
        medians[cell] += 0.5 * middles * values[order[i]]
        seen[cell] += 1


@kernel(allocates=False)
def clipped_sums(sizes: Floats, cells: Ints, spreads: Floats, sums: Floats, tops: Floats) -> None:
    """Each cell's sum of sizes, none counting for over 4 spreads and its largest for over 2."""
    for cell in range(len(sums)):
        sums[cell] = tops[cell] = 0.0
    for i in range(len(sizes)):
        at = np.uint64(cells[i])
        size = min(sizes[i], 4 * spreads[at])
        sums[at] += size
        tops[at] = max(tops[at], size)
    for cell in range(len(sums)):
        sums[cell] -= max(tops[cell] - 2 * spreads[cell], 0.0)


@kernel(reorder=True, allocates=False)
def weighted_products(columns: Floats, weights: Floats, products: Floats) -> None:
    """The weighted sum of products of each pair of columns."""
    for a in range(len(columns)):
        for b in range(a + 1):
            total = 0.0
            for i in range(len(weights)):
                total += weights[i] * columns[a, i] * columns[b, i]
            products[a, b] = products[b, a] = total


@kernel(allocates=False)
def stepwise(products: Floats, least_gain: float, most_terms: int, slopes: Floats) -> float:
    """Regress the last column on a few others by sweeping, and give the share left unexplained.

    A column enters if it removes `least_gain` of what is unexplained, and leaves once it adds less
    than half that. Until the end, `slopes` holds each column's least usable pivot, or infinity
    while the column is in the model.
    """
    last, terms = len(products) - 1, 0
    total = products[last, last]
    if not total > 1e-12:
        return 1.0
    for j in range(last):
        slopes[j] = abs(products[j, j]) * 1e-9 + total * 1e-12
    for _ in range(3 * most_terms):
        needed = least_gain * max(products[last, last], 1e-11 * total)
        pivot, best = -1, needed
        for j in range(last):
            change = products[j, last] * products[j, last] / products[j, j]
            if slopes[j] == np.inf and -change < 0.5 * needed:
                pivot = j
                break
            if terms < most_terms and products[j, j] > slopes[j] and change > best:
                pivot, best = j, change
        if pivot < 0:
            break
        size = products[pivot, pivot]
        terms += 1 if size > 0 else -1
        for a in range(last + 1):
            for b in range(last + 1):
                if a != pivot and b != pivot:
                    products[a, b] -= products[a, pivot] * products[pivot, b] / size
        for a in range(last + 1):
            products[a, pivot] = products[pivot, a] = products[a, pivot] / abs(size)
        products[pivot, pivot] = -1 / size
        if size < 0:
            slopes[pivot] = -1e-9 / size
        else:
            slopes[pivot] = np.inf
    for j in range(last):
        slopes[j] = products[j, last] if slopes[j] == np.inf else 0.0
    return products[last, last] / total


@kernel(allocates=False)
def walk(moves: Ints, events: Ints, depths: Ints, states: Ints) -> None:
    """The state of an automaton before each event. A sequence starts in state 0."""
    state = 0
    for i in range(len(events)):
        states[i] = state if depths[i] else 0
        state = moves[states[i], events[i]]
