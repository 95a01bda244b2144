"""What the tests on single columns share: a row scores by its value farthest outside a core."""

from dataclasses import dataclass

import numpy as np

from farout.methods.base import Method
from farout.methods.evidence import Between, Explanation, explain_rows
from farout.methods.parameters import learned
from farout.methods.requirements import require, require_shapes
from farout.methods.statistical.columns import BLOCK_VALUES, numbers_only, with_categories
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_blocks
from farout.table.matrix import Matrix


@dataclass(kw_only=True, eq=False)
class Fenced(Method):
    low: Floats = learned()  # The core of each column.
    high: Floats = learned()
    unit: Floats = learned()
    smallest: Floats = learned()  # The fitted range, beyond which no value is called usual.
    largest: Floats = learned()
    fence: float = learned()  # The textbook cut, in units outside the core.
    least: float = learned()  # The score of a row of blanks.
    remarks: list[str] = learned()

    def score(self, data: Matrix) -> Floats:
        def score_block(start: int, stop: int) -> Floats:
            return self._excess(data.numbers[start:stop]).max(axis=0)

        return np.concatenate(run_blocks(score_block, len(data), BLOCK_VALUES // len(self.low)))

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        parts = np.clip(self._excess(data.numbers[rows]).T, 0, 1e300)
        # A value inside its fences is a reason only if the row has none farther out.
        parts[(parts <= self.fence) & (parts < parts.max(axis=1, keepdims=True))] = 0
        return explain_rows(data, rows, with_categories(parts, data), lambda _, j: self._usual(j))

    def default_cut(self, scores: Floats) -> float:
        return self.fence

    def notes(self) -> list[str]:
        return self.remarks

    def check(self, like: Matrix) -> None:
        require_shapes((like.number_count,), self.low, self.high, self.unit)
        require_shapes((like.number_count,), self.smallest, self.largest)
        require(like.number_count and np.all(self.unit > 0))

    def _begin(self, data: Matrix, name: str) -> None:
        self.remarks = numbers_only(data, name)
        self.smallest, self.largest = data.summary.low, data.summary.high

    def _usual(self, j: int) -> Between:
        margin = self.fence * self.unit[j]
        fences = [self.low[j] - margin, self.high[j] + margin]
        return Between(*np.clip(fences, self.smallest[j], self.largest[j]).tolist())

    def _excess(self, numbers: Floats) -> Floats:
        """Columns by rows, so that NumPy's inner loops are long."""
        values = numbers.T.astype(np.float64, order="C")
        excess = np.maximum(self.low[:, None] - values, values - self.high[:, None])
        with np.errstate(over="ignore"):
            excess /= self.unit[:, None]
        return np.fmax(excess, self.least, out=excess)
