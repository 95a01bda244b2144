"""Work out, from the start of a text file, how its cells are laid out."""

import codecs
from collections.abc import Collection
from dataclasses import dataclass

from farout.runtime.errors import FaroutError
from farout.table.header import filled, find_header
from farout.table.limits import LONGEST_LINE, check_columns
from farout.table.records import Content, read_records, split_lines
from farout.table.separators import find_separator

_OPENING_LINES = 100
_MOST_OPENING_LINES = 100_000
_OPENING_BYTES = 1 << 19


@dataclass(frozen=True)
class Layout:
    """All that is needed to cut any run of a file's data lines into cells."""

    separator: str
    header: list[str] | None
    width: int  # Cells in a data row, counting any empty ones after the last name.
    start: int  # The byte at which the data rows begin.
    first_line: int  # Their first line, from 0.
    lines_above: int  # Titles, comments and empty lines above the table.
    header_rows: int
    spaced_quotes: bool  # A space comes before opening quotes, which Polars would keep as text.

    @property
    def named_width(self) -> int:
        return len(self.header) if self.header else self.width


def opening_lines(content: Content) -> list[str]:
    """The first lines, up to a hundred that are neither empty nor comments."""
    end = len(codecs.BOM_UTF8) if content[:3] == codecs.BOM_UTF8 else 0
    start, rows = end, 0.0
    for _ in range(_MOST_OPENING_LINES):
        if end >= len(content) or rows >= _OPENING_LINES or (rows > 5 and end > _OPENING_BYTES):
            break
        line_start, end = end, content.find(b"\n", end) + 1 or len(content)
        text = content[line_start : min(end, line_start + 200)].strip(b",;\t\r\n ")
        if text[:2] not in (b"", b"#", b"# ", b"##"):
            rows += 0.1 if text.startswith(b"#") else 1  # #1017 is data, but #KEY may be a setting.
    return split_lines(content[start:end].decode())


def check_lines(content: Content, source: str) -> None:
    """Refuse an endless line, by looking for a line break at strides through the file."""
    start = 0
    while start + LONGEST_LINE < len(content):
        end = content.rfind(b"\n", start, start + LONGEST_LINE + 1)
        if end < 0:
            raise FaroutError(
                f"{source} has a line of over {LONGEST_LINE >> 20} MB, which is the limit. "
                "Check that it is a table with one row to a line."
            )
        start = end + 1


def sniff(lines: list[str], source: str, decimal: str | None = None) -> str:
    """The separator of a file that starts with these lines."""
    if not any(line.strip(',;|"\t\r\n ') for line in lines):
        raise FaroutError(f"{source} is empty. Give a file with a table in it.")
    check_columns(max(lines[-1].count(mark) for mark in ",;\t|") // 2, source)
    return find_separator(lines, decimal)


def find_layout(
    content: Content,
    separator: str,
    source: str,
    known: Collection[str],
    has_header: bool | None = None,
) -> Layout:
    """Find the header and the first data line. `known` are names that the columns may have."""
    lines = opening_lines(content)
    starts, rows = zip(*read_records(lines, separator), strict=True)
    if not any(map(filled, rows)):
        raise FaroutError(f"{source} is empty. Give a file with a table in it.")
    check_columns(max(map(len, rows)), source)
    header = find_header(rows, known, has_header)
    data_row = header.data_row
    first_line = starts[data_row] if data_row < len(starts) else len(lines)
    start = len("".join(lines[:first_line]).encode()) + 3 * (content[:3] == codecs.BOM_UTF8)
    padded = [len(row) for row in rows[data_row:] if not filled(row[header.width :])]
    return Layout(
        separator,
        header.names,
        max([header.width, *padded]),
        start,
        first_line,
        starts[header.first_row],
        data_row - header.first_row,
        any(f'{separator} "' in line for line in lines[first_line:]),
    )
