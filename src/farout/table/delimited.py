"""Read delimited text: Polars cuts the cells, and every line is accounted for."""

import mmap
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from farout.runtime.arrays import Ints
from farout.runtime.errors import FaroutError
from farout.table.cells import Cells, spread_sample
from farout.table.grid import Grid, data_cells
from farout.table.irregular import read_irregular
from farout.table.layout import Layout, check_lines, find_layout, opening_lines, sniff
from farout.table.model import ReadOptions
from farout.table.numbers import decimal_votes, points_as_thousands
from farout.table.records import Content, read_records, scan_records
from farout.table.separators import ALIGNED, ONE_COLUMN, aligned_to_tabs, are_pairs

_SMALLEST_PARSED_EARLY = 1 << 20
_PLACES_SAMPLED = 100
_WHOLE = re.compile(r"(?:-?[1-9][0-9]{0,17}|0)?")
_PLAIN = re.compile(r"(?:-?(?:[1-9][0-9]{0,14}|0)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)?")


def read_delimited(
    content: Content, path: Path | None, source: str, options: ReadOptions, known: Collection[str]
) -> Cells:
    """The cells of a text file. `path` holds the same bytes as `content`, if any file does."""
    if b"\0\0" not in (opening := content[:4096]) and 4 * opening.count(0) <= len(opening):
        with suppress(UnicodeDecodeError):  # UTF-8 is read where it lies, with no copy.
            return _read_utf8(content, path, source, options, known)
    return _read_utf8(as_utf8(content, source), None, source, options, known)


def as_utf8(content: Content, source: str) -> bytes:
    from charset_normalizer import from_bytes

    text = from_bytes(
        content[:], cp_isolation=["utf_8", "utf_16", "utf_16_le", "cp1252"], threshold=1.0
    ).best()
    if text is None or re.search("[\0-\x08]{2}|\0.*\0", str(text)[:4096], re.DOTALL):
        raise FaroutError(f"{source} is not a table in a known format. Save it as CSV in UTF-8.")
    return str(text).encode()


def _read_utf8(
    content: Content, path: Path | None, source: str, options: ReadOptions, known: Collection[str]
) -> Cells:
    if re.search(b"\r[^\n]", content[:65536]):
        content, path = re.sub(b"\r+\n?", b"\n", content), None
    check_lines(content, source)
    separator = sniff(opening_lines(content), source, options.decimal)
    if separator == ALIGNED:
        content, path, separator = aligned_to_tabs(str(content, "utf-8-sig")), None, "\t"
    layout = find_layout(content, separator, source, known, options.header)
    grid = read_grid(content, path, source, layout)
    cells = data_cells(grid, source, layout.header, layout.lines_above, layout.header_rows)
    cells.continental = separator == ";"
    if separator in (ONE_COLUMN, ",") and cells.frame.width <= 2 and not options.decimal:
        cells.notes += _doubts_about_commas(cells)
    return cells


def _doubts_about_commas(cells: Cells) -> list[str]:
    """Two columns of whole numbers look the same as one with decimal commas."""
    if cells.frame.width == 2 and cells.header:
        return []
    lines = [",".join(map(str, row)) for row in cells.frame.head(_PLACES_SAMPLED).rows()]
    if not are_pairs(lines) or not decimal_votes(lines)[","]:
        return []
    if cells.frame.width == 1:
        return [f"{lines[0]} is taken as one number (if it is two, set --decimal=.)."]
    padded = [line for line in lines if re.search(",0[0-9]", line)]
    return [
        f"{line} is taken as two numbers (if it is one, set --decimal=,)." for line in padded[:1]
    ]


def read_grid(content: Content, path: Path | None, source: str, layout: Layout) -> Grid:
    """All the rows from where the layout says that they start."""
    grid = None
    if not layout.spaced_quotes:
        with suppress(pl.exceptions.PolarsError):
            grid = _read_regular(content, path, source, layout)
    return grid or read_irregular(content, source, layout)


def split_cells(
    data: bytes | Path, layout: Layout, types: list[pl.DataType] | None = None, skip_lines: int = 0
) -> pl.DataFrame:
    """Cut well-formed data lines into cells: one row for each record, empty ones included."""
    types = types or [pl.String()] * layout.width
    return pl.read_csv(
        data,
        has_header=False,
        separator=layout.separator,
        skip_lines=skip_lines,
        schema={str(position): kind for position, kind in enumerate(types)},
        missing_columns="insert",
        glob=False,
    )


def _read_regular(content: Content, path: Path | None, source: str, layout: Layout) -> Grid | None:
    """Read with Polars, or return None if any line needs a closer look."""
    width = layout.named_width

    def split(types: list[pl.DataType] | None = None) -> pl.DataFrame:
        if path and isinstance(content, mmap.mmap):
            return split_cells(path, layout, types, layout.first_line)
        return split_cells(content[layout.start :], layout, types)

    # Parsing plain numbers as they are cut is much faster than making text of them first.
    parsed = None
    types = _plain_types(content, layout) if len(content) > _SMALLEST_PARSED_EARLY else []
    if any(kind != pl.String for kind in types):
        with suppress(pl.exceptions.ComputeError):  # A cell outside the sample is not plain.
            parsed = _with_text_where_needed(split(types), split)
    frame = split() if parsed is None else parsed
    if any(cells.null_count() < len(cells) for cells in frame.get_columns()[width:]):
        return None
    frame = frame[:, :width]
    records = cache(lambda: scan_records(content, layout.start, layout.separator))

    # Polars pads a short row without a word, so where one may be, the cells are counted.
    short = np.empty(0, int)
    if frame.to_series(-1).has_nulls() and not _only_last_rows_are_empty(frame):
        short = np.flatnonzero(records().widths < width)
        is_cut = len(frame) - 1 in short[-1:] and content[-1:] != b"\n"
        if (
            is_cut
            or len(records().widths) != len(frame)
            or frame.to_series(-1).gather(short).count()
        ):
            return None

    def lines() -> Ints:
        if len(records().lines) == len(frame):
            return records().lines + layout.first_line + 1
        return read_irregular(content, source, layout).lines()

    return Grid(frame, lines, short, None if parsed is None else lambda: split()[:, :width])


def _only_last_rows_are_empty(frame: pl.DataFrame) -> bool:
    count = frame.to_series(-1).null_count()
    return all(cells.tail(count).null_count() == count for cells in frame)


def _plain_types(content: Content, layout: Layout) -> list[pl.DataType]:
    """A number type for each column that is plain numbers in lines from all over the file."""
    lines = content[layout.start : layout.start + 16384].split(b"\n")[:-1][:20]
    for start in np.linspace(layout.start, len(content), _PLACES_SAMPLED, False).astype(int):
        begin = content.find(b"\n", start) + 1
        lines.append(content[begin : content.find(b"\n", begin)])
    lines += content[-4096:].split(b"\n")[1:][-10:]
    text = [line.decode(errors="replace") for line in lines if line.count(b'"') % 2 == 0]
    rows = [row for _, row in read_records(text, layout.separator) if len(row) == layout.width]
    types: list[pl.DataType] = []
    for cells in map(set, zip(*rows, strict=True)):
        if cells == {""} or not all(map(_PLAIN.fullmatch, cells)):
            types.append(pl.String())
        elif all(map(_WHOLE.fullmatch, cells)):
            types.append(pl.Int64())
        else:
            is_decimal = decimal_votes(cells)["."] or (
                layout.separator == "," and points_as_thousands(cells) is False
            )
            types.append(pl.Float64() if is_decimal else pl.String())
    return types


def _with_text_where_needed(frame: pl.DataFrame, split: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """Undo early parsing that may have lost something: an infinity, or a code's leading zeros."""
    suspect = []
    for cells in frame:
        if cells.dtype == pl.Float64 and not np.isfinite(float(cells.sum())):
            suspect.append(cells.name)
        elif cells.dtype == pl.Int64:
            widths = {len(str(value)) for value in spread_sample(cells, 100).to_list()}
            if len(widths) == 1 and len(str(cells.min())) < min(widths) > 3:
                suspect.append(cells.name)
    return frame.with_columns(split().select(suspect)) if suspect else frame
