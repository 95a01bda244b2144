"""Histogram-based outlier scores."""

from dataclasses import dataclass

import numpy as np

from farout.methods.evidence import Between
from farout.methods.parameters import learned, parameter
from farout.methods.requirements import require, require_shapes
from farout.methods.statistical.additive import Additive
from farout.methods.statistical.columns import BLOCK_VALUES
from farout.methods.statistical.lookup import add_bins, count_bins
from farout.methods.statistical.marginals import Marginals
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_blocks
from farout.table.matrix import Matrix


@dataclass(kw_only=True, eq=False)
class Histogram(Additive):
    """Rare values and categories, very fast. It does not see relations between columns.

    The score is the sum over columns of the negative log share of rows in the value's bin.
    Categories and blanks are bins, and the score keeps rising beyond the fitted range.
    """

    citation = "Goldstein and Dengel, KI 2012"
    alike = "in its bin"

    bins: int | None = parameter(
        None,
        "Bins in a column; twice the cube root of the rows if none.",
        at_least=2,
        at_most=10_000,
    )
    counts: Ints = learned()  # Columns by bins, and then the blanks.
    per_unit: Floats = learned()
    surprises: Floats = learned()  # Of `counts`, weighted.

    def fit(self, data: Matrix) -> None:
        self.marginals = Marginals.of(data)
        bins, width = self.bins_for(len(data)), data.number_count
        self.per_unit = bins / self.marginals.span

        def count_block(start: int, stop: int) -> Ints:
            counts = np.zeros((width, bins + 1), np.int64)
            count_bins(data.numbers[start:stop], self.marginals.low, self.per_unit, counts)
            return counts

        block = max(4 * BLOCK_VALUES // max(width, 1), 16 * bins)
        self.use_counts(np.sum(run_blocks(count_block, len(data), block), axis=0), data.weights)

    def bins_for(self, rows: int) -> int:
        return self.bins or int(2 * np.cbrt(rows))

    def use_counts(self, counts: Ints, weights: Floats) -> None:
        """Finish fitting, from counts of the rows that `marginals` describes."""
        self.counts = counts
        self.surprises = self._surprise(counts) * weights[: len(counts), None]

    def default_cut(self, scores: Floats) -> float:
        """Sums of log shares have a short tail: about one normal row in 5,000 passes this."""
        middle, upper = np.quantile(scores, [0.5, 0.9])
        return float(upper + 4 * max(upper - middle, 1))

    def check(self, like: Matrix) -> None:
        self.marginals.check(like)
        require(self.counts.ndim == 2 and self.counts.shape[1] > 2)
        require_shapes((like.number_count,), self.per_unit)
        require_shapes((like.number_count, self.counts.shape[1]), self.counts, self.surprises)

    def _add_numbers(self, numbers: Floats, weights: Floats, sums: Floats) -> None:
        add_bins(numbers, self.marginals.low, self.per_unit, self.surprises, sums)

    def _as_rare(self, counts: Ints) -> Ints:
        return counts

    def _usual_range(self, position: int) -> Between:
        """The run of bins around the fullest that each hold at least a fifth as much."""
        counts = self.counts[position, :-1]
        peak, thin = counts.argmax(), np.flatnonzero(5 * counts < counts.max())
        ends = [thin[thin < peak].max(initial=-1) + 1, thin[thin > peak].min(initial=len(counts))]
        edges = self.marginals.low[position] + np.array(ends) / self.per_unit[position]
        return Between(*np.minimum(edges, self.marginals.high[position]).tolist())
