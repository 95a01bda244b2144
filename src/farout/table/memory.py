"""Tables that are already in memory: arrays, lists, and the frames of any library."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from farout.runtime.arrays import Floats
from farout.runtime.errors import FaroutError
from farout.table.cells import Cells, unique_names
from farout.table.matching import by_position
from farout.table.model import Column, ReadOptions, Table
from farout.table.typed import checked_options, type_cells

_NO_OPTIONS = ReadOptions()


class CellTypeError(FaroutError, TypeError):
    """A cell holds an object that is no value. scikit-learn expects a TypeError for that."""


def cells_in_memory(data: Any) -> Cells | Floats:
    """The cells of anything but a file, or its numbers if it is a plain array of them."""
    if type(data) is np.ndarray:
        return cells_of_array(data)
    if hasattr(type(data), "tocsr"):
        raise FaroutError("The data is sparse, which is not supported. Pass data.toarray().")
    if cells := _frame_cells(data):
        _refuse_empty(cells.frame.shape)
        return cells
    return cells_of_array(_as_array(data))


def table_from_array(
    values: Floats, options: ReadOptions, like: tuple[Column, ...] | None, source: str = "the data"
) -> Table:
    """An array is all numbers, as it stands, unless the user or the fitted table says otherwise."""
    width = values.shape[1]
    if like is None and options.id is None and not options.kinds:
        columns = _array_columns(width)
        if options != _NO_OPTIONS:
            ignored = checked_options(options, [column.name for column in columns], []).ignore
            columns = tuple(
                replace(column, left_out="ignored") if column.name in ignored else column
                for column in columns
            )
        return Table(values, columns, source)
    if like is not None and like is _array_columns(width):
        return Table(values, like, source)
    if like is not None and len(by_position(width, like, source)) == len(like):
        plain = all(column.kind == "number" and not column.labels_rows for column in like)
        if plain and options.id is None:
            return Table(values, like, source)
    names = [column.name for column in _array_columns(width)]
    if like is None:
        numbers = dict.fromkeys(set(names) - {options.id}, "number")
        options = replace(options, kinds={**numbers, **options.kinds})  # type: ignore[dict-item]
    return type_cells(Cells(pl.DataFrame(values, names, orient="row"), source), options, like)


@lru_cache(16)
def _array_columns(width: int) -> tuple[Column, ...]:
    return tuple(Column(f"x{j}", "number", unnamed=True) for j in range(width))


def cells_of_array(values: np.ndarray, source: str = "the data") -> Cells | Floats:
    """Float32 or float64 rows if all cells are numbers, and otherwise cells to be typed."""
    if values.dtype.names and values.ndim == 1:
        _refuse_empty((len(values), len(values.dtype.names)))
        fields = [_series(values[name]) for name in values.dtype.names]
        return replace(_named_cells(values.dtype.names, fields), source=source)
    _refuse_complex(values)
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2:
        raise FaroutError(
            f"The array has {values.ndim} dimensions, but a table has 2. "
            "Reshape it to one row for each thing to be scored."
        )
    _refuse_empty(values.shape)
    kind = values.dtype.kind
    if kind in "fiub" or (kind == "O" and all(map(_is_number, set(map(type, values.flat))))):
        return values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
    columns = {f"x{j}": _series(column) for j, column in enumerate(values.T)}
    return Cells(pl.DataFrame(columns), source)


def _as_array(data: Any) -> np.ndarray:
    if isinstance(data, np.ma.MaskedArray):
        blank: Any = np.nan if data.dtype.kind in "fiub" else None
        return np.where(np.ma.getmaskarray(data), blank, data.data)
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise FaroutError("The rows are not all of one length. Put None for a blank.") from error
    if values.ndim == 0:
        raise FaroutError(
            f"Cannot read a table from {type(data).__name__}. Give a path, a frame or an array."
        )
    return np.array(data, object) if values.dtype.kind == "U" else values


def _refuse_complex(values: np.ndarray) -> None:
    if values.dtype.kind == "c":
        raise FaroutError("Complex data not supported. Give the real and imaginary parts apart.")


def _refuse_empty(shape: tuple[int, ...]) -> None:
    if not shape[0] or not shape[1]:
        lacking, noun = ("columns", "feature") if shape[0] else ("rows", "sample")
        raise FaroutError(
            f"The data has no {lacking}: 0 {noun}(s) (shape={shape}) while a minimum of 1 is "
            "required."
        )


def _frame_cells(data: Any) -> Cells | None:
    """The cells of anything that has named columns."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.Series):
        data = data.to_frame("x0" if data.name is None else data.name)
    if pandas and isinstance(data, pandas.DataFrame):
        cells = _named_cells(list(data.columns), [_from_pandas(part) for _, part in data.items()])
        numbered = list(data.columns) == list(range(data.shape[1]))
        return replace(cells, header=None) if numbered else cells
    if isinstance(data, pl.Series):
        data = data.to_frame(data.name or "x0")
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return cells_of_frame(data)
    if isinstance(data, list | tuple):
        is_records = data and all(isinstance(row, Mapping) for row in data)
        return cells_of_records(data) if is_records else None
    if isinstance(data, Mapping):
        columns = [np.atleast_1d(np.array(column, object)) for column in data.values()]
        if len({column.shape for column in columns}) > 1 or any(c.ndim > 1 for c in columns):
            raise FaroutError("The columns are not all of one length. Put None for a blank.")
        return _named_cells(list(data), [_series(column) for column in columns])
    return _foreign_cells(data)


def _foreign_cells(data: Any) -> Cells | None:
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        stream = pl.Series(data)
        is_table = stream.dtype == pl.Struct
        return cells_of_frame(stream.struct.unnest() if is_table else stream.to_frame("x0"))
    if not hasattr(data, "columns"):
        return None
    import narwhals

    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        return _frame_cells(frame.collect().to_native())
    return cells_of_frame(frame.to_polars()) if isinstance(frame, narwhals.DataFrame) else None


def cells_of_frame(frame: pl.DataFrame, source: str = "the data") -> Cells:
    header = frame.columns
    renamed = frame.clone()
    renamed.columns = unique_names(header)
    return Cells(renamed, source, header)


def cells_of_records(records: Sequence[Mapping[Any, Any]]) -> Cells:
    keys = list({key: None for record in records for key in record})
    return _named_cells(keys, [_from_objects([row.get(key) for row in records]) for key in keys])


def _named_cells(labels: Sequence[object], columns: list[pl.Series]) -> Cells:
    header = [
        " ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in labels
    ]
    return Cells(pl.DataFrame(dict(zip(unique_names(header), columns, strict=True))), header=header)


def _from_pandas(column: Any) -> pl.Series:
    """One column, without pyarrow unless the column is already made with it."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        is_objects = dtype.kind == "O"
        return _series(column.to_numpy(na_value=None) if is_objects else column.to_numpy())
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(column.array.__arrow_array__())
    if dtype.name == "category":
        labels = _from_pandas(dtype.categories.to_series()).cast(pl.String)
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return labels.gather(codes).cast(pl.Categorical)
    if getattr(dtype, "tz", None):
        utc = _series(column.dt.tz_convert(None).to_numpy())
        return _with_zone(utc, _series(column.dt.tz_localize(None).to_numpy()), dtype.tz)
    if dtype.name.startswith("period"):
        return _series(column.dt.to_timestamp().to_numpy())
    values = column.to_numpy(object, na_value=None)
    return _series(values.astype(str) if dtype.name.startswith("interval") else values)


def _with_zone(utc: pl.Series, local: pl.Series, zone: Any) -> pl.Series:
    """Polars knows zones by name. A bare offset has a name only if it is whole hours."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    offset = zone.utcoffset(None)
    if not name and offset is not None and offset.total_seconds() % 3600 == 0:
        name = f"Etc/GMT{-round(offset.total_seconds() / 3600):+}"
    return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(name) if name else local


def _series(values: np.ndarray) -> pl.Series:
    kind = values.dtype.kind
    _refuse_complex(values)
    if kind in "Mm" and np.datetime_data(values.dtype)[0] not in ("ms", "us", "ns"):
        values = values.astype(f"{kind}8[us]")
    if kind == "f" and values.dtype != np.float32:
        values = values.astype(np.float64, copy=False)
    if kind != "O":
        return pl.Series(np.ascontiguousarray(values.astype(str) if kind == "S" else values))
    return _from_objects(values.tolist())


def _checked(cells: list[Any]) -> list[Any]:
    types = set(map(type, cells))
    nested = {kind for kind in types if issubclass(kind, Mapping | list | set | np.ndarray)}
    if nested and any(_is_number(kind) for kind in types - {type(None)}):
        raise CellTypeError(
            f"A column of numbers holds a {nested.pop().__name__}: each argument must be a "
            "string, a number, a date or None."
        )
    return [str(cell) if type(cell) in nested else cell for cell in cells] if nested else cells


def _from_objects(cells: list[Any]) -> pl.Series:
    """Python objects of one type keep it. A mixture is read as its text would be."""
    cells = [None if cell != cell else cell for cell in _checked(cells)]
    types = set(map(type, cells)) - {type(None)}
    if types in ({str}, {bool}, {date}) or (types == {int} and _fit_int64(cells)):
        return pl.Series(cells)
    if types and types != {int} and all(map(_is_number, types)):
        return pl.Series(np.array(cells, np.float64))
    if types == {datetime} and not any(cell and cell.tzinfo for cell in cells):
        return pl.Series(cells)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _fit_int64(cells: list[int | None]) -> bool:
    return max(abs(cell or 0) for cell in cells) < 2**63


def _is_number(kind: type) -> bool:
    return issubclass(kind, Real | Decimal | np.bool_ | type(None))
