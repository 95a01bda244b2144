"""Given groups: how each one's rows are distributed, beside how other groups' are."""

import math
from dataclasses import dataclass
from itertools import combinations
from threading import Lock
from typing import NamedTuple

import numpy as np

from farout.methods.collective.groups import Groups
from farout.methods.collective.views import UNCOUNTED, Cells, Moment, View
from farout.methods.evidence import MOST_REASONS, Evidence, Explanation, Remark, stored_value
from farout.methods.highdim.ranges import Ranges, cells_in, check_ranges, ranges_of
from farout.methods.requirements import require
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_tasks
from farout.table.matrix import Matrix
from farout.table.wording import counted

# Ranges of so many sizes, whose edges seldom coincide, so that some range fits any huddle.
_LEVELS, _PAIR_LEVELS = (2, 3, 5, 9, 16, 37, 101, 256), (2, 4)
_FINEST, _MOST_CATEGORIES, _MOST_PAIRED_CATEGORIES = 1024, 2000, 8
_MOST_PAIRS, _MOST_ROWS_FOR_PAIRING, _MOST_PAIRED_FEATURES = 60, 5000, 500
_MOST_TIED_SHARE = 0.3  # With more rows at one value, a mean of few is far from normal.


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
        distinct: dict[object, View] = {}
        for features, level in wanted:
            merges = [habits._merge(data, j, level, len(features) > 1) for j in features]
            if all(merge[-1] > 1 for merge in merges) or len(features) == 1:
                key = features, *(merge.tobytes() for merge in merges)
                distinct[key] = Cells(features, 0.0, merges, np.empty(0))
        habits.views = list(distinct.values())
        for j, each in enumerate(habits.ranges[: data.number_count]):
            counts = each.counts[: len(each.middles)]
            if len(counts) and counts.max() <= _MOST_TIED_SHARE * counts.sum():
                habits.views += [Moment.of(j, each, is_spread) for is_spread in (False, True)]
        run_tasks(lambda view: view.learn(fine, groups.starts, votes), habits.views, "Learning")
        return habits

    def judge(self, data: Matrix, groups: Groups) -> Verdicts:
        """A group's score is its greatest surprise, and what other columns add beyond chance."""
        fine, width, lock = self._fine_cells(data, groups), len(self.ranges), Lock()
        shape = (width + 1, len(groups.starts) - 1)
        best, views, cells = np.zeros(shape), np.zeros(shape, np.int32), np.zeros(shape, np.int32)
        weights = [each.weight if each.part == "value" else 1 for each in data.features]
        pair_count = sum(len(view.features) > 1 for view in self.views)

        def visit(number: int) -> None:
            view = self.views[number]
            surprises, which = view.judge(fine, groups.starts)
            slot = view.features[0] if len(view.features) == 1 else width
            if slot == width:  # Pairs are many, and must tell more than their columns do alone.
                surprises -= math.log(pair_count)
            surprises *= min(weights[j] for j in view.features)
            with lock:
                ties = (surprises == best[slot]) & (number < views[slot])
                at = (surprises > best[slot]) | ties
                best[slot, at], views[slot, at], cells[slot, at] = surprises[at], number, which[at]

        run_tasks(visit, range(len(self.views)), "Comparing groups")
        parts = np.maximum(best - math.log(width) - 2, 0)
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
            shown, remarks = view.describe(fine, cell, self.ranges, data.features)
            for j, remark in zip(view.features, remarks, strict=True):
                value = stored_value(data, rows[shown], j)
                evidence.append(Evidence(data.features[j], value, size, Remark(remark)))
        evidence.sort(key=lambda item: -item.contribution)
        (name,) = groups.names(np.array([group]))
        return Explanation(contributions, evidence, None, f"{name}: {counted(len(rows), 'row')}")

    def check(self, like: Matrix) -> None:
        check_ranges(self.ranges, like)
        require(self.views)
        for view in self.views:
            require(1 <= len(view.features) <= 2 and 0 <= view.likeness <= 1)
            require(all(0 <= j < len(self.ranges) for j in view.features))
            view.check([len(self.ranges[j].counts) for j in view.features])

    def _fine_cells(self, data: Matrix, groups: Groups) -> Ints:
        fine = cells_in(self.ranges, data)
        for j, feature in enumerate(data.features):
            # Later dates are all held at the end of the fitted period, which is no huddle.
            if feature.period is not None:
                fine[j, np.isin(data.numbers[:, j], feature.period)] = UNCOUNTED
        return fine.take(groups.order, axis=1)

    def _merge(self, data: Matrix, position: int, level: int, is_paired: bool) -> Ints:
        ranges = self.ranges[position]
        if data.features[position].is_category:
            most = _MOST_PAIRED_CATEGORIES if is_paired else _MOST_CATEGORIES
            cells = np.minimum(np.arange(len(ranges.counts)), most - 1)
        else:
            middles = np.append(np.floor(ranges.middles * level), [level] * ranges.has_blanks)
            cells = np.append(0, (np.diff(middles) > 0).cumsum())
        return np.append(cells, cells[-1] + 1)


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
