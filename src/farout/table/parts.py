"""Cut files into parts that any process can read by itself, with the readers of whole files."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import BinaryIO, Literal

import polars as pl

from farout.runtime.errors import FaroutError
from farout.table.cells import Cells
from farout.table.delimited import as_utf8, read_grid
from farout.table.formats import read_orca, read_with
from farout.table.grid import Oddities, cells_without, other_rows
from farout.table.layout import Layout, check_lines, find_layout, opening_lines, sniff
from farout.table.limits import LONGEST_LINE
from farout.table.model import ReadOptions
from farout.table.orca_binary import read_orca_header
from farout.table.records import read_records
from farout.table.separators import ALIGNED

Format = Literal["text", "parquet", "orca"]
Marks = tuple[tuple[int, int], ...]  # Some rows of a part, each with the byte at which it starts.

_OPENING_BYTES, _OPENING_ROWS = 1 << 16, 1024
_HEAD_BYTES = 1 << 20
_LINES_TRIED, _RECORDS_CHECKED = 200, 3
_LINES_READ = 1000
# Packed files, workbooks, arrays, Arrow, JSON, pages, and text with lone carriage returns.
_READ_WHOLE = re.compile(
    rb"\A(?:\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|PK\x03\x04|\xd0\xcf|\x93NUMPY|ARROW1|%PDF"
    rb'|(?:\xef\xbb\xbf)?\s*(?:(?:\[\s*)?\{\s*"|<[!?h]))|\0|\r[^\n]'
)


@dataclass(eq=False)
class Batch:
    """A part's data rows, how many lines it took up, and what else was on them."""

    cells: Cells
    lines: int = 0
    oddities: Oddities = field(default_factory=Oddities)
    marks: Marks = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class Part(ABC):
    """From `start` to `stop` in one file: bytes of text, or rows of another format."""

    path: Path
    name: str  # The file as the user would name it.
    start: int
    stop: int
    lines_before: int = 0  # Data lines in earlier parts of the file, once they are counted.
    marks: Marks = ()  # Known after a first reading of text that has one row to a line.

    @abstractmethod
    def read(self) -> Batch: ...

    def opening(self) -> "Part":
        """The first few rows."""
        return replace(self, stop=min(self.stop, self.start + _OPENING_ROWS))

    def around(self, row: int) -> tuple[int, int, int]:
        """The start, stop and first row of a short stretch that holds one of its rows."""
        first = row - row % _OPENING_ROWS
        return self.start + first, min(self.start + first + _OPENING_ROWS, self.stop), first

    def between(self, start: int, stop: int, first_row: int) -> "Part":
        return replace(self, start=start, stop=stop, lines_before=self.lines_before + first_row)

    def rows_at_the_rate_of(self, opening: "Part", rows: int) -> float:
        """About how many rows there are, if the opening has so many."""
        return rows * (self.stop - self.start) / max(opening.stop - opening.start, 1)

    def notes(self, oddities: Oddities) -> list[str]:
        """What to say of its file, given the oddities of all the parts."""
        return []


class ParquetPart(Part):
    def read(self) -> Batch:
        rows = pl.scan_parquet(self.path, glob=False, hive_partitioning=False)
        read = rows.slice(self.start, self.stop - self.start).collect
        return Batch(read_with(read, "Parquet", self.name))


class OrcaPart(Part):
    def read(self) -> Batch:
        return Batch(read_orca(self.path, self.name, self.start, self.stop))


@dataclass(frozen=True, kw_only=True, eq=False)
class TextPart(Part):
    layout: Layout
    at_end: bool

    def read(self) -> Batch:
        with self.path.open("rb") as file:
            file.seek(self.start)
            given = file.read(self.stop - self.start)
        content = _in_utf8(given, self.name)
        check_lines(content, self.name)
        header, first_line = self.layout.header, self.layout.first_line + self.lines_before
        layout = replace(self.layout, start=0, first_line=first_line)
        grid = read_grid(content, None, self.name, layout)
        skipped = other_rows(grid, header, self.at_end, self.start <= self.layout.start)
        cells = cells_without(skipped, grid, self.name, header)
        cells.continental = layout.separator == ";"
        marks = _line_marks(given)
        lines = marks[-1][0]
        is_plain = len(cells.frame) == lines + (given[-1:] != b"\n")
        return Batch(cells, lines, Oddities.of(grid, skipped), marks[:-1] if is_plain else ())

    def around(self, row: int) -> tuple[int, int, int]:
        marks = self.marks or ((0, 0),)
        after = bisect_right(marks, row, key=lambda mark: mark[0])
        stop = self.start + marks[after][1] if after < len(marks) else self.stop
        return self.start + marks[after - 1][1], stop, marks[after - 1][0]

    def between(self, start: int, stop: int, first_row: int) -> Part:
        part = super().between(start, stop, first_row)
        return replace(part, at_end=self.at_end and not self.marks)  # type: ignore[call-arg]

    def opening(self) -> Part:
        if self.stop - self.start <= 2 * _OPENING_BYTES:
            return self
        with self.path.open("rb") as file:
            stop = _next_record(file, self.start + _OPENING_BYTES, self.layout)
        return replace(self, stop=stop, at_end=False) if stop < self.stop else self

    def notes(self, oddities: Oddities) -> list[str]:
        return oddities.notes(self.layout.lines_above, self.layout.header, self.layout.header_rows)


def format_in_parts(path: Path) -> Format | None:
    """A file's format, or None if it can only be read whole."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        opening = file.read(4096)
    if opening.startswith(b"PAR1") and b"\0" in opening:
        return "parquet"
    if path.suffix.lower() == ".bin" and b"\0" in opening[:12]:
        return "orca"
    return None if _READ_WHOLE.search(opening) or not opening else "text"


def stored_shape(path: Path, kind: Format) -> tuple[int, int]:
    """The rows and columns of a Parquet or Orca file."""
    if kind == "orca":
        header = read_orca_header(path)
        return header.rows, header.row_words
    rows = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    count = read_with(rows.select(pl.len()).collect, "Parquet", str(path)).frame.item()
    return count, len(rows.collect_schema())


def cut_into_parts(
    paths: Sequence[Path], size: int, options: ReadOptions, known: Collection[str]
) -> list[Part]:
    """Parts of about `size` bytes, in order. `known` are names that the columns may have."""
    parts: list[Part] = []
    for path in paths:
        kind = format_in_parts(path)
        if kind is None:
            raise _only_whole(path)
        if kind == "text":
            own = _text_parts(path, size, options, known)
            known = known or own[0].layout.header or ()
            parts += own
            continue
        rows, columns = stored_shape(path, kind)
        # Row groups are mostly a power of two long, so these parts seldom straddle one.
        step = 1 << max(size // (2 * columns), 2).bit_length() - 1
        make = ParquetPart if kind == "parquet" else OrcaPart
        parts += [
            make(path=path.resolve(), name=str(path), start=start, stop=min(start + step, rows))
            for start in range(0, rows, step)
        ]
    return parts


def _only_whole(path: Path) -> FaroutError:
    if path.is_file():
        with path.open("rb") as file:
            opening = file.read(4096)
        found = _READ_WHOLE.search(opening)
        if found and found[0].startswith(b"\r") and b"\0" not in opening:
            return FaroutError(
                f"{path} ends its lines with CR alone, so it cannot be read in parts. "
                "Save it with LF or CRLF line endings, or allow more with --memory."
            )
    return FaroutError(
        f"{path} can only be read whole, not in parts. Save it as Parquet or as plain CSV "
        "in UTF-8, or allow more with --memory on one machine."
    )


def _text_parts(
    path: Path, size: int, options: ReadOptions, known: Collection[str]
) -> list[TextPart]:
    name, end = str(path), path.stat().st_size
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES) + file.readline(LONGEST_LINE + 1)
        text = _in_utf8(head, name)
        check_lines(text, name)
        separator = sniff(opening_lines(text), name, options.decimal)
        if separator == ALIGNED:
            raise _only_whole(path)
        layout = find_layout(text, separator, name, known, options.header)
        start = layout.start
        if text is not head:
            start = sum(map(len, head.splitlines(keepends=True)[: layout.first_line]))
        count = max(-(-(end - start) // size), 1)
        wanted = (start + (end - start) * i // count for i in range(1, count))
        cuts = sorted({end, *(_next_record(file, near, layout) for near in wanted)})
    return [
        TextPart(path=path.resolve(), name=name, start=a, stop=b, layout=layout, at_end=b == end)
        for a, b in pairwise([start, *cuts])
    ]


def _line_marks(content: bytes) -> Marks:
    """Some lines with their first bytes, and last the count of line feeds with the size."""
    marks = [(0, 0)]
    while (start := marks[-1][1]) < len(content):
        stop = content.find(b"\n", start + _OPENING_BYTES) + 1 or len(content)
        marks.append((marks[-1][0] + content.count(b"\n", start, stop), stop))
    return tuple(marks)


def _in_utf8(content: bytes, source: str) -> bytes:
    try:
        content.isascii() or content.decode()
    except UnicodeDecodeError:
        return as_utf8(content, source)
    return content


def _next_record(file: BinaryIO, position: int, layout: Layout) -> int:
    """Where the next record starts, which a line inside a quoted cell does not.

    From such a line, records come out with an odd quote or the wrong width. A wrong cut would
    leave a quote open in the part before, which is refused, so it cannot pass unnoticed.
    """
    file.seek(position)
    start = position + len(file.readline(LONGEST_LINE))
    lines = [line.decode("latin-1") for line in file.readlines(_OPENING_BYTES)][:_LINES_READ]
    for first in range(min(len(lines), _LINES_TRIED)):
        records = list(islice(read_records(lines[first:], layout.separator), _RECORDS_CHECKED + 1))
        spans = pairwise(first + line for line, _ in records)
        fits = all(
            layout.named_width <= len(cells) <= layout.width
            and "".join(lines[a:b]).count('"') % 2 == 0
            for (a, b), (_, cells) in zip(spans, records, strict=False)
        )
        if fits and len(records) > 1:
            return start + sum(map(len, lines[:first]))
    return start
