"""What a search for nearest sites is given, and what it gives back."""

from typing import NamedTuple

import numpy as np

from farout.neighbors.exact import (
    ARC,
    AS_IT_IS,
    Formula,
    Points,
)
from farout.neighbors.tree import Sites
from farout.runtime.arrays import Floats, Ints

NO_SITE = -1
GAVE_UP = -1.0
NO_CUTOFF = -1.0


class Fitted(NamedTuple):
    """The rows that are searched, for exact measurement."""

    formula: Formula
    points: Points
    sites: Sites


class Queries(NamedTuple):
    points: Points
    rows: Ints  # Sorted by home.
    homes: Ints
    needs: Ints  # How many nearest sites each must find, its own included.


class Goal(NamedTuple):
    """A query's score is the mean or the k-th of the distances to its k nearest rows."""

    k: int
    mean: bool
    leave_out: bool  # Whether one row at distance 0 is the query itself.
    cutoff: float = NO_CUTOFF  # Give up below this score,
    cutoff_row: int = 0  # or at it, after this row.
    rough_cutoff: float = NO_CUTOFF  # The cutoff as `rough_score` measures.


class Found(NamedTuple):
    """For each query, sites by rising total and then by row; NO_SITE fills the rest."""

    sites: Ints
    totals: Floats
    scores: Floats


def new_found(queries: int, width: int) -> Found:
    shape = (queries, width)
    return Found(np.full(shape, NO_SITE, np.int32), np.full(shape, np.inf), np.zeros(queries))


def rough_power(formula: Formula, goal: Goal) -> int:
    """Rough scores are means of this power of the lengths; 0 stands for the k-th length."""
    if not goal.mean or formula.ending == ARC:
        return 0
    return 2 if formula.squared and formula.ending == AS_IT_IS else 1
