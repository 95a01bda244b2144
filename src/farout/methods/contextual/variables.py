"""Features as the contextual models see them: standardised numbers, logarithms and keys."""

import calendar
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farout.methods.contextual.kernels import KNOTS, bin_values
from farout.methods.contextual.tails import FARTHEST
from farout.methods.evidence import Between
from farout.runtime.arrays import Floats, Ints, frozen
from farout.table import rhythm
from farout.table.features import Feature
from farout.table.matrix import Matrix

YEAR = 365.2425 * rhythm.DAY

_SEASONS = 48
_FEW_VALUES = 16
_FEWEST_ORDINARY = 12


@dataclass(frozen=True, eq=False)
class Profile:
    """What a number looks like by itself."""

    center: float
    spread: float
    step: float  # The smallest gap between values: no prediction is held to less.
    edges: Floats
    is_discrete: bool = False  # Each value has a bin of its own.
    mode: float | None = None  # A value so common that it is a case apart, as 0 often is.
    log_center: float | None = None  # None unless nearly all values are positive.
    log_spread: float = 1.0
    is_skewed: bool = False

    @classmethod
    def of(cls, values: Floats, feature: Feature, fallback_spread: float) -> "Profile":
        ordered = np.sort(values)
        ordered = ordered[: np.searchsorted(ordered, np.inf)]
        edges = np.full(KNOTS, np.inf)
        if not len(ordered):
            return cls(0.0, fallback_spread, 0.0, edges, True)
        gaps = ordered[1:] - ordered[:-1]
        ends = np.flatnonzero(gaps)
        is_discrete = len(ends) < _FEW_VALUES
        cuts = ends if is_discrete else np.arange(1, KNOTS) * (len(ordered) - 1) // KNOTS
        edges[1 : len(cuts) + 1] = ordered[cuts]
        # One gap is a step only if both sides are common. Otherwise it leads to an outlier.
        has_steps = len(ends) > 1 or (len(ends) == 1 and 2 <= ends[0] < len(ordered) - 3)
        step = float(gaps[ends].min()) if has_steps else 0.0
        mode = _mode(ordered, ends)
        ordinary = ordered if mode is None else ordered[ordered != mode]
        center, spread = _center_and_spread(ordinary)
        basics = (center, spread or fallback_spread, step, edges, is_discrete, mode)
        positive = ordinary[np.searchsorted(ordinary, 0, "right") :]
        if feature.part != "value" or len(positive) < 0.85 * len(ordinary) or not spread:
            return cls(*basics)
        logs = np.log(positive)
        log_center, log_spread = _center_and_spread(logs)
        if log_spread < 0.02:  # The logarithm is then as good as a straight line.
            return cls(*basics)
        trim = len(logs) // 50
        inner = slice(trim, len(logs) - trim)
        is_skewed = positive[inner].std() > 1.03 * logs[inner].std() * np.exp(logs[inner].mean())
        return cls(*basics, log_center, log_spread, bool(is_skewed))

    def standardise(self, values: Floats, logged: bool) -> Floats:
        """Values, or the logarithms of their sizes, about 0. Zero has no logarithm: it is NaN."""
        with np.errstate(divide="ignore", over="ignore"):
            if not logged or self.log_center is None:
                return np.clip((values - self.center) / self.spread, -FARTHEST, FARTHEST)
            logs = np.log(np.abs(values))
        logs[values == 0] = np.nan
        return (logs - self.log_center) / self.log_spread

    def restore(self, low: float, high: float, logged: bool, value: float) -> Between:
        """A standard range in the column's units, and to no more decimals than its values have."""
        ends = np.array([low, high])
        with np.errstate(over="ignore"):
            if logged and self.log_center is not None:
                ends = np.exp(np.minimum(self.log_center + ends * self.log_spread, 700))
            else:
                ends = self.center + ends * self.spread
        if (fineness := self._fineness) and np.abs(ends).max() < 1e11:
            rounded = np.round(ends * fineness)
            if rounded[0] < rounded[1]:  # Rounding must not bring the row's own value inside.
                own = round(min(max(value, -1e12), 1e12) * fineness, 0)
                rounded += (rounded == own) * [
                    value < ends[0] - 1e-9,
                    -1 * (value > ends[1] + 1e-9),
                ]
            ends = rounded / fineness
        return Between(*(ends + 0.0).tolist())

    @cached_property
    def _fineness(self) -> int:
        """1 for whole numbers, 100 for two decimals and so on, or 0 for computed values."""
        seen = np.append(self.edges[np.abs(self.edges) < 1e11], min(self.step, 1e11))
        for fineness in (1, 10, 100, 1000, 10_000):
            counts = seen * fineness
            if counts[-1] > 0.5 and np.abs(counts - np.round(counts)).max() < 1e-4:
                return fineness
        return 0


@dataclass(frozen=True, eq=False)
class Layout:
    """The keys that rows can be grouped by: one a feature, then each date's season and weekday."""

    profiles: list[Profile]
    dates: list[int]
    splits: Ints  # The ways to use each key, as rows of key, bits dropped and levels.

    @classmethod
    def of(cls, data: Matrix, sample: Ints) -> "Layout":
        columns = np.ascontiguousarray(data.numbers[sample].T, np.float64)
        profiles = [
            Profile.of(values, feature, float(spread))
            for values, feature, spread in zip(columns, data.features, data.spread, strict=False)
        ]
        dates = [j for j, feature in enumerate(data.features) if feature.period is not None]
        splits: list[tuple[int, int, int]] = []
        for j, feature in enumerate(data.features):
            if j >= len(profiles):
                splits.append((j, 0, level_count(data, j) + 1))
            elif not 0.8 < _years(feature) < 1.8:  # Else the season says the same, and recurs.
                shifts = (0,) if profiles[j].is_discrete else (4, 2, 0)
                splits += [(j, shift, (KNOTS >> shift) + 1) for shift in shifts]
        for at, j in enumerate(dates):
            season = len(data.features) + 2 * at
            if _years(data.features[j]) > 0.8:
                splits += [(season, shift, (_SEASONS >> shift) + 1) for shift in (2, 0)]
            splits.append((season + 1, 0, 8))
        return cls(profiles, dates, np.array(splits, np.int64).reshape(-1, 3))

    def sources(self, feature_count: int) -> Ints:
        """The feature that each key comes from."""
        return np.concatenate([np.arange(feature_count), np.repeat(self.dates, 2)]).astype(np.intp)

    def is_sound(self, like: Matrix) -> bool:
        return (
            len(self.profiles) == like.number_count
            and all(profile.edges.shape == (KNOTS,) for profile in self.profiles)
            and all(0 <= j < like.number_count for j in self.dates)
        )


class Rows:
    """Some rows, column by column. Each derived column is computed once, when first asked for."""

    def __init__(
        self, layout: Layout, data: Matrix, rows: Ints | slice, times: dict[int, Floats]
    ) -> None:
        self.layout, self.features = layout, data.features
        self.stored = np.ascontiguousarray(data.numbers[rows].T, np.float64)
        self.codes = np.ascontiguousarray(data.codes[rows].T)
        self.times = {j: seconds[rows] for j, seconds in times.items()}
        self._keys: dict[int, Ints] = {}
        self._variables: dict[tuple[int, bool], Floats] = {}

    def __len__(self) -> int:
        return int(self.stored.shape[1])

    def values(self, position: int) -> Floats:
        return self.times.get(position, self.stored[position])

    def variable(self, position: int, logged: bool) -> Floats:
        profile = self.layout.profiles[position]
        name = (position, logged and profile.log_center is not None)
        if name not in self._variables:
            self._variables[name] = profile.standardise(self.values(position), logged)
        return self._variables[name]

    def overshoot(self, position: int) -> Floats | float:
        """The square of half the standard distance by which values pass the outer bin edges."""
        profile = self.layout.profiles[position]
        if profile.is_discrete or position in self.layout.dates:
            return 0.0
        values = self.variable(position, profile.is_skewed)
        low, high = profile.standardise(profile.edges[[1, -1]], profile.is_skewed)
        low = low if profile.edges[1] > 0 or not profile.is_skewed else -np.inf
        return (0.5 * np.fmax(np.fmax(values - high, low - values), 0)) ** 2

    def key(self, key: int) -> Ints:
        """Each row's level in a key. An unseen category has level 0."""
        if key not in self._keys:
            self._keys[key] = self._levels(key)
        return self._keys[key]

    @cached_property
    def keys(self) -> Ints:
        count = len(self.features) + 2 * len(self.layout.dates)
        return np.array([self.key(key) for key in range(count)])

    def describe(self, key: int, row: int) -> tuple[Feature, float]:
        """A key as a condition of a reason: a month or weekday by name, else the stored value."""
        if key < len(self.stored):
            return self.features[key], float(self.values(key)[row])
        if key < len(self.features):
            return self.features[key], int(self.codes[key - len(self.stored), row])
        at, is_weekday = divmod(key - len(self.features), 2)
        date = self.layout.dates[at]
        seconds, name = self.values(date)[row], self.features[date].column
        if np.isnan(seconds) or abs(seconds) > 1e15:
            return self.features[date], float(seconds)
        if is_weekday:
            return Feature(name, labels=rhythm.DAY_NAMES), int(self.key(key)[row])
        month = np.datetime64(int(seconds), "s").astype("datetime64[M]").astype(int) % 12
        return Feature(name, labels=tuple(calendar.month_name[1:])), int(month)

    def _levels(self, key: int) -> Ints:
        if key < len(self.stored):
            bins = np.empty(len(self), np.intp)
            bin_values(self.stored[key], frozen(self.layout.profiles[key].edges), bins)
            return bins
        if key < len(self.features):
            return np.add(self.codes[key - len(self.stored)], 1, dtype=np.intp)
        at, is_weekday = divmod(key - len(self.features), 2)
        seconds = np.clip(self.values(self.layout.dates[at]), -1e15, 1e15)
        if is_weekday:
            return rhythm.weekdays_of(seconds)
        years = seconds / YEAR
        seasons = np.minimum((years - np.floor(years)) * _SEASONS, _SEASONS - 1)
        return np.where(np.isnan(seasons), _SEASONS, seasons).astype(np.intp)


def level_count(data: Matrix, position: int) -> int:
    """How many categories a feature had in fitting."""
    labels = data.features[position].labels
    return len(labels) if labels else int(data.codes[:, position - data.number_count].max()) + 1


def true_times(data: Matrix) -> dict[int, Floats]:
    """Dates as given. A matrix holds those just after the fitted period at its end."""
    times = {}
    for j, feature in enumerate(data.features[: data.number_count]):
        if feature.period is not None and data.table is not None:
            seconds = rhythm.seconds_of(data.table.series(feature.column))
            times[j] = np.where(np.isnan(seconds), data.numbers[:, j], seconds)
    return times


def _years(feature: Feature) -> float:
    return (feature.period[1] - feature.period[0]) / YEAR if feature.period else 0.0


def _mode(ordered: Floats, ends: Ints) -> float | None:
    if not len(ends):
        return None
    bounds = np.concatenate([[-1], ends, [len(ordered) - 1]])
    runs = bounds[1:] - bounds[:-1]
    longest = int(runs.argmax())
    count, runs[longest] = int(runs[longest]), 0
    stands_out = count > 0.5 * len(ordered) or count > max(0.05 * len(ordered), 5 * runs.max())
    if stands_out and len(ordered) - count >= _FEWEST_ORDINARY:
        return float(ordered[bounds[longest + 1]])
    return None


def _center_and_spread(ordered: Floats) -> tuple[float, float]:
    """The median, and a standard deviation from the innermost pair of quantiles that differ."""
    last = len(ordered) - 1
    center = float(ordered[last // 2] + ordered[last - last // 2]) / 2
    for share, deviations in ((0.16, 2), (0.025, 4), (0, 6)):
        if width := float(ordered[last - int(share * last)] - ordered[int(share * last)]):
            return center, width / deviations
    return center, 0.0
