"""Why a row is strange, as facts. The report layer puts them into the user's words and units.

Every value here is as a matrix stores it: a number in the column's units, or a category code.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from farout.runtime.arrays import Floats, Ints
from farout.table.features import Feature
from farout.table.matrix import Matrix

Oddity = Literal[
    "", "extreme value", "rare category", "broken relation", "odd blank", "odd combination"
]

MOST_REASONS = 5
_LEAST_SHARE_OF_LARGEST = 0.01


@dataclass(frozen=True, slots=True)
class Between:
    """amount is 612; 14 to 95 is usual."""

    low: float
    high: float


@dataclass(frozen=True, slots=True)
class OneOf:
    """city is Berlin; Austin or Boston is usual."""

    codes: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Share:
    """pay is voucher, as in 0.1% of rows."""

    fraction: float


@dataclass(frozen=True, slots=True)
class NeighborsHave:
    """amount is 36,508; its neighbours have 410 to 980."""

    values: list[float]


@dataclass(frozen=True, slots=True)
class Remark:
    """amount is 612; then these words."""

    text: str


Usual = Between | OneOf | Share | NeighborsHave | Remark


@dataclass(frozen=True, slots=True)
class Evidence:
    """One feature's part in a score. `given` holds the context in which `usual` is expected."""

    feature: Feature
    value: float
    contribution: float
    usual: Usual
    given: tuple[tuple[Feature, float], ...] = ()
    oddity: Oddity = ""


@dataclass(frozen=True, slots=True)
class Explanation:
    """Why one row, or one set of rows, has its score."""

    contributions: Floats  # One for each feature of the matrix.
    evidence: list[Evidence]  # The few that matter, largest first.
    neighbors: Ints | None = None  # Fitted rows, nearest first.
    summary: str = ""  # A sentence on the whole finding, where no one column tells it.


@dataclass(frozen=True, slots=True)
class Finding:
    """A strange row, or a strange set of `members` of which `row` is the first."""

    row: int
    score: float
    explanation: Explanation
    members: Ints | None = None


def stored_value(data: Matrix, row: int, position: int) -> float:
    """The number or code of one row in one feature."""
    if position < data.number_count:
        return float(data.numbers[row, position])
    return int(data.codes[row, position - data.number_count])


def explain_rows(
    data: Matrix,
    rows: Ints,
    contributions: Floats,
    usual: Callable[[int, int], Usual],
    neighbors: Ints | list[Ints] | None = None,
) -> list[Explanation]:
    """Explanations from contributions (rows by features), with evidence for the largest.

    `usual(i, position)` says what was expected of `rows[i]` in a feature.
    """
    ranked = np.argsort(-contributions, axis=1, kind="stable")[:, :MOST_REASONS]
    largest = np.take_along_axis(contributions, ranked, axis=1).tolist()
    explanations = []
    for i, (row, positions) in enumerate(zip(rows.tolist(), ranked.tolist(), strict=True)):
        evidence = [
            Evidence(data.features[at], stored_value(data, row, at), size, usual(i, at))
            for at, size in zip(positions, largest[i], strict=True)
            if size > 0 and size >= _LEAST_SHARE_OF_LARGEST * largest[i][0]
        ]
        near = None if neighbors is None else neighbors[i]
        explanations.append(Explanation(contributions[i], evidence, near))
    return explanations
