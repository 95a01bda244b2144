"""Read delimited text: Polars cuts the cells, and every line is accounted for."""

import csv
import mmap
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from farout.runtime.arrays import Ints
from farout.runtime.errors import FaroutError
from farout.table.body import cells_of_grid
from farout.table.cells import Cells, spread_sample
from farout.table.header import extent, filled, is_comment
from farout.table.layout import Layout, check_lines, find_layout, opening_lines, sniff
from farout.table.numbers import decimal_votes
from farout.table.records import Content, read_records, scan_records, split_lines
from farout.table.separators import ALIGNED, aligned_to_tabs

_SMALLEST_PARSED_EARLY = 1 << 20
_PLACES_SAMPLED = 100
_WHOLE = re.compile(r"(?:-?[1-9][0-9]{0,17}|0)?")
_PLAIN = re.compile(r"(?:-?(?:[1-9][0-9]{0,14}|0)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)?")
_MOST_ROWS_IN_LISTS = 50_000


def read_delimited(
    content: Content, path: Path | None, source: str, known: Collection[str]
) -> Cells:
    """The cells of a text file. `path` holds the same bytes as `content`, if any file does."""
    if b"\0\0" not in (opening := content[:4096]) and 4 * opening.count(0) <= len(opening):
        with suppress(UnicodeDecodeError):  # UTF-8 is read where it lies, with no copy.
            return _read_utf8(content, path, source, known)
    from charset_normalizer import from_bytes

    text = from_bytes(
        content[:], cp_isolation=["utf_8", "utf_16", "utf_16_le", "cp1252"], threshold=1.0
    ).best()
    if text is None or re.search("[\0-\x08]{2}|\0.*\0", str(text)[:4096], re.DOTALL):
        raise FaroutError(f"{source} is not a table in a known format. Save it as CSV in UTF-8.")
    return _read_utf8(str(text).encode(), None, source, known)


def _read_utf8(content: Content, path: Path | None, source: str, known: Collection[str]) -> Cells:
    if re.search(b"\r[^\n]", content[:65536]):
        content, path = re.sub(b"\r+\n?", b"\n", content), None
    check_lines(content, source)
    separator = sniff(opening_lines(content), source)
    if separator == ALIGNED:
        content, path, separator = aligned_to_tabs(str(content, "utf-8-sig")), None, "\t"
    layout = find_layout(content, separator, source, known)
    if not layout.spaced_quotes:
        with suppress(pl.exceptions.PolarsError):
            if cells := _read_quickly(content, path, source, layout):
                return cells
    frame, lines, short = _read_slowly(content, source, layout)
    return _cells(frame, source, layout, lambda: lines, short)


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


def _read_quickly(content: Content, path: Path | None, source: str, layout: Layout) -> Cells | None:
    """Read with Polars, or return None if any line needs a closer look."""

    def split(types: list[pl.DataType] | None = None) -> pl.DataFrame:
        if path and isinstance(content, mmap.mmap):
            return split_cells(path, layout, types, layout.first_line)
        return split_cells(content[layout.start :], layout, types)

    types = _plain_types(content, layout) if len(content) > _SMALLEST_PARSED_EARLY else None
    frame = None
    if types and any(kind != pl.String for kind in types):
        with suppress(pl.exceptions.ComputeError):  # A cell outside the sample is not plain.
            frame = split(types)
    is_parsed = frame is not None
    frame = split() if frame is None else frame
    records = cache(lambda: scan_records(content, layout.start, layout.separator))
    named = len(layout.header) if layout.header else layout.width
    if any(cells.null_count() < len(cells) for cells in frame.get_columns()[named:]):
        return None
    frame = frame[:, :named]
    short = np.empty(0, int)
    last = frame.to_series(-1)
    if last.has_nulls() and not _only_last_rows_are_empty(frame):
        if len(records().widths) != len(frame):
            return None
        short = np.flatnonzero(records().widths < named)
        if (last.gather(short).is_not_null()).any():
            return None
    if len(short) and short[-1] == len(frame) - 1 and content[-1:] != b"\n":
        return None
    if is_parsed:
        frame = _with_text_where_needed(frame, split)

    def lines() -> Ints:
        if len(records().lines) == len(frame):
            return records().lines + layout.first_line + 1
        return _read_slowly(content, source, layout)[1]

    return _cells(
        frame, source, layout, lines, short, (lambda: split()[:, :named]) if is_parsed else None
    )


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
            is_decimal = layout.separator == "," or decimal_votes(cells)["."]
            types.append(pl.Float64() if is_decimal else pl.String())
    return types


def _with_text_where_needed(frame, split):  # type: ignore[no-untyped-def]
    """Undo early parsing that may have lost something: an infinity, or a code's leading zeros."""
    suspect = []
    for cells in frame:
        if cells.dtype == pl.Float64 and not np.isfinite(cells.sum()):
            suspect.append(cells.name)
        elif cells.dtype == pl.Int64:
            widths = {len(str(value)) for value in spread_sample(cells, 100).to_list()}
            if len(widths) == 1 and len(str(cells.min())) < min(widths) > 2:
                suspect.append(cells.name)
    return frame.with_columns(split().select(suspect)) if suspect else frame


def _read_slowly(content: Content, source: str, layout: Layout) -> tuple[pl.DataFrame, Ints, Ints]:
    """Read record by record. Gives the cells, the line of each row, and the rows that are short."""
    width = len(layout.header) if layout.header else layout.width
    text = split_lines(str(content[layout.start :], "utf-8"))
    schema = {str(position): pl.String for position in range(width)}
    frames, rows, lines, short = [], [], [], []
    try:
        for line, cells in read_records([*text, "\n"], layout.separator):
            if line == len(text):
                break
            lines.append(line + layout.first_line + 1)
            if len(cells) != width:
                if is_comment(cells, width):
                    cells = ["# " + layout.separator.join(cells)]
                elif extent(cells) > width:
                    raise _too_long(source, lines[-1], cells, layout)
                elif len(cells) < width:
                    short.append(len(lines) - 1)
                    if line == len(text) - 1 and not text[-1].endswith("\n") and filled(cells) > 1:
                        raise FaroutError(
                            f"{source} ends in the middle of line {lines[-1]}, after {len(cells)} "
                            f"of {width} cells. It may have been cut off: fetch or save it again."
                        )
                cells = (cells + [""] * width)[:width]
            rows.append(cells)
            if len(rows) == _MOST_ROWS_IN_LISTS:
                frames.append(pl.DataFrame(rows, schema, orient="row"))
                rows = []
        else:
            raise csv.Error
    except csv.Error:
        raise FaroutError(
            f"{source} has a quote that is never closed, on or just after line "
            f"{(lines or [layout.first_line + 1])[-1]}. Close it, or check that the file is whole."
        ) from None
    frame = pl.concat([*frames, pl.DataFrame(rows, schema, orient="row")])
    return frame.select(pl.all().replace("", None)), np.array(lines, int), np.array(short, int)


def _too_long(source: str, line: int, cells: list[str], layout: Layout) -> FaroutError:
    width = len(layout.header) if layout.header else layout.width
    return FaroutError(
        f"{source}, line {line} has {extent(cells)} cells, but the table has {width} columns. "
        f"Remove the extra cell, or put quotes around any cell that has {layout.separator!r} in it."
    )


def _cells(frame, source, layout, lines, short, read_text=None):  # type: ignore[no-untyped-def]
    cells = cells_of_grid(
        frame,
        source,
        layout.header,
        layout.lines_above,
        layout.header_rows,
        lines,
        short,
        read_text,
    )
    cells.continental = layout.separator == ";"
    return cells
