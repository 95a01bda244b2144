"""Tell data rows from what else lies below a header, and account for every row that is skipped."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from farout.runtime.arrays import Bools, Ints
from farout.runtime.errors import FaroutError
from farout.table.cells import Cells, unique_names
from farout.table.footer import DEEPEST_FOOTER, TOTALS, footer_rows
from farout.table.header import Row, filled, is_comment, is_value
from farout.table.subtotals import inner_totals
from farout.table.wording import counted

_EMPTY, _COMMENT, _SHORT = "empty row", "comment", "short row"
_LINES_NAMED = 4


@dataclass(frozen=True, eq=False)
class Grid:
    """All the rows below a header, whether or not they are data."""

    frame: pl.DataFrame
    lines: Callable[[], Ints]  # The line of each row, from 1.
    short: Ints = field(default_factory=lambda: np.empty(0, int))  # Rows that lack cells.
    read_text: Callable[[], pl.DataFrame] | None = None  # Set if `frame` has parsed some text.


@dataclass(eq=False)
class Oddities:
    """The rows that were skipped or padded: how many of each kind, and the first few lines."""

    counts: Counter[str] = field(default_factory=Counter)
    lines: dict[str, list[int]] = field(default_factory=dict)

    @classmethod
    def of(cls, grid: Grid, skipped: dict[str, list[int]]) -> "Oddities":
        short = grid.short[_is_data(grid, skipped)[grid.short]].tolist()
        found = {noun: rows for noun, rows in (skipped | {_SHORT: short}).items() if rows}
        named = {noun: rows[:_LINES_NAMED] for noun, rows in found.items() if noun != _EMPTY}
        return cls(
            Counter({noun: len(rows) for noun, rows in found.items()}),
            {noun: grid.lines()[rows].tolist() for noun, rows in named.items()},
        )

    def add(self, later: "Oddities", shift: int) -> None:
        """Those of a later part, whose lines are `shift` further on than it knew."""
        self.counts.update(later.counts)
        for noun, lines in later.lines.items():
            both = self.lines.get(noun, []) + [line + shift for line in lines]
            self.lines[noun] = both[:_LINES_NAMED]

    def notes(self, above: int, header: Row | None, header_rows: int) -> list[str]:
        """`above` counts the lines that came before the table."""
        skipped = [f"{counted(above, 'line')} above the table"] if above else []
        skipped += [
            counted(count, noun) + ("" if noun == _EMPTY else f" ({self._where(noun)})")
            for noun, count in self.counts.items()
            if noun != _SHORT
        ]
        notes = [f"Skipped {', '.join(skipped)}."] if skipped else []
        notes += describe_header(header, header_rows)
        if _SHORT in self.counts:
            notes.append(f"Too few cells on {self._where(_SHORT)}: the last are taken as blank.")
        return notes

    def _where(self, noun: str) -> str:
        count, lines = self.counts[noun], self.lines[noun]
        more = f" and {count - len(lines):,} more" if count > len(lines) else ""
        return f"line{'s' * (count > 1)} {', '.join(map(str, lines))}{more}"


class NoRowsError(FaroutError):
    """A file holds no data, which is no fault if it is one of several."""


def data_cells(grid: Grid, source: str, header: Row | None, above: int, header_rows: int) -> Cells:
    """The data rows of a grid. `above` counts the lines that came before the table."""
    skipped = other_rows(grid, header, at_end=True)
    if inner := inner_totals(grid.frame, _is_data(grid, skipped)):
        skipped[TOTALS] = sorted([*inner, *skipped.get(TOTALS, [])])
    cells = cells_without(skipped, grid, source, header)
    if cells.frame.is_empty():
        raise no_rows(source)
    cells.notes = Oddities.of(grid, skipped).notes(above, header, header_rows)
    return cells


def no_rows(source: str) -> FaroutError:
    return NoRowsError(f"{source} has a header but no rows. Give a file with data in it.")


def describe_header(header: Row | None, header_rows: int) -> list[str]:
    if header is None:
        return ["There is no header, so the columns are numbered."]
    return [f"The header has {header_rows} rows."] if header_rows > 1 else []


def other_rows(
    grid: Grid, header: Row | None, at_end: bool, is_whole: bool = True
) -> dict[str, list[int]]:
    """The rows that are not data, by what they are. Only the end of a table can have a footer."""
    skipped = rows_to_skip(grid.frame, header)
    if not at_end:
        return skipped
    kept = np.flatnonzero(_is_data(grid, skipped))
    return skipped | footer_rows(grid.frame, kept, grid.short[-DEEPEST_FOOTER:].tolist(), is_whole)


def _is_data(grid: Grid, skipped: dict[str, list[int]]) -> Bools:
    is_data = np.ones(len(grid.frame), bool)
    is_data[[row for rows in skipped.values() for row in rows]] = False
    return is_data


def cells_without(
    skipped: dict[str, list[int]], grid: Grid, source: str, header: Row | None
) -> Cells:
    names = unique_names(header or [""] * grid.frame.width)
    is_data = _is_data(grid, skipped)
    count = int(np.count_nonzero(is_data))

    def data_of(frame: pl.DataFrame) -> pl.DataFrame:
        data = frame.head(count) if is_data[:count].all() else frame.filter(pl.Series(is_data))
        data.columns = names
        return data

    short, read_text = grid.short[is_data[grid.short]], grid.read_text
    return Cells(
        data_of(grid.frame),
        source,
        header,
        short_rows=(np.cumsum(is_data)[short] - 1).tolist() if len(short) else (),
        find_lines=lambda: grid.lines()[is_data],
        read_text=(lambda: data_of(read_text())) if read_text else None,
    )


def rows_to_skip(frame: pl.DataFrame, header: Row | None) -> dict[str, list[int]]:
    """The rows, anywhere in a frame, that are empty, remarks or repeats of the header."""
    suspects = _suspects(frame, header)
    if not len(suspects):
        return {}
    rows = frame[suspects].select(pl.all().cast(pl.String).str.strip_chars().fill_null(""))
    joined = rows.select(pl.concat_str(pl.all())).to_series().str.strip_prefix("\ufeff")
    skipped = {_EMPTY: suspects[(joined == "").to_numpy()].tolist()}
    if header and (repeats := (joined == "".join(header))).any():
        skipped["repeated header"] = suspects[repeats.to_numpy()].tolist()
        joined = joined.set(repeats, "")
    marked = joined.str.contains("^(?:#|```|[-=_+|: ]+$)")
    pairs = zip(suspects[marked.to_numpy()].tolist(), rows.filter(marked).iter_rows(), strict=True)
    skipped[_COMMENT] = [row for row, cells in pairs if _is_remark(cells)]
    return skipped


def _is_remark(cells: Row) -> bool:
    """A spreadsheet's #### or a "# 12" may also start a row of data, which then has values."""
    if len(cells) == 1:
        return is_comment(cells, 1) and set(cells[0]) != {"#"}
    has_values = any(map(is_value, cells[1:])) and 2 * filled(cells) > len(cells)
    return is_comment(cells, len(cells)) and not has_values


def _suspects(frame: pl.DataFrame, header: Row | None) -> Ints:
    """A few rows that include all those to skip, found without a pass over all the text."""
    if parsed := [cells for cells in frame if cells.dtype != pl.String]:
        fullest = min(parsed, key=pl.Series.null_count)
        return fullest.is_null().arg_true().to_numpy() if fullest.has_nulls() else np.empty(0, int)
    first = frame.to_series()
    suspect = first.str.contains(r"^\s*(?:$|#|[-=_+:`]{3}|\x{feff})").fill_null(True)
    if header and header[0]:
        suspect |= first.str.starts_with(header[0]).fill_null(False)
    return suspect.arg_true().to_numpy()
