"""The daily and weekly rhythm of a column of dates: which hours and days are the usual ones."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from farout.runtime.arrays import Floats, Ints

DAY = 86_400
DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_QUIET_SHARE = 0.2  # A quiet hour or day has less than this share of a busy one's rows.
_FEWEST_DAYS = 14


def seconds_of(moments: pl.Series) -> Floats:
    """Seconds since 1970, or since midnight for a time of day. A blank is NaN."""
    ticks = moments.to_physical().cast(pl.Float64).to_numpy()
    if isinstance(moments.dtype, pl.Datetime):
        return ticks / {"ms": 1e3, "us": 1e6, "ns": 1e9}[moments.dtype.time_unit]
    return ticks * DAY if moments.dtype == pl.Date else ticks / 1e9


def hours_of(seconds: Floats, day_start: float) -> Floats:
    """The time of day in hours, from `day_start` up to 24 more."""
    return _within(seconds - day_start * 3600, DAY) / 3600 + day_start


def weekdays_of(seconds: Floats) -> Ints:
    """Days of the week, from 0 for Monday, with 7 for a blank."""
    days = _within(np.floor(seconds / DAY) + 3, 7)
    return np.where(np.isnan(days), 7, days).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Calendar:
    """What features need to know of a column of dates. Those of two batches add up."""

    first: float
    last: float
    earliest_hour: float
    latest_hour: float
    by_hour: Ints
    by_weekday: Ints  # Monday to Sunday, then the blanks.
    days: Ints  # Distinct and ascending.

    @classmethod
    def of(cls, moments: pl.Series) -> "Calendar":
        all_seconds = seconds_of(moments)
        seconds = all_seconds[~np.isnan(all_seconds)]
        hours = hours_of(seconds, 0)
        return cls(
            float(seconds.min(initial=np.inf)),
            float(seconds.max(initial=-np.inf)),
            float(hours.min(initial=np.inf)),
            float(hours.max(initial=-np.inf)),
            np.bincount(hours.astype(np.intp) % 24, minlength=24),
            np.bincount(weekdays_of(all_seconds), minlength=8),
            pl.Series(np.floor(seconds / DAY).astype(np.int64)).unique().sort().to_numpy(),
        )

    def __add__(self, other: "Calendar") -> "Calendar":
        return Calendar(
            min(self.first, other.first),
            max(self.last, other.last),
            min(self.earliest_hour, other.earliest_hour),
            max(self.latest_hour, other.latest_hour),
            self.by_hour + other.by_hour,
            self.by_weekday + other.by_weekday,
            np.union1d(self.days, other.days),
        )


def daily_rhythm(counts: Ints) -> tuple[float, bool]:
    """The middle of the quietest stretch of the day, and whether any hour is really quiet.

    Hours are counted from there, so that the one break in the clock falls where the fewest
    rows are, and 23:59 stays beside 00:01.
    """
    apart = np.abs((np.arange(24)[:, None] - np.arange(24) + 12) % 24 - 12)
    crowding = (counts * 0.5**apart).sum(axis=1)
    crowding[[23, 0]] = np.inf  # Midnight is never the break, even where all hours are as busy.
    return float(crowding.argmin()) + 0.5, bool(counts.min() < _QUIET_SHARE * counts.mean())


def shows_weeks(days: Ints) -> bool:
    """Whether dates cover enough weeks, closely enough, for their weekdays to mean something."""
    return len(days) >= _FEWEST_DAYS and np.sort(np.diff(days))[len(days) // 2] <= 14


def weekday_groups(counts: Ints) -> list[list[int]]:
    """The days that occur, commonest first. If some days are quiet, the busy ones are one group.

    Monday against Tuesday is then no difference at all, and a Sunday can count in full.
    """
    busy = np.flatnonzero(counts[:7] >= _QUIET_SHARE * counts[:7].max()).tolist()
    groups = [busy] if len(busy) < 7 else [[day] for day in busy]
    groups += [[day] for day in range(8) if counts[day] and day not in busy]
    return sorted(groups, key=lambda days: -counts[days].sum())


def name_days(days: list[int]) -> str | None:
    """A group of weekdays in words, or None for the blanks."""
    if days == [7]:
        return None
    if len(days) > 2 and days[-1] - days[0] == len(days) - 1:
        return f"{DAY_NAMES[days[0]]} to {DAY_NAMES[days[-1]]}"
    *others, last = (DAY_NAMES[day] for day in days)
    return f"{', '.join(others)} or {last}" if others else last


def _within(values: Floats, period: float) -> Floats:
    return values - np.floor(values / period) * period  # Several times faster than `%`.
