"""What the histogram and ECOD share: a row's score is the sum of its values' surprises."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from farout.methods.base import Method
from farout.methods.evidence import Between, Explanation, Remark, Usual, explain_rows
from farout.methods.parameters import learned
from farout.methods.statistical.columns import BLOCK_VALUES
from farout.methods.statistical.marginals import Marginals, by_code
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_blocks
from farout.table.matrix import Matrix


@dataclass(kw_only=True, eq=False)
class Additive(Method):
    alike: ClassVar[str]  # What the rows that set a number's surprise have in common with it.

    marginals: Marginals = learned()

    @abstractmethod
    def _add_numbers(self, numbers: Floats, weights: Floats, sums: Floats) -> None:
        """Add the numbers' weighted surprises to one line of `sums`, or to a line for each."""

    @abstractmethod
    def _as_rare(self, counts: Ints) -> Ints:
        """For each category, the number of rows that sets its surprise."""

    @abstractmethod
    def _usual_range(self, position: int) -> Between: ...

    def score(self, data: Matrix) -> Floats:
        weights = data.weights

        def score_block(start: int, stop: int) -> Floats:
            sums = np.zeros((1, stop - start))
            self._add_numbers(data.numbers[start:stop], weights, sums)
            return sums[0]

        block = self._block_rows(data)
        scores = np.concatenate(run_blocks(score_block, len(data), block, "Scoring"))
        self._add_rest(data, scores[None])
        return scores

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        chosen, terms = data.take(rows), np.zeros((len(data.features), len(rows)))
        self._add_numbers(chosen.numbers, data.weights, terms)
        self._add_rest(chosen, terms)

        def usual(i: int, position: int) -> Usual:
            if share := self.marginals.share(chosen, i, position):
                return share
            span = self._usual_range(position)
            if not span.low <= chosen.numbers[i, position] <= span.high:
                return span
            fraction = np.exp(-terms[position, i] / data.weights[position])
            return Remark(f"{float(f'{100 * fraction:.2g}'):g}% of rows are {self.alike}")

        return explain_rows(data, rows, terms.T, usual)

    def _block_rows(self, data: Matrix) -> int:
        return max(BLOCK_VALUES // max(data.number_count, 1), 256)

    def _surprise(self, counts: Ints) -> Floats:
        """The negative log of a share of the rows. What was never seen counts as half a row."""
        return np.log(self.marginals.rows / np.maximum(counts, 0.5))

    def _add_rest(self, data: Matrix, sums: Floats) -> None:
        """Add the categories, and a term that keeps rising beyond the fitted range."""
        fitted, last = self.marginals, len(sums) - 1
        for j, gaps in fitted.beyond(data):
            sums[min(j, last)] += data.weights[j] * np.log1p(fitted.rows * gaps)
        for j, counts in enumerate(fitted.counts, data.number_count):
            table = data.weights[j] * self._surprise(self._as_rare(counts))
            sums[min(j, last)] += by_code(table, data.codes[:, j - data.number_count])
