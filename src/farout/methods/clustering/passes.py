"""The compiled passes over rows that centres need."""

import numpy as np

from farout.methods.clustering.embedding import Vectors
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel

_STRETCH = 256
# Rounding must not choose between centres that are equally near: the first of them wins.
_CLEARLY_LESS = 1 - 1e-11


@kernel
def find_nearest(
    vectors: Vectors,
    means: Floats,
    costs: Floats,
    gains: Floats,
    first: int,
    nearest: Ints,
    squares: Floats,
) -> None:
    """For rows from `first` on, the centre with the least squared distance times its gain."""
    totals, in_fours = np.empty(_STRETCH), len(vectors.numbers) // 4 * 4
    for start in range(0, len(nearest), _STRETCH):
        chosen, best = nearest[start : start + _STRETCH], squares[start : start + _STRETCH]
        at = first + start
        strays = vectors.strays[at:]
        for centre in range(len(means)):
            for i in range(len(best)):
                totals[i] = strays[i]
            # Four coordinates at a time, so that `totals` is read and written less often.
            for j in range(0, in_fours, 4):
                a, b = vectors.numbers[j][at:], vectors.numbers[j + 1][at:]
                c, d = vectors.numbers[j + 2][at:], vectors.numbers[j + 3][at:]
                to_a, to_b = means[centre, j], means[centre, j + 1]
                to_c, to_d = means[centre, j + 2], means[centre, j + 3]
                for i in range(len(best)):
                    first_two = (a[i] - to_a) ** 2 + (b[i] - to_b) ** 2
                    totals[i] += first_two + ((c[i] - to_c) ** 2 + (d[i] - to_d) ** 2)
            for j in range(in_fours, len(vectors.numbers)):
                values, mean = vectors.numbers[j][at:], means[centre, j]
                for i in range(len(best)):
                    gap = values[i] - mean
                    totals[i] += gap * gap
            for j in range(len(vectors.slots)):
                slots = vectors.slots[j][at:]
                for i in range(len(best)):
                    totals[i] += costs[centre, np.uint32(slots[i])]
            gain = gains[centre]
            for i in range(len(best)):
                total = totals[i] * gain
                nearer = (centre == 0) | (total < best[i] * _CLEARLY_LESS)
                best[i] = total if nearer else best[i]
                chosen[i] = centre if nearer else chosen[i]


@kernel(allocates=False)
def measure_to_own(
    vectors: Vectors, means: Floats, costs: Floats, own: Ints, squares: Floats
) -> None:
    for row in range(len(own)):
        total = vectors.strays[row]
        for j in range(len(vectors.numbers)):
            gap = vectors.numbers[j, row] - means[own[row], j]
            total += gap * gap
        for j in range(len(vectors.slots)):
            total += costs[own[row], vectors.slots[j, row]]
        squares[row] = total


@kernel(allocates=False)
def add_members(
    vectors: Vectors, before: Ints, after: Ints, sums: Floats, counts: Floats, sizes: Floats
) -> None:
    """Move each row that changed group from the totals of one to those of the other. -1 is none."""
    for row in range(len(after)):
        if before[row] == after[row]:
            continue
        for group, sign in ((before[row], -1.0), (after[row], 1.0)):
            if group >= 0:
                sizes[group] += sign
                for j in range(len(vectors.numbers)):
                    sums[group, j] += sign * vectors.numbers[j, row]
                for j in range(len(vectors.slots)):
                    counts[group, vectors.slots[j, row]] += sign


@kernel(allocates=False)
def add_squares(numbers: Floats, means: Floats, groups: Ints, squares: Floats) -> None:
    """Add each row's squared gaps from its group's means to that group's totals."""
    for j in range(len(numbers)):
        for row in range(len(groups)):
            if groups[row] >= 0:
                group = np.uint32(groups[row])
                squares[group, j] += (numbers[j, row] - means[group, j]) ** 2
