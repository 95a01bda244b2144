"""Learn how a table becomes a matrix, and encode other tables in the same way."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal, get_args

import numpy as np

from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError, unknown_name
from farout.table.features import Feature, codes_of, features_of, numbers_of
from farout.table.matching import name_key
from farout.table.matrix import Matrix
from farout.table.model import Column, Table
from farout.table.summary import Summary

Scale = Literal["standard", "robust", "range", "none"]
Describe = Callable[[Table, Column, float], list[Feature]]  # The features of a weighted column.

# Between these magnitudes, sums of squares and products of squares stay finite and above zero.
_SMALLEST, LARGEST_PLAIN = 1e-60, 1e60
_INFINITY = r"(?i)^\s*[-+]?(inf(inity)?|∞|[0-9.]+e\+?[0-9]{3,})\s*$"
_NORMAL_IQR = 1.3489795003921634


@dataclass(frozen=True, eq=False)
class Encoding:
    """What was learnt about the columns in fitting."""

    columns: tuple[Column, ...]
    features: tuple[Feature, ...]
    center: Floats
    spread: Floats

    def encode(self, table: Table, *, foreign: bool = False) -> Matrix:
        """Encode a table that was read like the fitted one."""
        numbers, codes = _values(table, self.features)
        _refuse_infinite(table, self.features, numbers)
        numbers = _in_units(numbers, self.features)
        return Matrix(numbers, codes, self.features, self.center, self.spread, foreign, table)


def fit_encoding(
    table: Table,
    scale: Scale = "standard",
    weights: Mapping[str, float] | None = None,
    held_out: Collection[str] = (),
    describe: Describe = features_of,
) -> tuple[Encoding, Matrix]:
    """Learn an encoding from a table, and encode it. `held_out` columns give no features."""
    if scale not in get_args(Scale):
        raise unknown_name("scale", scale, get_args(Scale))
    features = _choose_features(table, weights or {}, held_out, describe)
    numbers, codes = _values(table, features)
    width = numbers.shape[1]
    matrix = Matrix(numbers, codes, features, np.zeros(width), np.ones(width), table=table)
    magnitude = np.maximum(-matrix.summary.low, matrix.summary.high)
    if np.any((magnitude > LARGEST_PLAIN) | ((magnitude > 0) & (magnitude < _SMALLEST))):
        _refuse_infinite(table, features, numbers)
        features = _with_safe_units(features, magnitude, scale)
        matrix = replace(matrix, numbers=_in_units(numbers, features), features=features)
    matrix.center, matrix.spread = center_and_spread(matrix.summary, scale, matrix.numbers)
    return Encoding(table.columns, features, matrix.center, matrix.spread), matrix


def _check_weights(table: Table, weights: Mapping[str, float]) -> None:
    for name, weight in weights.items():
        if name not in table.names:
            raise unknown_name("column", name, table.names)
        if not isinstance(weight, Real) or not 0 <= float(weight) <= LARGEST_PLAIN:
            raise FaroutError(
                f"The weight of {name!r} is {weight!r}. Give a finite number of 0 or more."
            )


def _choose_features(
    table: Table,
    weights: Mapping[str, float],
    held_out: Collection[str],
    describe: Describe,
) -> tuple[Feature, ...]:
    _check_weights(table, weights)
    columns = [
        column
        for column in table.columns
        if column.left_out in ("", "constant")
        and column.name not in held_out
        and weights.get(column.name, 1)
    ]
    if not isinstance(table.values, np.ndarray):
        # With one order for any order of the columns, even rounding and random draws agree.
        columns.sort(key=lambda column: (name_key(column.name), column.name))
    features = [
        feature
        for column in columns
        for feature in describe(table, column, float(weights.get(column.name, 1)))
    ]
    return tuple(sorted(features, key=lambda feature: feature.is_category))


def _values(table: Table, features: tuple[Feature, ...]) -> tuple[Floats, Ints]:
    _refuse_written_infinity(table, features)
    numbers = numbers_of(table, [feature for feature in features if not feature.is_category])
    categories = features[numbers.shape[1] :]
    codes = np.empty((len(table), len(categories)), np.int32)
    for position, feature in enumerate(categories):
        codes[:, position] = codes_of(table, feature)
    return numbers, codes


def _refuse_infinite(table: Table, features: tuple[Feature, ...], numbers: Floats) -> None:
    found = np.isinf(numbers)
    if found.any():
        row, position = divmod(int(found.argmax()), numbers.shape[1])
        raise infinite(table.place(row), features[position].column)


def _refuse_written_infinity(table: Table, features: tuple[Feature, ...]) -> None:
    """In a text file an infinity is a stray word. It gets the answer that a stored one does."""
    if isinstance(table.values, np.ndarray):
        return
    for name in dict.fromkeys(feature.column for feature in features):
        words = table.words(name)
        if words is not None and len(rows := words.str.contains(_INFINITY).arg_true()):
            raise infinite(table.place(rows[0]), name)


def infinite(place: str, column: str) -> FaroutError:
    return FaroutError(
        f"{place}: {column!r} is infinite. "
        "Replace it with a number or a blank, or ignore the column."
    )


def _with_safe_units(
    features: tuple[Feature, ...], magnitude: Floats, scale: Scale
) -> tuple[Feature, ...]:
    """Bring extreme columns near 1 by a power of two, which changes no digit."""
    changed = list(features)
    for position, size in enumerate(magnitude):
        # A tiny column is harmless beside others, but alone it would make every row tie.
        if scale == "none" and (size > LARGEST_PLAIN or 0 < size == magnitude.max() < _SMALLEST):
            raise FaroutError(
                f"{features[position].column!r} reaches {size:.3g}, too "
                f"{'large' if size > 1 else 'small'} to use unscaled. "
                "Choose a scale other than 'none'."
            )
        if scale != "none" and size and not _SMALLEST <= size <= LARGEST_PLAIN:
            exponent = min(max(math.frexp(size)[1], -1000), 1000)
            changed[position] = replace(features[position], unit=2.0**-exponent)
    return tuple(changed)


def _in_units(numbers: Floats, features: tuple[Feature, ...]) -> Floats:
    units = [feature.unit for feature in features[: numbers.shape[1]]]
    if all(unit == 1 for unit in units):
        return numbers
    with np.errstate(over="ignore"):
        return np.clip(numbers * np.array(units), -1e300, 1e300)


def center_and_spread(summary: Summary, scale: Scale, numbers: Floats) -> tuple[Floats, Floats]:
    """Only the robust scale needs the `numbers` themselves."""
    if scale == "none":
        return np.zeros_like(summary.mean), np.ones_like(summary.mean)
    if scale == "standard":
        center, spread = summary.mean, summary.deviation
    elif scale == "range":
        center, spread = summary.low, summary.high - summary.low
    else:
        center, spread = summary.mean.copy(), summary.deviation.copy()
        for position in np.flatnonzero(summary.high > summary.low):
            values = numbers[:, position].astype(np.float64)
            lower, center[position], upper = np.nanpercentile(values, [25, 50, 75])
            if upper > lower:  # Otherwise most rows share one value, and the deviation stays.
                spread[position] = (upper - lower) / _NORMAL_IQR
    # A constant column's own size is its only yardstick that does not depend on its units.
    constant_spread = np.where(center != 0, np.abs(center), 1.0)
    return center, np.where(spread > 0, spread, constant_spread)
