"""Features: the numbers and category codes that stand for a table's columns."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from farout.runtime.arrays import Floats, Ints
from farout.table import rhythm
from farout.table.categories import Coded, label_key
from farout.table.model import Column, Spelling, Table

Part = Literal["value", "time", "hour", "weekday", "word"]

UNSEEN = -1

# Rows spread evenly over a period, a day or a week, so distance along it is mostly noise. Such a
# part gets a light weight, which still lets a date that is years out stand far from the rest.
_EVEN_WEIGHT = 0.1
_HOUR_WEIGHT = 0.5
_YEAR = 366 * rhythm.DAY


@dataclass(frozen=True)
class Feature(Spelling):
    """One column of a matrix, and the part of the user's column that it comes from.

    A date gives its `time` in seconds since 1970, its `hour` and its `weekday` (a category).
    `word` is 1 in the cells of a number or date column that hold text, whose value is blank.
    """

    column: str
    part: Part = "value"
    weight: float = 1.0
    labels: tuple[str | None, ...] | None = None  # By code, commonest first; None is a blank.
    unit: float = 1.0  # Stored number = value x unit. It is 1 unless squares would overflow.
    # A column that held no text in fitting has no `word`. Text in a new row takes this value.
    stand_in: float | None = field(default=None, repr=False)
    period: tuple[float, float] | None = field(default=None, repr=False)  # Fitted times.
    timed: bool = field(default=False, repr=False)  # Whether `time` has a time of day.
    day_start: float = field(default=0.0, repr=False)  # `hour` runs from here up to 24 more.
    day_codes: tuple[int, ...] = field(default=(), repr=False)  # Monday to Sunday, then a blank.

    @property
    def is_category(self) -> bool:
        return self.labels is not None


# What a column's features are made from: its labels, its dates, or its least and greatest number.
Outline = Coded | rhythm.Calendar | tuple[float, float]


def features_of(table: Table, column: Column, weight: float) -> list[Feature]:
    """The features that stand for a column."""
    outline: Outline
    if column.kind == "category":
        outline = table.coded(column.name)
    elif isinstance(table.values, np.ndarray):
        return [Feature(column.name, weight=weight)]
    else:
        outline = outline_of(table.series(column.name))
    is_clock = column.kind == "datetime" and table.series(column.name).dtype == pl.Time
    return features_from(outline, column, weight, table.words(column.name) is not None, is_clock)


def outline_of(values: pl.Series) -> rhythm.Calendar | tuple[float, float]:
    if values.dtype.is_temporal():
        return rhythm.Calendar.of(values)
    return float(values.min() or 0), float(values.max() or 0)  # type: ignore[arg-type]


def features_from(
    outline: Outline, column: Column, weight: float, has_words: bool, is_clock: bool
) -> list[Feature]:
    """`is_clock` is for a column of times of day with no dates."""
    if isinstance(outline, Coded):
        return [Feature(column.name, weight=weight, labels=_labels(outline))]
    if isinstance(outline, rhythm.Calendar):
        features = _date_features(outline, column.name, weight, is_clock)
    else:
        features = _number_features(*outline, column, weight)
    return [*features, Feature(column.name, "word", weight)] if has_words else features


def numbers_of(table: Table, features: list[Feature]) -> Floats:
    """The number features of every row. A blank is NaN."""
    if isinstance(table.values, np.ndarray):
        position = {name: index for index, name in enumerate(table.names)}
        wanted = [position[feature.column] for feature in features]
        return table.values if wanted == list(position.values()) else table.values[:, wanted]
    if not features:
        return np.empty((len(table), 0))
    marked = {feature.column for feature in features if feature.part == "word"}
    columns = {
        str(index): _number(table, feature, feature.column in marked)
        for index, feature in enumerate(features)
    }
    return pl.DataFrame(columns).to_numpy(order="c")


def codes_of(table: Table, feature: Feature) -> Ints:
    """A category's code in every row, or UNSEEN for a value that was not there in fitting."""
    assert feature.labels is not None
    if feature.part == "weekday":
        seconds = rhythm.seconds_of(table.series(feature.column))
        return np.array(feature.day_codes)[rhythm.weekdays_of(seconds)]
    coded = table.coded(feature.column)
    code_of = {label: code for code, label in enumerate(feature.labels)}
    if not all(label in code_of for label in coded.labels):
        yes_no = table.column(feature.column).yes_no
        by_key = {label and label_key(label, yes_no): code for label, code in code_of.items()}
        code_of = {
            label: by_key.get(label and label_key(label, yes_no), UNSEEN) for label in coded.labels
        }
    return np.array([code_of[label] for label in coded.labels], np.int32).take(coded.positions)


def _number_features(low: float, high: float, column: Column, weight: float) -> list[Feature]:
    return [
        Feature(
            column.name,
            weight=weight,
            stand_in=_far_beyond(low, high, abs(high) or 1.0),
            prefix=column.prefix,
            suffix=column.suffix,
            decimal=column.decimal,
            thousands=column.thousands,
        )
    ]


def _date_features(
    dates: rhythm.Calendar, name: str, weight: float, is_clock: bool
) -> list[Feature]:
    if not len(dates.days):
        return []
    day_start, has_quiet_hours = rhythm.daily_rhythm(dates.by_hour)
    if is_clock:
        return [Feature(name, "hour", weight, day_start=day_start)]
    first, last = dates.first, dates.last
    features = [
        Feature(
            name,
            "time",
            weight * _EVEN_WEIGHT,
            stand_in=_far_beyond(first, last, _YEAR),
            period=(first, last),
            timed=dates.latest_hour != 0,
        )
    ]
    # Within a single day, the hour would only repeat the time.
    if dates.earliest_hour < dates.latest_hour and last - first > rhythm.DAY:
        share = _HOUR_WEIGHT if has_quiet_hours else _EVEN_WEIGHT
        features.append(Feature(name, "hour", weight * share, day_start=day_start))
    if rhythm.shows_weeks(dates.days):
        features.append(_weekday_feature(name, dates.by_weekday, weight))
    return features


def _weekday_feature(name: str, counts: Ints, weight: float) -> Feature:
    groups = rhythm.weekday_groups(counts)
    code_of = {day: code for code, days in enumerate(groups) for day in days}
    all_days_busy = sum(days != [7] for days in groups) == 7
    return Feature(
        name,
        "weekday",
        weight * _EVEN_WEIGHT if all_days_busy else weight,
        labels=tuple(map(rhythm.name_days, groups)),
        day_codes=tuple(code_of.get(day, UNSEEN) for day in range(8)),
    )


def _far_beyond(low: float, high: float, span_if_constant: float) -> float:
    return min(high + 10 * (high - low or span_if_constant), 1e300)


def _number(table: Table, feature: Feature, has_word_feature: bool) -> pl.Series:
    values, words = table.series(feature.column), table.words(feature.column)
    if feature.part == "word":
        marks = np.zeros(len(table)) if words is None else words.is_not_null()
        return pl.Series(marks).cast(pl.Float64)
    if feature.part == "hour":
        return pl.Series(rhythm.hours_of(rhythm.seconds_of(values), feature.day_start))
    if feature.period is not None:
        values = pl.Series(_within_period(rhythm.seconds_of(values), *feature.period))
    values = values.cast(pl.Float64)
    if words is None or has_word_feature or feature.stand_in is None:
        return values
    return values.set(words.is_not_null(), feature.stand_in)


def _within_period(seconds: Floats, first: float, last: float) -> Floats:
    """Next month's rows are not strange for being next month's: they count as the period's end.

    Only a date further out than a year, and than the period is long, keeps its distance.
    """
    nearest = np.clip(seconds, first, last)
    return np.where(np.abs(seconds - nearest) <= max(last - first, _YEAR), nearest, seconds)


def _labels(coded: Coded) -> tuple[str | None, ...]:
    pairs = zip(coded.labels, coded.counts, strict=True)
    ranked = sorted(pairs, key=lambda pair: (-pair[1], (pair[0] or "").casefold(), pair[0] or ""))
    return tuple(label for label, _ in ranked)
