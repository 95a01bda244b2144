"""Ways to look at a group's rows: by their shares in some cells, or by their level and spread.

Each takes the rows' fine ranges (features by rows, group by group) and where the groups start.
A fine range of -1 is a value unlike any fitted, and one of UNCOUNTED does not count.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from farout.methods.collective.tallies import chi_squares, oddest_cells
from farout.methods.highdim.ranges import Ranges
from farout.methods.requirements import require
from farout.runtime.arrays import Floats, Ints
from farout.table.features import Feature

UNCOUNTED = -2

_ROUNDS = 8
_LEAST_VARIANCE = 0.1  # Narrower huddles are for the cells to judge.
_SHARES = np.linspace(0.005, 0.995, 100)
_NORMAL_SCORES = np.array([NormalDist().inv_cdf(share) for share in _SHARES])


@dataclass(eq=False)
class View(ABC):
    features: tuple[int, ...]
    likeness: float  # The correlation between two rows of an ordinary group.

    @abstractmethod
    def learn(self, fine: Ints, starts: Ints, votes: Floats) -> None:
        """Learn what is usual, with a weight for each row."""

    @abstractmethod
    def judge(self, fine: Ints, starts: Ints) -> tuple[Floats, Ints]:
        """Each group's surprise, and the cell that gives it."""

    @abstractmethod
    def describe(
        self, fine: Ints, cell: int, ranges: list[Ranges], features: tuple[Feature, ...]
    ) -> tuple[int, list[str]]:
        """For one group: a row that shows the oddity, and a remark for each feature."""

    @abstractmethod
    def check(self, sizes: list[int]) -> None:
        """`sizes` are the fine ranges of this view's features."""

    def _learn_likeness(self, ratios: Floats, sizes: Floats, freedom: int) -> None:
        """From each group's chi-square over its degrees of freedom.

        If rows of a group are correlated by r, the mean of that is 1 + (n - 1) r. Groups far
        beyond it are held in, so that odd ones do not excuse themselves.
        """
        ratios, others = ratios[sizes > 1], sizes[sizes > 1] - 1
        if not len(others):
            return
        most = 2.5 + 3 * math.sqrt(2 / freedom)
        self.likeness = max(float(np.median((ratios - 1) / others)), 0)
        for _ in range(_ROUNDS):
            usual = 1 + others * self.likeness
            trust = others / usual**2
            excess = np.minimum(ratios, most * usual) - 1
            self.likeness = min(max(float((trust * excess).sum() / (trust * others).sum()), 0), 1)


@dataclass(eq=False)
class Cells(View):
    """One or two features, in cells of one size."""

    merges: list[Ints]  # For each feature, the cell of each fine range, and last of any new value.
    shares: Floats

    def learn(self, fine: Ints, starts: Ints, votes: Floats) -> None:
        cells, count = self._cells(fine), math.prod(self._shape)
        totals = np.bincount(cells + 1, votes, count + 1)[1:]
        freedom = max(int(np.count_nonzero(totals)) - 1, 1)
        self.shares = (totals + 0.5 / count) / (totals.sum() + 0.5)
        squares, sizes = np.empty((2, len(starts) - 1))
        chi_squares(cells, starts, self.shares, squares, sizes)
        self._learn_likeness(squares / freedom, sizes, freedom)

    def judge(self, fine: Ints, starts: Ints) -> tuple[Floats, Ints]:
        surprises, which = np.empty(len(starts) - 1), np.empty(len(starts) - 1, np.int32)
        oddest_cells(self._cells(fine), starts, self.shares, float(self.likeness), surprises, which)
        return surprises, which

    def describe(
        self, fine: Ints, cell: int, ranges: list[Ranges], features: tuple[Feature, ...]
    ) -> tuple[int, list[str]]:
        inside, spans = self._cells(fine) == cell, []
        parts = np.unravel_index(cell, self._shape)
        for j, merge, part in zip(self.features, self.merges, parts, strict=True):
            run = np.flatnonzero(merge[:-1] == part)
            spans.append(
                ranges[j].describe(features[j], *run[[0, -1]]) if len(run) else "new values"
            )
        if len(spans) > 1:
            names = [features[j].column for j in self.features]
            spans = [f"{spans[at]} with {names[1 - at]} {spans[1 - at]}" for at in (0, 1)]
        count = f"{inside.sum():,} of the group's {len(inside):,} rows have"
        usual = f"where {self.shares[cell] * len(inside):,.1f} would be usual"
        return int(inside.argmax()), [f"{count} {span}, {usual}" for span in spans]

    def check(self, sizes: list[int]) -> None:
        require([merge.shape for merge in self.merges] == [(size + 1,) for size in sizes])
        require(all(each.min() >= 0 and each.max() == each[-1] < 2**15 for each in self.merges))
        require(self.shares.shape == (math.prod(self._shape),))

    @property
    def _shape(self) -> list[int]:
        return [int(merge[-1]) + 1 for merge in self.merges]

    def _cells(self, fine: Ints) -> Ints:
        """Each row's cell, or -1 if it does not count."""
        cells = np.zeros(fine.shape[1], np.int32)
        for feature, merge, size in zip(self.features, self.merges, self._shape, strict=True):
            cells *= size
            cells += np.insert(merge, -1, -(2**15)).astype(np.int32).take(fine[feature])
        return np.maximum(cells, -1, out=cells)


@dataclass(eq=False)
class Moment(View):
    """The mean or the mean square of one feature's normal scores.

    A group that is a little high or wide throughout shows here sooner than in any one cell.
    """

    is_spread: bool
    scores: Floats  # By fine range, then for UNCOUNTED and a new value. NaN does not count.

    @classmethod
    def of(cls, position: int, ranges: Ranges, is_spread: bool) -> "Moment":
        scores = np.interp(ranges.middles, _SHARES, _NORMAL_SCORES)
        scores = np.append(scores, [np.nan] * (2 + ranges.has_blanks))
        return cls((position,), 0.0, is_spread, scores)

    def learn(self, fine: Ints, starts: Ints, votes: Floats) -> None:
        own = self.scores[fine[self.features[0]]]
        own, votes = own[~np.isnan(own)], votes[~np.isnan(own)]
        mean = np.average(own, weights=votes)
        self.scores = (self.scores - mean) / np.average((own - mean) ** 2, weights=votes) ** 0.5
        rates, sizes = self._rates(fine, starts)
        self._learn_likeness(2 * sizes * rates, sizes, 1)

    def judge(self, fine: Ints, starts: Ints) -> tuple[Floats, Ints]:
        rates, sizes = self._rates(fine, starts)
        others = np.maximum(sizes - 1, 0)  # As in a cell, the first row earns nothing.
        return others / (1 + others * self.likeness) * rates, np.zeros(len(sizes), np.int32)

    def describe(
        self, fine: Ints, cell: int, ranges: list[Ranges], features: tuple[Feature, ...]
    ) -> tuple[int, list[str]]:
        (j,) = self.features
        rows = np.flatnonzero(~np.isnan(self.scores[fine[j]]))
        rows = rows[np.argsort(fine[j, rows], kind="stable")]
        own = fine[j, rows[[len(rows) // 4, -1 - len(rows) // 4]]]
        quartiles = ranges[j].middles.searchsorted([0.25, 0.75]).clip(0, len(ranges[j].middles) - 1)
        span, usual = (ranges[j].describe(features[j], *ends) for ends in (own, quartiles))
        remark = f"the middle half of the group's rows have {span}, where {usual} is usual"
        return int(rows[len(rows) // 2]), [remark]

    def check(self, sizes: list[int]) -> None:
        require(len(sizes) == 1 and self.scores.shape == (sizes[0] + 2,))

    def _rates(self, fine: Ints, starts: Ints) -> tuple[Floats, Floats]:
        """For each group, the divergence of a normal with its moment, and the rows that count."""
        own = self.scores[fine[self.features[0]]]
        sizes = np.add.reduceat(~np.isnan(own), starts[:-1], dtype=np.float64)
        terms = np.nan_to_num(own) ** (1 + self.is_spread)
        means = np.add.reduceat(terms, starts[:-1]) / np.maximum(sizes, 1)
        if not self.is_spread:
            return means**2 / 2, sizes
        variances = np.maximum(means, _LEAST_VARIANCE)
        return (variances - 1 - np.log(variances)) / 2, sizes
