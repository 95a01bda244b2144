"""Labels that the user gives for the rows: a column's name, or one value for each row."""

from typing import Any

import numpy as np
import polars as pl

from farout.runtime.arrays import Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix


def column_named(given: Any) -> tuple[str, ...]:
    """The column that such a parameter holds out, if any."""
    return (given,) if isinstance(given, str) else ()


def answers_of(data: Matrix, given: Any, name: str) -> pl.Series:
    """The labels as text, with null for a blank. `name` is the parameter's."""
    if isinstance(given, str):
        if data.table is None:
            raise FaroutError(f"{name} names a column, but these rows come without their table.")
        data.table.column(given)
        text, words = _as_text(data.table.series(given)), data.table.words(given)
        return text if words is None else text.fill_null(words.cast(pl.String))
    values = np.asarray(given)
    if values.shape != (len(data),):
        raise FaroutError(
            f"{name} must name a column or hold one value for each of the {len(data):,} rows."
        )
    if values.dtype != object:
        return _as_text(pl.Series(values))
    blanks = ("None", "nan", "<NA>", "NaT")
    return pl.Series(
        [None if text in blanks else text for text in map(str, values)], dtype=pl.String
    )


def groups_of(answers: pl.Series) -> tuple[list[str], Ints]:
    """The distinct labels in order, and each row's position among them; -1 for a blank."""
    positions = answers.rank("dense").cast(pl.Int32).fill_null(0).to_numpy() - 1
    return answers.drop_nulls().unique().sort().to_list(), positions


def _as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)
