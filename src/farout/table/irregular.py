"""Read delimited text record by record, to allow odd quoting and to name a ragged line."""

import csv
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from farout.runtime.errors import FaroutError
from farout.table.footer import DEEPEST_FOOTER
from farout.table.grid import Grid
from farout.table.header import extent, filled, is_comment, is_prose
from farout.table.layout import Layout
from farout.table.records import Content, read_records, split_lines

_MOST_ROWS_IN_LISTS = 50_000


def read_irregular(content: Content, source: str, layout: Layout) -> Grid:
    """The rows below the header, each padded to the table's width."""
    width = layout.named_width
    text = split_lines(str(content[layout.start :], "utf-8"))
    lines: list[int] = []
    short: list[int] = []

    def rows() -> Iterator[list[str]]:
        for line, cells in _closed_records(text, source, layout):
            index = line - layout.first_line - 1
            if len(cells) != width and _is_sentence_at_foot(text, index, layout):
                cells = [text[index].strip()]
            if len(cells) != width:
                is_cut = line == layout.first_line + len(text) and not text[-1].endswith("\n")
                if is_comment(cells, width):
                    cells = ["# " + layout.separator.join(cells)]
                elif extent(cells) > width:
                    raise _too_long(source, line, cells, layout)
                elif len(cells) < width and is_cut and filled(cells) > 1:
                    raise FaroutError(
                        f"{source} ends in the middle of line {line}, after {len(cells)} of "
                        f"{width} cells. If it was cut off, fetch it again. If not, add the rest."
                    )
                elif len(cells) < width:
                    short.append(len(lines))
                cells = (cells + [""] * width)[:width]
            lines.append(line)
            yield cells

    schema = {str(position): pl.String for position in range(width)}
    frames, remaining = [pl.DataFrame(schema=schema)], rows()
    while batch := list(islice(remaining, _MOST_ROWS_IN_LISTS)):
        frames.append(pl.DataFrame(batch, schema, orient="row"))
    frame = pl.concat(frames).select(pl.all().replace("", None))
    starts = np.array(lines, int)
    return Grid(frame, lambda: starts, np.array(short, int))


def _is_sentence_at_foot(text: list[str], index: int, layout: Layout) -> bool:
    if index < max(len(text) - DEEPEST_FOOTER, 1) or layout.separator != ",":
        return False
    is_set_off = not text[index - 1].strip(", \r\n")
    return is_prose(text[index].strip(), is_set_off) and ", " not in text[0].partition('"')[0]


def _closed_records(
    text: list[str], source: str, layout: Layout
) -> Iterator[tuple[int, list[str]]]:
    """Records with their lines. An empty line is added, which only an open quote can swallow."""
    records = read_records([*text, "\n"], layout.separator)
    last: tuple[int, list[str]] | None = None
    try:
        for line, cells in records:
            if last:
                spanned = text[last[0] - layout.first_line - 1 : line]
                if (
                    len(spanned) > 1
                ):  # Strictly, or a stray quote would swallow rows up to the next.
                    list(
                        csv.reader(
                            spanned, delimiter=layout.separator, skipinitialspace=True, strict=True
                        )
                    )
                yield last
            if line == len(text):
                return
            last = line + layout.first_line + 1, cells
    except csv.Error:
        pass
    raise FaroutError(
        f"{source} has a quote that is never closed, on or just after line "
        f"{last[0] if last else layout.first_line + 1}. Close it, or check that the file is whole."
    )


def _too_long(source: str, line: int, cells: list[str], layout: Layout) -> FaroutError:
    return FaroutError(
        f"{source}, line {line} has {extent(cells)} cells, but the table has {layout.named_width} "
        f"columns. Remove the extra cell, or quote any cell that has {layout.separator!r} in it."
    )
