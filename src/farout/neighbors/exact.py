"""The distance between two rows, exactly, in float64, for kernels."""

import math
from typing import NamedTuple

import numpy as np

from farout.neighbors.lanes import prefetch
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import routine

# How a total becomes a distance.
AS_IT_IS, SQUARE_ROOT, ARC = range(3)

EARTH_RADIUS_KM = 6371.0088

_PREFETCHED = 128


class Points(NamedTuple):
    """Rows as kernels take them."""

    numbers: Floats
    codes: Ints


class Formula(NamedTuple):
    """A number adds its difference times `factor`, squared or absolute.

    A column adds its `charge` instead if it is a category that differs, or a number that is
    blank in just one of the two rows.
    """

    factor: Floats
    charge: Floats
    squared: bool
    ending: int


@routine(inline=True)
def prefetch_row(points: Points, row: int) -> None:
    """Rows are visited in tree order, which the processor cannot foresee."""
    width, categories = points.numbers.shape[1], points.codes.shape[1]
    for j in range(0, min(width, _PREFETCHED), 64 // points.numbers.itemsize):
        prefetch(points.numbers, row * width + j)
    prefetch(points.numbers, row * width + width - 1)
    if categories:
        prefetch(points.codes, row * categories)
        prefetch(points.codes, row * categories + categories - 1)


@routine(reorder=True)
def exact_total(formula: Formula, here: Points, row: int, there: Points, other: int) -> float:
    """Differences come before scaling, so that offsets cancel and equal gaps stay equal."""
    width = len(formula.factor)
    total = 0.0
    for j in range(width):
        left, right = np.float64(here.numbers[row, j]), np.float64(there.numbers[other, j])
        gap = abs(left - right) * formula.factor[j]
        term = gap * gap if formula.squared else gap
        charge = formula.charge[j] * ((left != left) != (right != right))
        total += term if gap == gap else charge
    for j in range(here.codes.shape[1]):
        total += formula.charge[width + j] * (here.codes[row, j] != there.codes[other, j])
    return total


@routine(inline=True)
def distance_from_total(ending: int, total: float) -> float:
    if ending == ARC:
        return 2 * EARTH_RADIUS_KM * math.asin(min(math.sqrt(total) / 2, 1.0))
    return math.sqrt(total) if ending == SQUARE_ROOT else total
