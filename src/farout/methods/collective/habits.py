"""Given groups: how each one's rows are distributed, beside how other groups' are."""

import math
from dataclasses import dataclass
from itertools import combinations
from threading import Lock
from typing import NamedTuple

import numpy as np

from farout.methods.collective.groups import Groups
from farout.methods.collective.tallies import chi_squares, oddest_cells
from farout.methods.evidence import MOST_REASONS, Evidence, Explanation, Remark, stored_value
from farout.methods.highdim.ranges import Ranges, cells_in, check_ranges, ranges_of
from farout.methods.statistical.marginals import require
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_tasks
from farout.table.matrix import Matrix
from farout.table.wording import counted

# Ranges of so many sizes, whose edges seldom coincide, so that some range fits any huddle.
_LEVELS, _PAIR_LEVELS = (2, 3, 5, 9, 16, 37, 101, 256), (2, 4)
_FINEST, _MOST_CATEGORIES, _MOST_PAIRED_CATEGORIES = 1024, 2000, 8
_MOST_PAIRS, _MOST_ROWS_FOR_PAIRING, _MOST_PAIRED_FEATURES = 60, 5000, 500
_ROUNDS = 8


@dataclass(eq=False)
class View:
    """One or two features, in cells of one size."""

    features: tuple[int, ...]
    merges: list[Ints]  # For each feature, the cell of each fine range, and last of any new value.
    shares: Floats
    likeness: float  # The correlation between two rows of an ordinary group.

    def cells(self, fine: Ints) -> Ints:
        """Each row's cell, or -1 if its fine range is -2, which does not count."""
        cells = np.zeros(fine.shape[1], np.int32)
        for feature, merge in zip(self.features, self.merges, strict=True):
            cells *= merge[-1] + 1
            cells += np.insert(merge, -1, -(2**15)).astype(np.int32).take(fine[feature])
        return np.maximum(cells, -1, out=cells)


class Verdicts(NamedTuple):
    """For each group: the score, and for each feature and then all pairs, the best evidence."""

    scores: Floats
    parts: Floats
    views: Ints
    cells: Ints
    fine: Ints


@dataclass(eq=False)
class Habits:
    ranges: list[Ranges]
    views: list[View]

    @classmethod
    def of(cls, data: Matrix, groups: Groups) -> "Habits":
        habits = cls(ranges_of(data, _FINEST, _MOST_CATEGORIES), [])
        fine, sizes = habits._fine_cells(data, groups), np.diff(groups.starts)
        # A large group tells more of what is usual than a small one, but cannot outvote the rest.
        votes = np.repeat(1 / (1 + sizes / np.quantile(sizes, 0.75)), sizes)
        wanted: list[tuple[tuple[int, ...], int]]
        wanted = [((j,), level) for j in range(len(data.features)) for level in _LEVELS]
        wanted += [(pair, level) for pair in _pairs(data, fine) for level in _PAIR_LEVELS]
        views = {}
        for features, level in wanted:
            merges = [habits._merge(data, j, level, len(features) > 1) for j in features]
            if all(merge[-1] > 1 for merge in merges) or len(features) == 1:
                key = features, *(merge.tobytes() for merge in merges)
                views[key] = View(features, merges, np.empty(0), 0.0)
        habits.views = list(views.values())
        run_tasks(lambda view: _learn(view, fine, groups.starts, votes), habits.views, "Learning")
        return habits

    def judge(self, data: Matrix, groups: Groups) -> Verdicts:
        """A group's score is its greatest surprise, and what other columns add beyond chance."""
        fine, width, lock = self._fine_cells(data, groups), len(self.ranges), Lock()
        shape = (width + 1, len(groups.starts) - 1)
        best, views, cells = np.zeros(shape), np.zeros(shape, np.int32), np.zeros(shape, np.int32)
        weights = [each.weight if each.part == "value" else 1 for each in data.features]
        pair_count = sum(len(view.features) > 1 for view in self.views)

        def visit(number: int) -> None:
            view, surprises, which = self.views[number], np.empty(shape[1]), np.empty_like(cells[0])
            oddest_cells(
                view.cells(fine), groups.starts, view.shares, view.likeness, surprises, which
            )
            slot = view.features[0] if len(view.features) == 1 else width
            if slot == width:  # Pairs are many, and must tell more than their columns do alone.
                surprises -= math.log(pair_count)
            surprises *= min(weights[j] for j in view.features)
            with lock:
                ties = (surprises == best[slot]) & (number < views[slot])
                at = (surprises > best[slot]) | ties
                best[slot, at], views[slot, at], cells[slot, at] = surprises[at], number, which[at]

        run_tasks(visit, range(len(self.views)), "Comparing groups")
        parts = np.maximum(best - math.log(len(self.views)) - 1, 0)
        every, leading = np.arange(shape[1]), best.argmax(axis=0)
        parts[width] = 0
        paired = np.array([(view.features * 2)[:2] for view in self.views])
        parts[paired[views[leading, every]].T, every] = 0
        parts[leading, every] = best[leading, every]
        return Verdicts(parts.sum(axis=0), parts, views, cells, fine)

    def explain(self, data: Matrix, groups: Groups, verdicts: Verdicts, group: int) -> Explanation:
        rows, parts = groups.rows_of(group), verdicts.parts[:, group]
        fine = verdicts.fine[:, groups.starts[group] : groups.starts[group + 1]]
        contributions = np.zeros(len(data.features))
        evidence: list[Evidence] = []
        for slot in np.argsort(-parts, kind="stable")[: np.count_nonzero(parts)]:
            view, cell = self.views[verdicts.views[slot, group]], verdicts.cells[slot, group]
            size = parts[slot] / len(view.features)
            contributions[list(view.features)] += size
            if len(evidence) >= MOST_REASONS:
                continue
            inside = view.cells(fine) == cell
            own = np.unravel_index(cell, [merge[-1] + 1 for merge in view.merges])
            spans = [
                self._describe(data, j, np.flatnonzero(merge[:-1] == part))
                for j, merge, part in zip(view.features, view.merges, own, strict=True)
            ]
            names = [data.features[j].column for j in view.features]
            for at, j in enumerate(view.features):
                other = f" with {names[1 - at]} {spans[1 - at]}" if len(names) > 1 else ""
                text = (
                    f"{inside.sum():,} of the group's {len(rows):,} rows have {spans[at]}{other}, "
                    f"where {view.shares[cell] * len(rows):,.1f} would be usual"
                )
                value = stored_value(data, rows[inside.argmax()], j)
                evidence.append(Evidence(data.features[j], value, size, Remark(text)))
        evidence.sort(key=lambda item: -item.contribution)
        (name,) = groups.names(np.array([group]))
        return Explanation(contributions, evidence, None, f"{name}: {counted(len(rows), 'row')}")

    def check(self, like: Matrix) -> None:
        check_ranges(self.ranges, like)
        require(self.views)
        for view in self.views:
            require(1 <= len(view.features) == len(view.merges) <= 2 and 0 <= view.likeness <= 1)
            for j, merge in zip(view.features, view.merges, strict=True):
                require(0 <= j < len(self.ranges))
                require(merge.shape == (len(self.ranges[j].counts) + 1,))
                require(merge.min() >= 0 and merge.max() == merge[-1] < 2**15)
            require(view.shares.shape == (math.prod(int(m[-1]) + 1 for m in view.merges),))

    def _fine_cells(self, data: Matrix, groups: Groups) -> Ints:
        fine = cells_in(self.ranges, data)
        for j, feature in enumerate(data.features):
            # Later dates are all held at the end of the fitted period, which is no huddle.
            if feature.period is not None:
                fine[j, np.isin(data.numbers[:, j], feature.period)] = -2
        return fine.take(groups.order, axis=1)

    def _merge(self, data: Matrix, position: int, level: int, is_paired: bool) -> Ints:
        ranges = self.ranges[position]
        if data.features[position].is_category:
            most = _MOST_PAIRED_CATEGORIES if is_paired else _MOST_CATEGORIES
            cells = np.minimum(np.arange(len(ranges.counts)), most - 1)
        else:
            counts = ranges.counts[: len(ranges.counts) - ranges.has_blanks]
            middles = (counts.cumsum() - counts / 2) * level // max(counts.sum(), 1)
            middles = np.append(middles, [level] * ranges.has_blanks)
            cells = np.append(0, (np.diff(middles) > 0).cumsum())
        return np.append(cells, cells[-1] + 1)

    def _describe(self, data: Matrix, position: int, run: Ints) -> str:
        if not len(run):
            return "values unlike any fitted"
        return self.ranges[position].describe(data.features[position], run[0], run[-1])


def _learn(view: View, fine: Ints, starts: Ints, votes: Floats) -> None:
    """The usual shares, and how much ordinary groups differ beyond chance.

    If rows of a group are correlated by r, the mean of its chi-square is 1 + (n - 1) r times that
    of chance. Groups far beyond that are held in, so that odd ones do not excuse themselves.
    """
    cells, count = view.cells(fine), math.prod(int(merge[-1]) + 1 for merge in view.merges)
    totals = np.bincount(cells + 1, votes, count + 1)[1:]
    freedom = max(int(np.count_nonzero(totals)) - 1, 1)
    view.shares = (totals + 0.5 / count) / (totals.sum() + 0.5)
    squares, sizes = np.empty(len(starts) - 1), np.empty(len(starts) - 1)
    chi_squares(cells, starts, view.shares, squares, sizes)
    ratios, others = squares[sizes > 1] / freedom, sizes[sizes > 1] - 1
    if not len(others):
        return
    most = 2.5 + 3 * math.sqrt(2 / freedom)
    likeness = max(float(np.median((ratios - 1) / others)), 0)
    for _ in range(_ROUNDS):
        usual = 1 + others * likeness
        trust = others / usual**2
        excess = np.minimum(ratios, most * usual) - 1
        likeness = min(max(float((trust * excess).sum() / (trust * others).sum()), 0), 1)
    view.likeness = likeness


def _pairs(data: Matrix, fine: Ints) -> list[tuple[int, ...]]:
    """Every pair of columns, or the most correlated where they are many."""
    features = data.features[:_MOST_PAIRED_FEATURES]
    pairs = [
        (i, j)
        for i, j in combinations(range(len(features)), 2)
        if features[i].column != features[j].column
    ]
    if len(pairs) <= _MOST_PAIRS:
        return list(pairs)
    sample = fine[: len(features), :: fine.shape[1] // _MOST_ROWS_FOR_PAIRING + 1].astype(float)
    sample -= sample.mean(axis=1, keepdims=True)
    sample /= np.maximum(np.linalg.norm(sample, axis=1, keepdims=True), 1)
    strength = np.abs(sample @ sample.T).round(9)[tuple(np.transpose(pairs))]
    return [pairs[at] for at in np.sort(np.argsort(-strength, kind="stable")[:_MOST_PAIRS])]
