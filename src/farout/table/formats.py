"""Tell a file's format by its first bytes, and read it with that format's library."""

import io
import re
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import polars as pl

from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.cells import Cells, as_json
from farout.table.delimited import read_delimited
from farout.table.grid import NoRowsError
from farout.table.limits import check_columns
from farout.table.memory import cells_of_array, cells_of_frame, cells_of_records
from farout.table.model import ReadOptions
from farout.table.records import Content
from farout.table.sources import unpack

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')
_PAGE = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml)|%PDF", re.IGNORECASE)
_BINARY_SUFFIXES = (".parquet", ".pq", ".arrow", ".feather", ".ipc", ".npy", ".xlsx")
_DEEPEST_JSON = 64


def read_file(
    content: Content, path: Path | None, source: str, options: ReadOptions, known: Collection[str]
) -> Cells | Floats:
    """The cells of one file, or its numbers if it is an array."""
    suffix = path.suffix.lower() if path else ""
    unpacked = unpack(content, source)
    if unpacked is not content:
        content, path = unpacked, None
    opening = content[:1024]
    if opening.startswith(_WORKBOOK):
        from farout.table.excel import read_workbook

        return read_workbook(content[:], source, options, known)
    if not opening:
        raise FaroutError(f"{source} is empty. Give a file with a table in it.")
    if opening.startswith(b"\x93NUMPY"):
        return _read_array(content, path, source)
    if suffix == ".bin" and path and b"\0" in opening[:12]:
        return read_orca(path, source)
    data = path.resolve() if path and not isinstance(content, bytes) else content[:]
    if opening.startswith(b"PAR1") and (b"\0" in opening or suffix in _BINARY_SUFFIXES):
        return read_with(lambda: pl.read_parquet(data, glob=False), "Parquet", source)
    if opening.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
        read = pl.read_ipc if opening.startswith(b"ARROW1") else pl.read_ipc_stream
        return read_with(lambda: read(content[:]), "Arrow", source)
    if found := _JSON.match(opening):
        return _read_json(content[:].removeprefix(b"\xef\xbb\xbf"), bool(found[1]), source)
    if suffix in (".jsonl", ".ndjson"):
        return _read_json_by_line(content[:], source)
    if suffix == ".json" or _PAGE.match(opening) or opening.startswith(b"\x28\xb5\x2f\xfd"):
        raise FaroutError(f"{source} is not a table in a known format. Save it as CSV in UTF-8.")
    if suffix in _BINARY_SUFFIXES and b"\n" not in opening:
        raise FaroutError(f"{source} is not a whole {suffix} file. Fetch or save it again.")
    return read_delimited(content, path and path.resolve(), source, options, known)


def read_with(read: Callable[[], pl.DataFrame], format_name: str, source: str) -> Cells:
    try:
        frame = read()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise FaroutError(
            f"{source} cannot be read as {format_name} ({str(error).splitlines()[0][:150]}). "
            "It may be cut off or damaged: fetch or save it again."
        ) from error
    check_columns(frame.width, source)
    if frame.is_empty():
        raise NoRowsError(f"{source} has no rows. Give a file with data in it.")
    return cells_of_frame(frame, source)


def _read_array(content: Content, path: Path | None, source: str) -> Cells | Floats:
    try:
        if path and not isinstance(content, bytes):
            values = np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
        else:
            values = np.load(io.BytesIO(content), allow_pickle=False)
    except (ValueError, EOFError, MemoryError, SyntaxError) as error:
        raise FaroutError(
            f"{source} is cut off, or holds Python objects, which are never loaded. "
            "Save it again as an array of numbers."
        ) from error
    return cells_of_array(values, source)


def read_orca(path: Path, source: str, start: int = 0, stop: int | None = None) -> Cells:
    from farout.table.orca_binary import MISSING_CODE, MISSING_NUMBER, read_orca_binary

    file = read_orca_binary(path, start, stop)
    columns = {"record": pl.Series(file.ids).cast(pl.String)}
    for position, numbers in enumerate(file.numbers.T, 1):
        columns[f"number_{position}"] = pl.Series(
            np.where(numbers == MISSING_NUMBER, np.nan, numbers)
        )
    for position, codes in enumerate(file.codes.T, 1):
        labels = pl.Series(codes.copy()).replace(MISSING_CODE, None).cast(pl.String)
        columns[f"category_{position}"] = labels.cast(pl.Categorical)
    cells = read_with(lambda: pl.DataFrame(columns), "Orca's binary", source)
    cells.id_column = "record"
    return cells


def _read_json(content: bytes, is_array: bool, source: str) -> Cells:
    _check_nesting(content, source)

    def read() -> pl.DataFrame:
        reader = pl.read_json if is_array else pl.read_ndjson
        frame = reader(io.BytesIO(content), infer_schema_length=None)
        while nested := [name for name, kind in frame.schema.items() if kind == pl.Struct]:
            check_columns(frame.width, source)
            frame = frame.unnest(nested, separator=".")
        return frame

    def lines() -> Ints:
        return np.flatnonzero([bool(line.strip()) for line in content.splitlines()]) + 1

    try:
        cells = read_with(read, "JSON", source)
    except FaroutError:
        if is_array:
            raise
        cells = _read_json_by_line(content, source)
    cells.find_lines = None if is_array else lines
    return cells


def _read_json_by_line(content: bytes, source: str) -> Cells:
    """Python's reader takes the NaN that Python writes, and can name a broken line."""
    import json

    records = []
    for number, line in enumerate(content.splitlines(), 1):
        try:
            records += [dict(_flattened(json.loads(line)))] if line.strip() else []
        except (ValueError, AttributeError, RecursionError) as error:
            raise FaroutError(
                f"{source}, line {number} is not a whole JSON object. Give one object to a line."
            ) from error
    if not any(records):
        raise FaroutError(f"{source} has no rows. Give a file with data in it.")
    cells = cells_of_records(records)
    cells.source = source
    return cells


def _flattened(record: dict[str, object], prefix: str = "") -> list[tuple[str, object]]:
    pairs = []
    for key, value in record.items():
        name = prefix + key
        pairs += (
            _flattened(value, f"{name}.")
            if isinstance(value, dict)
            else [(name, as_json(value) if isinstance(value, list) else value)]
        )
    return pairs


def _check_nesting(content: bytes, source: str) -> None:
    """Parsers recurse, so refuse brackets that are nested absurdly deep."""
    brackets = content.translate(None, bytes(set(range(256)) - set(b"[]{}\n")))
    if re.search(rb"[\[{]{%d}" % _DEEPEST_JSON, brackets.replace(b"[]", b"").replace(b"{}", b"")):
        raise FaroutError(f"{source} nests over {_DEEPEST_JSON} levels, the limit. Flatten it.")
