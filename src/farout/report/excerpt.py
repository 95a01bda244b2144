"""What findings keep of a table that was too large to hold."""

from dataclasses import dataclass

import numpy as np

from farout.runtime.arrays import Floats, Ints
from farout.table.matrix import Matrix


@dataclass(frozen=True, eq=False)
class Excerpt:
    """The findings' matrix then has only their own rows and a sample of the others."""

    total: int
    rows: Ints  # The table's row for each row of the matrix.
    blanks: dict[str, int]  # By column, in the whole table.
    near: tuple[Matrix, Ints] | None  # Their neighbours in this table, and those rows, ascending.
    scores: Floats | None  # Of a random sample, if any was scored.

    def positions(self, rows: Ints) -> Ints:
        order = np.argsort(self.rows)
        return order[np.searchsorted(self.rows, rows, sorter=order)]
