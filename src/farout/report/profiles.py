"""Each column's distribution as a small strip, and where a value falls on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from farout.report.survey import sample_rows
from farout.report.values import percentage
from farout.runtime.arrays import Floats
from farout.table.display import describe_value, format_number
from farout.table.features import Feature
from farout.table.model import Table
from farout.table.rhythm import seconds_of

WIDTH, HEIGHT = 160, 20

_BINS = 32
_MOST_BARS = 16
_MOST_ROWS = 50_000
_BEYOND = 9  # How far off the strip a value is drawn when it is out of its range.


@dataclass(frozen=True, eq=False)
class NumberProfile:
    """A histogram of the bulk of a column of numbers or dates."""

    outline: str
    ends: tuple[str, str]
    ordered: Floats
    low: float
    high: float
    comparatives: tuple[str, str]

    def positions(self, cells: pl.Series) -> list[float | None]:
        with np.errstate(over="ignore"):
            shares = (_numbers(cells) - self.low) / (self.high - self.low)
        offsets = np.select([shares < 0, shares > 1], [-_BEYOND, WIDTH + _BEYOND], shares * WIDTH)
        return [None if np.isnan(offset) else round(offset, 1) for offset in offsets.tolist()]

    def remark(self, cell: pl.Series) -> str:
        if np.isnan(value := _numbers(cell)[0]):
            return ""
        count = len(self.ordered)
        below = np.searchsorted(self.ordered, value, "left")
        above = count - np.searchsorted(self.ordered, value, "right")
        if max(below, above) < 0.9 * count:
            return ""
        # Of a sample, nothing can be said about all rows.
        share = min(max(below, above) / count, 1 if count < _MOST_ROWS / 2 else 0.9999)
        return f"{self.comparatives[int(below > above)]} {percentage(share)}"


@dataclass(frozen=True, eq=False)
class CategoryProfile:
    """A bar for each of the commonest categories, and one for all the rest."""

    outline: str
    ends: tuple[str, str]
    ranks: dict[Any, int]
    shares: list[float]

    def positions(self, cells: pl.Series) -> list[float | None]:
        bars = min(len(self.shares), _MOST_BARS)
        ranks = (self.ranks.get(cell) for cell in cells.cast(pl.String))
        return [
            WIDTH + _BEYOND
            if rank is None
            else round((min(rank, bars - 1) + 0.5) * WIDTH / bars, 1)
            for rank in ranks
        ]

    def remark(self, cell: pl.Series) -> str:
        rank = self.ranks.get(cell.cast(pl.String)[0])
        return "new" if rank is None else f"{percentage(self.shares[rank])} of rows"


Profile = NumberProfile | CategoryProfile


def profile_of(table: Table, name: str) -> Profile | None:
    """None for a column that has no distribution to draw."""
    column, cells = table.column(name), table.series(name)
    if column.kind == "category":
        return _category_profile(cells)
    if column.kind not in ("number", "datetime"):
        return None
    values = _numbers(cells[sample_rows(len(cells), _MOST_ROWS)])
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered) or ordered[0] == ordered[-1]:
        return None
    tail = len(ordered) // 200
    low, high = ordered[tail], ordered[-1 - tail]
    low, high = (low, high) if high > low else (ordered[0], ordered[-1])
    within = ordered[(ordered >= low) & (ordered <= high)]
    bins = np.minimum((within / 2 - low / 2) / (high / 2 - low / 2) * _BINS, _BINS - 1).astype(int)
    if column.kind == "number":
        ends, words = (format_number(low, column), format_number(high, column)), ("below", "above")
    else:
        part, unit = (
            (Feature(name, "hour"), 3600) if cells.dtype == pl.Time else (Feature(name, "time"), 1)
        )
        ends = describe_value(part, low / unit), describe_value(part, high / unit)
        words = "before", "after"
    outline = _bars(np.bincount(bins, minlength=_BINS).tolist())
    return NumberProfile(outline, ends, ordered, float(low), float(high), words)


def _category_profile(cells: pl.Series) -> CategoryProfile:
    counted = cells.cast(pl.String).alias("label").value_counts()
    counted = counted.sort("count", "label", descending=[True, False])
    counts = counted["count"].to_list()
    bars = [*counts[: _MOST_BARS - 1], sum(counts[_MOST_BARS - 1 :])][: len(counts)]
    ranks = {label: rank for rank, label in enumerate(counted["label"])}
    return CategoryProfile(_bars(bars), ("common", "rare"), ranks, [n / len(cells) for n in counts])


def _numbers(cells: pl.Series) -> Floats:
    return seconds_of(cells) if cells.dtype.is_temporal() else cells.cast(pl.Float64).to_numpy()


def _bars(counts: list[int]) -> str:
    """An SVG path. The square root keeps small bars visible."""
    step, most = WIDTH / len(counts), max(counts)
    heights = {i: max(HEIGHT * (count / most) ** 0.5, 1) for i, count in enumerate(counts) if count}
    return "".join(
        f"M{i * step:.1f} {HEIGHT}v-{height:.1f}h{step - 1:.1f}V{HEIGHT}z"
        for i, height in heights.items()
    )
