"""Tell data rows from what else lies below a header: gaps, remarks, totals and footnotes."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from farout.runtime.arrays import Ints
from farout.runtime.errors import FaroutError
from farout.table import numbers
from farout.table.categories import is_blank
from farout.table.cells import Cells, spread_sample, unique_names
from farout.table.header import Row, filled, is_comment, is_value
from farout.table.wording import counted, some_of

Skipped = dict[str, list[int]]  # Rows, by the noun for what they are.

EMPTY = "empty row"
COMMENT = "comment"

_DEEPEST_FOOTER = 30
_TOTAL = re.compile(
    r"\W*((grand|sub|overall)[- ]?)?(totals?|sum|summe|gesamt(summe)?|totaal|totale|average|mean)"
    r"\b.{0,30}",
    re.IGNORECASE,
)


def rows_to_skip(frame: pl.DataFrame, header: Row | None) -> Skipped:
    """The rows, anywhere in a frame, that are empty, remarks or repeats of the header."""
    skipped: Skipped = {}
    suspects = _suspects(frame, header)
    if not len(suspects):
        return skipped
    rows = frame[suspects].select(pl.all().cast(pl.String).str.strip_chars().fill_null(""))
    lengths = rows.select(pl.sum_horizontal(pl.all().str.len_bytes())).to_series().to_numpy()
    skipped[EMPTY] = suspects[lengths == 0].tolist()
    marked = rows.select(pl.concat_str(pl.all()).str.contains("^(?:#|[-=_+|: ]+$)")).to_series()
    if header:
        named = next((j for j, name in enumerate(header) if name), 0)
        marked |= rows.to_series(named).str.strip_prefix("\ufeff") == header[named]
    for row, cells in zip(
        suspects[marked.to_numpy()], rows.filter(marked).iter_rows(), strict=True
    ):
        if header and [cell.lstrip("\ufeff") for cell in cells[: len(header)]] == list(header):
            skipped.setdefault("repeated header", []).append(int(row))
        elif is_comment(cells, frame.width) and not _is_data(cells):
            skipped.setdefault(COMMENT, []).append(int(row))
    return skipped


def _is_data(cells: Row) -> bool:
    """A spreadsheet's #### or #N/A, a "# 12", or dashes for blanks, in a row that has values."""
    if len(cells) == 1:
        return not cells[0].startswith(("# ", "##")) and cells[0] != "#"
    return any(map(is_value, cells[1:])) and 2 * filled(cells) > len(cells)


def _suspects(frame: pl.DataFrame, header: Row | None) -> Ints:
    """A few rows that include all those to skip, found without a pass over all the text."""
    parsed = [cells for cells in frame if cells.dtype != pl.String]
    if parsed:
        fullest = min(parsed, key=pl.Series.null_count)
        return fullest.is_null().arg_true().to_numpy() if fullest.has_nulls() else np.empty(0, int)
    first = frame.to_series()
    suspect = first.str.contains(r"^\s*(?:$|#|[-=_+:]{3}|\x{feff})").fill_null(True)
    if header and header[0]:
        suspect |= first.str.starts_with(header[0]).fill_null(False)
    return suspect.arg_true().to_numpy()


def footer_rows(frame: pl.DataFrame, kept: Ints, short: Sequence[int] = ()) -> Skipped:
    """The totals and footnotes among the last of the `kept` rows."""
    skipped: Skipped = {}
    tail = kept[-_DEEPEST_FOOTER:].tolist()
    rows = [["" if cell is None else str(cell) for cell in row] for row in frame[tail].iter_rows()]
    after_gap = max(
        (row for row, above in zip(tail[1:], tail, strict=False) if row > above + 1), default=None
    )
    for end in range(len(tail) - 1, 0, -1):
        row, cells, above = tail[end], rows[end], rows[:end]
        is_set_off = row in short or (after_gap is not None and row >= after_gap)
        if _is_footnote(cells, above, is_set_off):
            skipped.setdefault("footnote", []).insert(0, row)
        elif _is_totals(cells, above, frame, kept[: len(kept) - len(tail) + end]):
            skipped.setdefault("totals row", []).insert(0, row)
        else:
            break
    return skipped


def _is_footnote(cells: Row, above: Sequence[Row], is_set_off: bool) -> bool:
    text = next(cell.strip() for cell in [*cells, "?"] if cell.strip())
    if filled(cells) != 1 or is_value(text) and not is_set_off or max(map(filled, above)) < 2:
        return False
    if text == "\x1a":  # How DOS ended a file.
        return True
    column = [cell.strip() for cell in cells].index(text)
    fuller = [row[column] for row in above if filled(row) > 1]
    is_wordier = len(text.split()) > max(len(cell.split()) for cell in fuller)
    return is_wordier and (is_set_off or max(map(filled, above)) > 2)


def _is_totals(cells: Row, above: Sequence[Row], frame: pl.DataFrame, data: Ints) -> bool:
    """A row labelled as a total that has gaps or adds up, or one that only adds up."""
    values = [j for j, cell in enumerate(cells) if is_value(cell)]
    words = [j for j, cell in enumerate(cells) if j not in values and not is_blank(cell)]
    labels = [j for j in words if _TOTAL.fullmatch(cells[j].strip())]
    if len(data) < 2 or (words and not labels):
        return False
    if not labels:
        adds_up = (_adds_up(cells[j], frame.to_series(j), data, 1e-5) for j in values)
        return bool(values) and (len(values) > 1 or len(data) > 9) and all(adds_up)
    label = frame.to_series(labels[0])
    if (label == cells[labels[0]]).sum() > 1:
        return False  # A category that happens to be called Total.
    regular = [row for row in above if not _TOTAL.fullmatch(row[labels[0]].strip())] or above
    has_gaps = any(
        is_blank(cell) and 2 * sum(not is_blank(row[j]) for row in regular) > len(regular)
        for j, cell in enumerate(cells)
    )
    among_values = all(is_value(row[labels[0]]) for row in regular[-3:])
    if (has_gaps or among_values) and len(words) == len(labels):
        return True
    if len(words) == 1 and _TOTAL.fullmatch(above[-1][labels[0]].strip()):
        return True
    return any(_adds_up(cells[j], frame.to_series(j), data, 0.01, mean=True) for j in values)


def _adds_up(
    cell: str, column: pl.Series, data: Ints, tolerance: float, mean: bool = False
) -> bool:
    parse: Callable[[pl.Series], pl.Series] = lambda cells: cells.cast(pl.Float64)  # noqa: E731
    if column.dtype == pl.String:
        sample = [*spread_sample(column, 50).to_list(), cell]
        votes = numbers.decimal_votes(sample)
        spelling = numbers.learn_spelling(sample, max(".,", key=votes.__getitem__))
        parse = lambda cells: numbers.parse_numbers(cells, spelling)  # noqa: E731
    total = parse(pl.Series([cell])).item()
    if not total:
        return False
    if not mean and not (parse(column.gather(data[-200:])).abs() < abs(total)).all():
        return False  # Nearly every last row fails here, without a pass over the column.
    values = parse(column.gather(data))
    found = [values.sum(), *([values.mean()] if mean and False else [])]
    return any(abs(float(sum_) - total) <= tolerance * abs(total) for sum_ in found)


def describe_skipped(above: int, skipped: Skipped, lines: Callable[[], Ints]) -> list[str]:
    """One sentence that accounts for every row that is not data."""
    parts = [f"{counted(above, 'line')} above the table"] if above else []
    for noun, rows in skipped.items():
        if rows and noun in (EMPTY, COMMENT):
            parts.append(counted(len(rows), noun))
        elif rows:
            where = f"line{'s' * (len(rows) > 1)} {some_of(lines()[rows].tolist(), 3)}"
            parts.append(f"{counted(len(rows), noun)} ({where})")
    return [f"Skipped {', '.join(parts)}."] if parts else []


def cells_of_grid(
    frame: pl.DataFrame,
    source: str,
    header: list[str] | None,
    lines_above: int,
    header_rows: int,
    lines: Callable[[], Ints],
    short: Ints,
    read_text: Callable[[], pl.DataFrame] | None = None,
) -> Cells:
    """The data among the rows below a header. `lines` gives the line of each of those rows."""
    names = unique_names(header or [""] * frame.width)
    skipped = rows_to_skip(frame, header)
    is_data = np.ones(len(frame), bool)
    is_data[[row for rows in skipped.values() for row in rows]] = False
    skipped |= footer_rows(frame, np.flatnonzero(is_data), short[-_DEEPEST_FOOTER:].tolist())
    is_data[[row for rows in skipped.values() for row in rows]] = False
    count = int(np.count_nonzero(is_data))
    if not count:
        raise FaroutError(f"{source} has a header but no rows. Give a file with data in it.")

    def data_of(grid: pl.DataFrame) -> pl.DataFrame:
        data = grid.head(count) if is_data[:count].all() else grid.filter(pl.Series(is_data))
        data.columns = names
        return data

    notes = describe_skipped(lines_above, skipped, lines)
    if header is None:
        notes.append(f"There is no header, so the columns are {names[0]} and so on.")
    elif header_rows > 1:
        notes.append(f"The header has {header_rows} rows.")
    if len(short := short[is_data[short]]):
        where = f"line{'s' * (len(short) > 1)} {some_of(lines()[short].tolist(), 5)}"
        notes.append(f"Too few cells on {where}: the last ones are taken as blank.")
    return Cells(
        data_of(frame),
        source,
        header,
        notes,
        short_rows=(np.cumsum(is_data)[short] - 1).tolist() if len(short) else (),
        find_lines=lambda: lines()[is_data],
        read_text=(lambda: data_of(read_text())) if read_text else None,
    )
