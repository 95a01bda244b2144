"""From rows in any order to series on an even grid of steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from farout.methods.collective.groups import groups_of
from farout.methods.parameters import Columns
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix
from farout.table.model import Table
from farout.table.rhythm import seconds_of

_TIME_NAMES = ("t", "time", "timestamp", "step", "tick", "year")
_LEAST_EVEN_SHARE = 0.6
_MOST_STEPS_A_POINT = 4
_NEARLY_ALL = 0.9


@dataclass(eq=False)
class Timeline:
    """Series end to end, with a hole after each."""

    values: Floats  # Columns by steps, NaN in a hole.
    steps: Ints  # Each row's step, or -1 if it has no time.
    bounds: Ints  # Where each series starts, and where the last ends.
    names: list[str]

    def rows_in(self, start: int, stop: int) -> Ints:
        """The rows of some steps, in order of time."""
        order, steps = self._by_step
        return order[slice(*steps.searchsorted([start, stop]))]

    @cached_property
    def _by_step(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.steps, kind="stable")
        return order, self.steps[order]


class Points:
    """Rows in order of series and time. Those that share a time are one point, at their mean.

    Where most times repeat, the clock is too coarse to tell rows apart, and they stay as they come.
    """

    def __init__(self, data: Matrix, columns: Ints, time: str | None, by: Columns) -> None:
        self.groups = groups_of(data, by)
        clock: Floats = np.arange(len(data), dtype=np.float64)
        if time is not None and data.table is not None:
            clock = _clock(data.table, time)
        rows = np.flatnonzero(~np.isnan(clock))
        if not len(rows):
            raise FaroutError(f"{time!r} has no values, so it cannot put rows in order.")
        if by or np.any(clock[rows[1:]] < clock[rows[:-1]]):
            rows = rows[np.lexsort((clock[rows], self.groups.ids[rows]))]
        series, clock = self.groups.ids[rows], clock[rows]
        is_new = np.append(True, (series[1:] != series[:-1]) | (clock[1:] != clock[:-1]))
        self.is_coarse = bool(is_new.mean() < 0.45)
        is_new |= self.is_coarse
        self.untimed, self.repeats = len(data) - len(rows), len(rows) - int(is_new.sum())
        self.rows, self.point_of_row = rows, is_new.cumsum() - 1
        self.series, self.clock = series[is_new], clock[is_new]
        self.values = data.numbers.T[columns][:, rows].astype(np.float64)
        if self.repeats:
            firsts, present = np.flatnonzero(is_new), ~np.isnan(self.values)
            with np.errstate(invalid="ignore"):
                sums = np.add.reduceat(np.nan_to_num(self.values), firsts, axis=1)
                self.values = sums / np.add.reduceat(present, firsts, axis=1, dtype=np.int64)

    def usual_step(self) -> float | None:
        """The time from one point to the next, or None if that is not even."""
        gaps = np.diff(self.clock)[np.diff(self.series) == 0]
        if self.is_coarse or not len(gaps):
            return None
        step = float(np.quantile(gaps, 0.5, method="lower"))
        return step if np.mean(np.abs(gaps / step - 1) < 0.5) >= _LEAST_EVEN_SHARE else None

    def count_within(self, duration: float) -> int:
        """How many points a duration usually holds."""
        clock = self.clock[self.series == np.bincount(self.series).argmax()]
        return int(np.median(clock.searchsorted(clock + duration) - clock.searchsorted(clock)))

    def lay_out(self, step: float | None, fill: int) -> Timeline:
        """Runs of up to `fill` missing steps are bridged by a line; a longer one stays a hole."""
        jumps = np.ones(len(self.clock) - 1)
        if step is not None:
            jumps = np.maximum(np.rint(np.diff(self.clock) / step), 1)
        ends = np.diff(self.series) != 0
        breaks = ends | (jumps > fill + 1)
        if jumps[~breaks].sum() > _MOST_STEPS_A_POINT * len(jumps):
            breaks |= jumps > _MOST_STEPS_A_POINT
        at = np.append(0, np.where(breaks, 2, jumps).cumsum()).astype(np.int64)
        values = np.full((len(self.values), at[-1] + 2), np.nan)
        values[:, at] = self.values
        spans = np.ones(values.shape[1], np.int64)
        spans[at[:-1][breaks] + 1] = fill + 1
        for column in values:
            _bridge(column, spans, fill)
        steps = np.full(len(self.groups.ids), -1)
        steps[self.rows] = at[self.point_of_row]
        firsts = np.flatnonzero(np.append(True, ends))
        names = self.groups.names(self.series[firsts])
        return Timeline(values, steps, np.append(at[firsts], values.shape[1]), names)


def find_time(table: Table) -> str | None:
    """The date column that tells most rows apart, or else a column of numbers named as a time."""
    usable = [column for column in table.columns if column.left_out in ("", "id")]
    names = [column.name for column in usable if column.kind == "datetime"] or [
        column.name
        for column in usable
        if column.name.casefold() in _TIME_NAMES
        and table.series(column.name).dtype.is_numeric()
        and any(other.kind == "number" and other is not column for other in usable)
        and (column.kind == "id" or _mostly_rises(_clock(table, column.name)))
    ]
    if len(names) < 2:
        return names[0] if names else None
    return max(sorted(names), key=lambda name: table.series(name).n_unique())


def find_by(data: Matrix, time: str) -> Columns:
    """Where times repeat, the column with fewest values within which they do not."""
    assert data.table is not None
    table, clock = data.table, data.table.series(time).to_physical()
    rows_a_time = len(table) / clock.n_unique()
    if rows_a_time < 1.2:
        return ()
    counts = {
        column.name: table.series(column.name).n_unique()
        for column in table.columns
        if column.left_out in ("", "id") and column.name != time
    }
    for name in sorted(counts, key=lambda name: (counts[name], name)):
        # As many values as a measurement has would tell the rows apart by chance.
        most = 2 * rows_a_time if table.column(name).kind == "number" else len(table) / 8
        pairs = pl.DataFrame({"time": clock, "series": table.series(name)})
        if counts[name] <= most and pairs.n_unique() >= _NEARLY_ALL * len(table):
            return (name,)
    return ()


def _mostly_rises(clock: Floats) -> bool:
    """A `time` that goes up and down is a measurement, such as the time that a request took."""
    return bool(np.count_nonzero(clock[1:] >= clock[:-1]) >= _NEARLY_ALL * (len(clock) - 1))


def _clock(table: Table, time: str) -> Floats:
    cells = table.series(time)
    if cells.dtype.is_temporal():
        return seconds_of(cells)
    if not cells.dtype.is_numeric():
        raise FaroutError(f"{time!r} holds neither dates nor numbers, so it cannot be the time.")
    return cells.cast(pl.Float64).to_numpy()


def _bridge(column: Floats, spans: Ints, fill: int) -> None:
    is_hole = np.isnan(column)
    holes, known = np.flatnonzero(is_hole), np.flatnonzero(~is_hole)
    after = known.searchsorted(holes)
    inside = (after > 0) & (after < len(known))
    holes, after, passed = holes[inside], after[inside], spans.cumsum()
    holes = holes[passed[known[after]] - passed[known[after - 1]] <= fill + 1]
    if len(holes):
        column[holes] = np.interp(holes, known, column[known])
