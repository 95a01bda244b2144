"""Features: the numbers and category codes that stand for a table's columns."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from farout.runtime.arrays import Floats, Ints
from farout.table.model import Column, Table

Part = Literal["value", "time", "hour", "weekday", "word"]

UNSEEN = -1


@dataclass(frozen=True)
class Feature:
    """One column of a matrix, and the part of the user's column that it comes from.

    A date gives its `time` in seconds since 1970, its `hour` and its `weekday`. `word` marks
    the cells of a number column that hold text.
    """

    column: str
    part: Part = "value"
    weight: float = 1.0
    labels: tuple[str | None, ...] | None = None  # By code, commonest first; None is a blank.
    unit: float = 1.0  # Stored number = value x unit. It is 1 unless squares would overflow.

    @property
    def is_category(self) -> bool:
        return self.labels is not None


def features_of(table: Table, column: Column, weight: float) -> list[Feature]:
    """The features that stand for a column."""
    if column.kind == "category":
        return [Feature(column.name, weight=weight, labels=_labels(table.series(column.name)))]
    return [Feature(column.name, "time" if column.kind == "datetime" else "value", weight)]


def numbers_of(table: Table, features: list[Feature]) -> Floats:
    """The number features of every row. A blank is NaN."""
    if isinstance(table.values, np.ndarray):
        position = {name: index for index, name in enumerate(table.names)}
        wanted = [position[feature.column] for feature in features]
        return table.values if wanted == list(position.values()) else table.values[:, wanted]
    if not features:
        return np.empty((len(table), 0))
    columns = (_number(feature).alias(str(index)) for index, feature in enumerate(features))
    return table.values.select(columns).to_numpy(order="c")


def codes_of(table: Table, feature: Feature) -> Ints:
    """A category's code in every row, or UNSEEN for a value that was not there in fitting."""
    assert feature.labels is not None
    named = {label: code for code, label in enumerate(feature.labels) if label is not None}
    blank = feature.labels.index(None) if None in feature.labels else UNSEEN
    text = table.series(feature.column).cast(pl.String)
    codes = text.replace_strict(named, default=UNSEEN, return_dtype=pl.Int32)
    return np.where(text.is_null().to_numpy(), blank, codes.to_numpy())


def _number(feature: Feature) -> pl.Expr:
    values = pl.col(feature.column)
    if feature.part == "time":
        return values.cast(pl.Datetime("us")).dt.epoch("us") / 1e6
    return values.cast(pl.Float64)


def _labels(values: pl.Series) -> tuple[str | None, ...]:
    counts = values.cast(pl.String).rename("label").value_counts()
    return tuple(counts.sort("count", "label", descending=[True, False])["label"])
