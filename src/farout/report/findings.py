"""The result of a search."""

from dataclasses import dataclass

import numpy as np

from farout.methods.evidence import Finding
from farout.methods.model import Model
from farout.runtime.arrays import Floats, Ints
from farout.table.matrix import Matrix


@dataclass(eq=False)
class Findings:
    """The strangest rows of a table, strangest first."""

    model: Model
    data: Matrix
    fitted: Matrix | None
    found: list[Finding]

    @property
    def rows(self) -> Ints:
        return np.array([finding.row for finding in self.found], np.int64)

    @property
    def scores(self) -> Floats:
        return np.array([finding.score for finding in self.found], np.float64)
