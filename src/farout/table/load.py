"""Turn whatever the user passed into a typed table."""

import os
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from farout.table.model import Column, ReadOptions, Table


def load_table(
    data: Any, options: ReadOptions | None = None, like: tuple[Column, ...] | None = None
) -> Table:
    """Read a path, frame or array. With `like`, match those columns and read them the same way."""
    options = options or ReadOptions()
    if isinstance(data, str | os.PathLike):
        path = Path(data)
        read = pl.read_parquet if path.suffix == ".parquet" else pl.read_csv
        table = load_table(read(path), options, like)
        table.source, table.paths = str(data), (path,)
        return table
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        typed = frame.to_polars()
        columns = tuple(
            Column(
                name,
                "number" if kind.is_numeric() else "datetime" if kind.is_temporal() else "category",
                "ignored" if name in options.ignore or name == options.id else "",
            )
            for name, kind in typed.schema.items()
        )
        return Table(typed, like or columns, id_column=options.id)
    values = np.asarray(data)
    values = values[:, None] if values.ndim == 1 else values
    values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
    return Table(values, like or tuple(Column(f"x{j}", "number") for j in range(values.shape[1])))
