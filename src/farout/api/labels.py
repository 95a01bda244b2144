"""Known outliers that come beside a table instead of in it."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from farout.runtime.arrays import Floats
from farout.runtime.errors import FaroutError
from farout.table.model import Column, Table


def labels_for(table: Table, given: Any) -> Floats:
    """One number for each row of a table, and NaN where the label is blank."""
    try:
        labels = np.asarray(given, np.float64).ravel()
    except (TypeError, ValueError) as error:
        raise FaroutError(
            "The labels must be 1 for an outlier, 0 for a normal row, or blank."
        ) from error
    if len(labels) != len(table):
        raise FaroutError(
            f"There are {len(labels):,} labels, but {table.source} has {len(table):,} rows."
        )
    return labels


def with_label_column(table: Table, given: Any) -> Table:
    """The table with the labels as one more column, its last."""
    labels, name = labels_for(table, given), "y"
    while name in table.names:
        name += "_"
    if isinstance(table.values, np.ndarray):
        values: Any = np.column_stack([table.values, labels.astype(table.values.dtype)])
    else:
        values = table.values.with_columns(pl.Series(name, labels, nan_to_null=True))
    columns = (*table.columns, Column(name, "number"))
    return replace(table, values=values, columns=columns)
