"""Count rows in the cubes that the cells of a few features make."""

import math

import numpy as np

from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel, routine


@routine
def _locate(cells: Ints, sizes: Ints, subset: Ints, cubes: Ints) -> int:
    """Each row's cube, with the last feature's cell as the lowest digit. Gives how many exist."""
    total = 1
    for row in range(len(cubes)):
        cubes[row] = 0
    for feature in subset:
        own, size = cells[feature], np.uint32(sizes[feature])
        total *= sizes[feature]
        for row in range(len(cubes)):
            cubes[row] = cubes[row] * size + np.uint32(own[row])
    return total


@routine
def _count(cubes: Ints, counts: Ints) -> None:
    for cube in range(len(counts)):
        counts[cube] = 0
    for row in range(len(cubes)):
        counts[cubes[row]] += 1


@kernel
def sparsest_cubes(
    fitted: Ints, cells: Ints, sizes: Ints, shares: Floats, subsets: Ints, best: Floats, which: Ints
) -> None:
    """Raise each row's `best` to minus the sparsity of its cube in any of the subsets.

    Cubes are counted in `fitted` and looked up for `cells`, which has no rows if they are the same.
    """
    rows = fitted.shape[1]
    counted = np.empty(rows, np.uint32)
    cubes = np.empty(len(best), np.uint32) if cells.shape[1] else counted
    for number in range(len(subsets)):
        subset = subsets[number]
        total = _locate(fitted, sizes, subset, counted)
        counts, deficits = np.empty(total, np.int32), np.empty(total)
        _count(counted, counts)
        if cells.shape[1]:
            _locate(cells, sizes, subset, cubes)
        deficits[0], filled = 1.0, 1
        for feature in subset:  # First the share of rows that each cube would hold by chance.
            for cube in range(filled - 1, -1, -1):
                share = deficits[cube]
                for cell in range(sizes[feature]):
                    deficits[cube * sizes[feature] + cell] = share * shares[feature, cell]
            filled *= sizes[feature]
        for cube in range(total):
            expected = rows * deficits[cube]
            spread = math.sqrt(max(expected * (1 - deficits[cube]), 1e-300))
            deficits[cube] = (expected - counts[cube]) / spread
        for row in range(len(best)):
            if deficits[cubes[row]] > best[row]:
                best[row], which[row] = deficits[cubes[row]], number


@kernel
def dependence(cells: Ints, sizes: Ints, subsets: Ints, logs: Floats, out: Floats) -> None:
    """For each subset, how surely and how much its least dependent feature depends on the others.

    `out` gets the G-test's normal deviate, and the mutual information beyond chance.
    `logs[c]` is c log c.
    """
    rows = cells.shape[1]
    cubes = np.empty(rows, np.uint32)
    for number in range(len(subsets)):
        total = _locate(cells, sizes, subsets[number], cubes)
        counts = np.empty(total, np.int32)
        _count(cubes, counts)
        joint = logs[rows]
        for cube in range(total):
            joint += logs[counts[cube]]
        deviate = information = np.inf
        stride = total
        for feature in subsets[number]:
            size = sizes[feature]
            stride //= size
            own, own_cells = _margin(counts, logs, size, stride, True)
            rest, rest_cells = _margin(counts, logs, size, stride, False)
            freedom = max((own_cells - 1) * (rest_cells - 1), 1)
            g = max(2 * (joint - own - rest), 0.0)
            g /= 1 + (own_cells + 1) * (rest_cells + 1) / (6 * rows)  # Williams's correction.
            variance = 2 / (9 * freedom)  # Of the cube root, after Wilson and Hilferty.
            deviate = min(deviate, ((g / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance))
            information = min(information, (g - freedom) / (2 * rows))
        out[number, 0], out[number, 1] = deviate, information


@routine
def _margin(counts: Ints, logs: Floats, size: int, stride: int, own: bool) -> tuple[float, int]:
    """The sum of c log c and the occupied cells, for one feature or for all the others."""
    total, occupied, blocks = 0.0, 0, len(counts) // (size * stride)
    if own:
        for cell in range(size):
            count = 0
            for block in range(blocks):
                for at in range((block * size + cell) * stride, (block * size + cell + 1) * stride):
                    count += counts[at]
            total, occupied = total + logs[count], occupied + (count > 0)
        return total, occupied
    for block in range(blocks):
        for first in range(block * size * stride, (block * size + 1) * stride):
            count = 0
            for cell in range(size):
                count += counts[first + cell * stride]
            total, occupied = total + logs[count], occupied + (count > 0)
    return total, occupied
