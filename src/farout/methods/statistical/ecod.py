"""Empirical tail probabilities."""

from dataclasses import dataclass

import numpy as np

from farout.methods.evidence import Between
from farout.methods.parameters import learned
from farout.methods.requirements import require, require_shapes
from farout.methods.statistical.additive import Additive
from farout.methods.statistical.columns import each_sorted
from farout.methods.statistical.lookup import add_tails
from farout.methods.statistical.marginals import Marginals, rows_at_most
from farout.runtime.arrays import Floats, Ints, frozen
from farout.table.matrix import Matrix

_CACHED_LEVELS = 1 << 17  # In longer columns, searches in random order mostly wait for memory.
_SORTED_ROWS = 1 << 16


@dataclass(kw_only=True, eq=False)
class ECOD(Additive):
    """Rows that are in the tails of many columns at once, with nothing to tune.

    The score is the sum over columns of the negative log share of rows at least as far out in
    the nearer tail. A category's tail is the rows whose category is at least as rare.
    """

    citation = "Li, Zhao, Hu, Botta, Ionescu and Chen, IEEE TKDE 2022"
    alike = "as far out"

    starts: Ints = learned()  # These three are as `add_tails` describes them.
    levels: Floats = learned()
    ranks: Ints = learned()
    surprises: Floats = learned()  # By count of rows.

    def fit(self, data: Matrix) -> None:
        self.marginals = Marginals.of(data)
        columns = each_sorted(data, _steps)
        self.starts = np.cumsum([0, *(len(levels) for levels, _ in columns)])
        self.levels = np.concatenate([np.empty(0), *(levels for levels, _ in columns)])
        self.ranks = np.concatenate([np.empty(0, np.int64), *(ranks for _, ranks in columns)])
        self.surprises = self._surprise(np.arange(len(data) + 1))

    def check(self, like: Matrix) -> None:
        self.marginals.check(like)
        require_shapes((like.number_count + 1,), self.starts)
        require(self.starts.dtype == self.ranks.dtype == np.int64)
        require(self.levels.dtype == self.surprises.dtype == np.float64)
        require(self.starts[0] == 0 and np.all(self.starts[1:] > self.starts[:-1]))
        require_shapes((self.starts[-1],), self.levels, self.ranks)
        require_shapes((self.marginals.rows + 1,), self.surprises)
        require(np.all((self.ranks >= 0) & (self.ranks <= self.marginals.rows)))

    @property
    def _is_long(self) -> bool:
        return len(self.levels) > _CACHED_LEVELS * (len(self.starts) - 1)

    def _block_rows(self, data: Matrix) -> int:
        return _SORTED_ROWS if self._is_long else super()._block_rows(data)

    def _add_numbers(self, numbers: Floats, weights: Floats, sums: Floats) -> None:
        tables, rows = (self.levels, self.ranks, self.surprises), self.marginals.rows
        if not self._is_long:
            add_tails(numbers, self.starts, *tables, weights, rows, sums)
            return
        for j, column in enumerate(map(np.ascontiguousarray, numbers.T)):
            order, terms = np.argsort(column), np.zeros((1, len(column)))
            ascending = frozen(column[order, None])
            add_tails(ascending, self.starts[j : j + 2], *tables, weights[j:], rows, terms)
            sums[min(j, len(sums) - 1)][order] += terms[0]

    def _as_rare(self, counts: Ints) -> Ints:
        return rows_at_most(counts, counts)

    def _usual_range(self, position: int) -> Between:
        column = slice(*self.starts[position : position + 2])
        ranks = self.ranks[column]
        ends = self.levels[column][np.searchsorted(ranks, ranks[-1] * np.array([0.05, 0.95]))]
        return Between(*np.maximum(ends, self.marginals.low[position]).tolist())


def _steps(ascending: Floats) -> tuple[Floats, Ints]:
    padded = np.concatenate([[-np.inf], ascending, [np.inf]])
    ranks = np.flatnonzero(padded[1:] != padded[:-1])
    return padded[ranks], ranks
