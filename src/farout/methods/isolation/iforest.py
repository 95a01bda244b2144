"""Isolation forest."""

from dataclasses import dataclass

import numpy as np

from farout.methods.base import Method
from farout.methods.evidence import Between, Explanation, Remark, Usual, explain_rows
from farout.methods.isolation.forest import Forest
from farout.methods.isolation.growing import GROUPS, expected_paths
from farout.methods.parameters import learned, parameter
from farout.methods.requirements import require, require_shapes
from farout.methods.statistical.marginals import Marginals, by_code, rows_at_most
from farout.runtime.arrays import Floats, Ints, frozen
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_MOST_SAMPLED_ROWS = 50_000_000
_WITNESSES = 256
_RARE_SHARE = 0.1
_NEW_BLANK_CHANCE = 0.5
_IN_COMBINATION = Remark("that is unusual beside the row's other values")


@dataclass(kw_only=True, eq=False)
class IsolationForest(Method):
    """A quick first look at any table, and clumps of outliers that hide from their neighbours.

    Each tree splits a small sample at random. The score is 2 to the power of -(mean path /
    c(sample)): about 0.5 for an ordinary row, and near 1 for a row that few splits set apart.
    A column's contribution is how many steps its splits take off the mean path.
    """

    citation = "Liu, Ting and Zhou, ICDM 2008"

    trees: int = parameter(100, "How many trees to grow.", at_least=1, at_most=100_000)
    sample: int = parameter(256, "How many rows each tree is grown on.", at_least=2)
    marginals: Marginals = learned()
    forest: Forest = learned()
    average_path: float = learned()
    witnesses: Floats = learned()  # Some fitted rows' numbers, to tell what is usual.

    def fit(self, data: Matrix) -> None:
        size = min(self.sample, len(data))
        if size * self.trees > _MOST_SAMPLED_ROWS:
            raise FaroutError(
                f"{self.trees:,} trees of {size:,} rows would not fit in memory. "
                f"Set sample to {_MOST_SAMPLED_ROWS // self.trees:,} or less, or grow fewer trees."
            )
        self.marginals = Marginals.of(data)
        self.forest = Forest.grow(data, self._groups(data), self.trees, size, self.seed)
        self.average_path = max(float(expected_paths(size)[-1]), 1.0)
        drawn = np.random.default_rng(self.seed).choice(
            len(data), min(len(data), _WITNESSES), False
        )
        self.witnesses = data.numbers[drawn]

    def score(self, data: Matrix) -> Floats:
        paths = self.average_path - self.forest.savings(data.numbers, self._groups(data))
        for _, kept in self._shortenings(data):
            paths *= kept
        return np.exp2(paths / -self.average_path)

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        chosen = data.take(rows)
        savings = self.forest.savings_by_feature(chosen.numbers, self._groups(chosen))
        paths = self.average_path - savings.sum(axis=1)
        if shortenings := self._shortenings(chosen):
            positions = [position for position, _ in shortenings]
            logs = np.log([kept for _, kept in shortenings])
            total = logs.sum(axis=0)
            savings[:, positions] += (logs * paths * -np.expm1(total) / np.where(total, total, 1)).T
        # In a row that is no stranger than average, the columns that least lengthen its path lead.
        savings -= np.minimum(np.median(savings, axis=1, keepdims=True), 0)
        return explain_rows(
            data, rows, np.maximum(savings, 0), lambda i, at: self.usual(chosen, i, at)
        )

    def default_cut(self, scores: Floats) -> float:
        """Scores stop at 1 and have a short tail, so the cut is set on the log of the path."""
        middle, upper = np.quantile(-np.log(-np.log2(scores)), [0.5, 0.9])
        return float(np.exp2(-np.exp(-(upper + 2.5 * (upper - middle) + 0.05))))

    def check(self, like: Matrix) -> None:
        self.marginals.check(like)
        self.forest.check(like)
        require(self.average_path >= 1)
        require_shapes((len(self.witnesses), like.number_count), self.witnesses)

    def _groups(self, data: Matrix) -> Ints:
        groups = np.empty(data.codes.shape, np.uint8)
        for j, counts in enumerate(self.marginals.counts):
            groups[:, j] = by_code(_group_categories(counts), data.codes[:, j])
        return frozen(groups)

    def _shortenings(self, data: Matrix) -> list[tuple[int, Floats]]:
        """For each feature with values that fitting never met, the share of each path that stays.

        Had such a value been in the sample, a split on its column would have some chance of
        cutting it off. A certain cut leaves less than one step, which no fitted row can match.
        """
        fitted = self.marginals
        chances = {j: gaps / (1 + gaps) for j, gaps in fitted.beyond(data)}
        for j in np.flatnonzero((data.summary.blanks > 0) & (fitted.blanks == 0)).tolist():
            chances[j] = chances.get(j, 0) + _NEW_BLANK_CHANCE * np.isnan(data.numbers[:, j])
        for j, counts in enumerate(fitted.counts):
            if (unseen := by_code(counts == 0, data.codes[:, j])).any():
                # The more categories occurred only once, the less a new one should startle.
                chances[data.number_count + j] = unseen / (1 + np.count_nonzero(counts == 1))
        most = 1 - 1 / (3 * self.average_path)
        weights = np.minimum(data.weights, 1)
        return [(j, (1 - most * chance) ** weights[j]) for j, chance in chances.items()]

    def usual(self, data: Matrix, row: int, position: int) -> Usual:
        """What to set a cell beside in a reason."""
        if share := self.marginals.share(data, row, position):
            return share if share.fraction < _RARE_SHARE else _IN_COMBINATION
        values = np.sort(self.witnesses[:, position])
        present = int(np.count_nonzero(values == values))
        if not present:
            return Remark("the column is usually blank")
        trimmed = max(present // 20, int(present >= 4))
        low, high = float(values[trimmed]), float(values[present - 1 - trimmed])
        return _IN_COMBINATION if low <= data.numbers[row, position] <= high else Between(low, high)


def _group_categories(counts: Ints) -> Ints:
    """A group for each category: its own if there are few, else one shared by the equally rare."""
    seen, rows = counts > 0, counts.sum()
    if np.count_nonzero(seen) < GROUPS:
        return np.where(seen, seen.cumsum(), 0)
    half = GROUPS // 2
    common = half - 1 + np.ceil(half * rows_at_most(counts, counts) / rows)
    # Only a category that is far rarer than most gets a thin group, which isolates quickly.
    tail = np.maximum(rows_at_most(counts, 4 * counts), 1) / rows
    rare = np.maximum(half + np.floor(np.log2(half * tail)), 1)
    return np.where(seen, np.where(tail < 1 / half, rare, common), 0).astype(np.uint8)
