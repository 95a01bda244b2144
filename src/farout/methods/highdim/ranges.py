"""Cut a column into ranges that hold equal shares of the rows."""

from dataclasses import dataclass

import numpy as np

from farout.methods.requirements import require
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_tasks
from farout.table.display import BLANK, describe_value
from farout.table.features import Feature
from farout.table.matrix import Matrix

_MOST_LABELS = 3


@dataclass(eq=False)
class Ranges:
    """The cells of one feature. Only those that hold fitted rows exist; other values are in -1.

    Equal numbers are never parted, and one that fills a range by itself gets its own. Blanks are
    a cell. Each category is one, except that the rarest share the last.
    """

    lows: Floats  # The least fitted number or code in each cell, ascending. NaN for the blanks.
    highs: Floats
    counts: Ints

    @classmethod
    def of(cls, data: Matrix, position: int, bins: int, most_categories: int) -> "Ranges":
        if position >= data.number_count:
            counts = np.bincount(data.codes[:, position - data.number_count] + 1)
            codes = np.flatnonzero(counts)
            own = codes[:most_categories]
            spans = np.array([own, np.append(own[:-1], codes[-1])], np.float64) - 1
            return cls(spans[0], spans[1], np.add.reduceat(counts, own))
        values = np.sort(data.numbers[:, position]).astype(np.float64)
        present = int(values.searchsorted(np.nan))
        values, blanks = values[:present], len(values) - present
        cuts = (
            values[-(-np.arange(bins) * present // bins).clip(1 - present)] if present else values
        )
        firsts, ends = values.searchsorted(cuts), values.searchsorted(cuts, "right")
        fills_a_range = (ends - firsts > 1) & (ends - firsts >= present / bins) & (ends < present)
        firsts = np.union1d(firsts, ends[fills_a_range])
        ends = np.append(firsts[1:], present)[: len(firsts)]
        lows, highs, counts = values[firsts], values[ends - 1], ends - firsts
        if blanks:
            return cls(np.append(lows, np.nan), np.append(highs, np.nan), np.append(counts, blanks))
        return cls(lows, highs, counts)

    @property
    def has_blanks(self) -> bool:
        return bool(np.isnan(self.lows[-1]))

    @property
    def middles(self) -> Floats:
        """For each range of numbers, the share of the numbers that are below its middle."""
        counts = self.counts[: len(self.counts) - self.has_blanks]
        return (counts.cumsum() - counts / 2) / max(counts.sum(), 1)

    def cells(self, data: Matrix, position: int) -> Ints:
        """Each row's cell. A number is in none if it is further out than the fitted ones span."""
        if position >= data.number_count:
            codes = data.codes[:, position - data.number_count]
            return np.where(codes <= self.highs[-1], self.lows.searchsorted(codes, "right") - 1, -1)
        values = data.numbers[:, position].astype(np.float64)
        last = len(self.lows) - 1 - self.has_blanks
        low, high = self.lows[0], self.highs[last]
        cells = self.lows[1 : last + 1].searchsorted(values, "right")
        cells[~((values >= low - (high - low)) & (values <= high + (high - low)))] = -1
        if self.has_blanks:
            cells[np.isnan(values)] = last + 1
        return cells

    def describe(self, feature: Feature, first: int, last: int) -> str:
        """The values of a run of cells, in words."""
        low, high = self.lows[first], self.highs[last]
        if np.isnan(low):
            return BLANK
        if feature.is_category and high - low >= _MOST_LABELS:
            return f"one of {high - low + 1:,.0f} rare values"
        ends = np.arange(low, high + 1) if feature.is_category else (low, high)
        texts = dict.fromkeys(describe_value(feature, end) for end in ends)
        return (" or " if feature.is_category else " to ").join(texts)


def ranges_of(data: Matrix, bins: int, most_categories: int) -> list[Ranges]:
    return run_tasks(lambda j: Ranges.of(data, j, bins, most_categories), range(len(data.features)))


def cells_in(ranges: list[Ranges], data: Matrix) -> Ints:
    """Features by rows: the cells."""
    cells = np.empty((len(ranges), len(data)), np.int16)

    def locate(position: int) -> None:
        cells[position] = ranges[position].cells(data, position)

    run_tasks(locate, range(len(ranges)))
    return cells


def check_ranges(ranges: list[Ranges], like: Matrix) -> None:
    require(len(ranges) == len(like.features))
    for each in ranges:
        require(each.lows.ndim == 1 and each.lows.shape == each.highs.shape == each.counts.shape)
        require(0 < len(each.lows) < 2**15 and each.counts.min() > 0)
