"""Single number columns: their order, a robust spread, and which features a method leaves out."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from farout.runtime.arrays import Floats
from farout.runtime.blocks import run_blocks
from farout.runtime.errors import FaroutError
from farout.table.features import Feature
from farout.table.matrix import Matrix

Result = TypeVar("Result")

BLOCK_VALUES = 1 << 16
NORMAL_IQR = 1.3489795003921634
_MOST_NAMED = 8


def each_sorted(data: Matrix, work: Callable[[Floats], Result]) -> list[Result]:
    """`work` on each number column's ascending values, as float64 without blanks."""
    present = len(data) - data.summary.blanks

    def sort_block(start: int, stop: int) -> list[Result]:
        columns = data.numbers[:, start:stop].T.copy()
        columns.sort()
        pairs = zip(columns, present[start:stop], strict=True)
        return [work(column[:count].astype(np.float64, copy=False)) for column, count in pairs]

    blocks = run_blocks(sort_block, data.number_count, BLOCK_VALUES // len(data))
    return [result for block in blocks for result in block]


def median_and_spread(values: Floats) -> tuple[float, float]:
    """The median, and the median absolute deviation scaled to match a normal deviation."""
    if not len(values):
        return 0.0, 0.0
    median = float(np.median(values))
    sizes = np.abs(values - median)
    return median, float(np.median(sizes)) * 2 / NORMAL_IQR or sparse_spread(sizes)


def sparse_spread(sizes: Floats) -> float:
    """A spread for deviations that are mostly 0, which the larger half of the rest cannot move."""
    return float(np.sqrt(np.mean(np.minimum(sizes, typical_size(sizes, 0)) ** 2)))


def typical_size(sizes: Floats, noise: float) -> float:
    """The lower median of the sizes above `noise`, or 0 if there is none."""
    real = sizes[sizes > noise]
    return float(np.quantile(real, 0.5, method="lower")) if len(real) else 0.0


def numbers_only(data: Matrix, name: str) -> list[str]:
    """The note for a method that uses no categories. A table without numbers is refused."""
    if not data.number_count:
        raise FaroutError(
            f"{name} needs a column of numbers, and there is none. "
            "Use histogram or iforest, which take categories."
        )
    return left_out_note(data.features[data.number_count :], f"{name} uses only numbers")


def name_of(feature: Feature) -> str:
    return feature.column if feature.part == "value" else f"{feature.column} ({feature.part})"


def left_out_note(features: Iterable[Feature], why: str) -> list[str]:
    names = list(map(name_of, features))
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return [f"Left out, because {why}: {', '.join(names[:_MOST_NAMED])}{more}."] if names else []


def with_categories(parts: Floats, data: Matrix) -> Floats:
    """Contributions of the numbers, with zeros for the categories."""
    return np.pad(parts, [(0, 0), (0, data.codes.shape[1])])
