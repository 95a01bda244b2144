"""Read one sheet of a workbook as a grid of text, which is then understood as a CSV file is."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from farout.runtime.errors import FaroutError, unknown_name
from farout.table.cells import Cells
from farout.table.grid import Grid, data_cells
from farout.table.header import find_header
from farout.table.limits import check_unpacked
from farout.table.model import ReadOptions
from farout.table.wording import some_of

_OPENING_ROWS = 150
_MOST_CELLS = 200_000_000
_ERROR_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]* t="e"[^>]*>(?:<f[^<]*(?:</f>)?)?<v>(#[^<]*)<')


def read_workbook(
    content: bytes, source: str, options: ReadOptions, known: Collection[str]
) -> Cells:
    """The table on the named sheet, or on the first sheet that holds more than a few remarks."""
    import fastexcel

    if content.startswith(b"PK"):
        _check_size(content, source)
    try:
        book = fastexcel.read_excel(content)
        name, grid = _choose_sheet(book, options.sheet)
        as_numbers = _load(book, name, "float")
        grid = _with_clock_times(_with_all_digits(grid, as_numbers.to_polars()), book, name)
    except fastexcel.FastExcelError as error:
        raise FaroutError(
            f"{source} cannot be read as a workbook: it is damaged or has a password. "
            "Save it again, as .xlsx or CSV."
        ) from error
    if content.startswith(b"PK") and grid.width:
        grid = _with_errors(
            grid, _sheet_xml(content, name), as_numbers.selected_columns[0].absolute_index
        )
    top = (
        grid.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_max()
        if grid.width
        else None
    )
    rows = grid.head((top or 0) + _OPENING_ROWS).fill_null("").rows()
    if not any(cell.strip() for row in rows for cell in row):
        raise FaroutError(f"Sheet {name!r} of {source} is empty. Choose another with --sheet.")
    header = find_header(rows, known, options.header)
    cells = data_cells(
        Grid(grid.slice(header.data_row), lambda: np.arange(header.data_row, len(grid)) + 1),
        source,
        header.names and [name.removesuffix(" 00:00:00") for name in header.names],
        header.first_row,
        header.data_row - header.first_row,
    )
    if options.sheet is None and (others := [other for other in book.sheet_names if other != name]):
        cells.notes.insert(0, f"This is sheet {name!r}; --sheet can choose {some_of(others, 5)}.")
    return cells


def _check_size(content: bytes, source: str) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(sum(part.file_size for part in archive.infolist()), len(content), source)
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as part:
                    corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
                # A sheet is held as a full rectangle, out to its furthest cell.
                if corner and _column_number(corner[1]) * int(corner[2]) > _MOST_CELLS:
                    raise FaroutError(
                        f"{source} has a sheet that reaches {(corner[1] + corner[2]).decode()}, "
                        f"over the limit of {_MOST_CELLS:,} cells. Copy the table to a new file."
                    )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:4])))


def _load(book: Any, name: str, dtype: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _choose_sheet(book: Any, wanted: str | None) -> tuple[str, pl.DataFrame]:
    names = book.sheet_names
    if wanted is not None:
        wanted = str(wanted)
        if wanted not in names and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            wanted = names[int(wanted) - 1]
        if wanted not in names:
            raise unknown_name("sheet", wanted, names)
        return wanted, _load(book, wanted, "string").to_polars()
    sheets = []
    for name in names:
        sheet = _load(book, name, "string")
        sheets.append((sheet.visible == "visible", sheet.height * sheet.width, name, sheet))
        if sheet.visible == "visible" and sheet.height >= 10 and sheet.width > 1:
            return name, sheet.to_polars()
    _, _, name, sheet = max(sheets, key=lambda found: found[:2])
    return name, sheet.to_polars()


def _with_all_digits(text: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """Numbers come as text rounded to nine decimals. Put back what that loses."""
    columns = []
    for cells, exact in zip(text, numbers, strict=True):
        rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(rounded, cells).alias(cells.name))
    return pl.DataFrame(columns)


def _with_clock_times(grid: pl.DataFrame, book: Any, name: str) -> pl.DataFrame:
    """Times of day and durations come as dates at the start of 1900. Write them as 39:30:00."""
    columns, durations = grid.get_columns(), None
    for position, cells in enumerate(columns):
        is_early = cells.str.contains("^1(?:899-12-3|90[01]-[01][0-9]-[0-3])[0-9] ").fill_null(
            False
        )
        if not is_early.any() or (cells.filter(is_early) == "1900-01-01 00:00:00").all():
            continue  # There are none, or only the day that often stands for no date.
        if 20 * cells.filter(~is_early).str.contains("^[0-9]{4}-..-.. ").sum() > is_early.sum():
            continue  # These are old dates among later ones.
        durations = _load(book, name, "duration").to_polars() if durations is None else durations
        length = durations.to_series(position).dt.total_milliseconds()
        hours = (length.abs() // 3_600_000).cast(pl.String).str.zfill(2)
        rest = (length.abs() % 3_600_000 * 1_000_000).cast(pl.Time).dt.to_string(":%M:%S%.f")
        text = ("-" + hours).zip_with((length < 0).fill_null(False), hours) + rest
        columns[position] = text.zip_with(is_early & text.is_not_null(), cells).alias(cells.name)
    return pl.DataFrame(columns)


def _sheet_xml(content: bytes, name: str) -> bytes:
    """A sheet of an .xlsx file as it is stored, or nothing for another format."""
    with (
        zipfile.ZipFile(io.BytesIO(content)) as archive,
        suppress(KeyError, ElementTree.ParseError),
    ):
        sheets, links = (
            ElementTree.fromstring(archive.read(part))
            for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        for sheet in sheets.iterfind(".//{*}sheet"):
            for key, link in sheet.items():
                if key.endswith("}id") and sheet.get("name") == name:
                    return archive.read("xl/" + targets[link].removeprefix("/xl/"))
    return b""


def _with_errors(grid: pl.DataFrame, xml: bytes, first_column: int) -> pl.DataFrame:
    """An error such as #DIV/0! comes as a blank. Put it back, as saving to CSV would."""
    errors: dict[int, dict[int, str]] = defaultdict(dict)
    for letters, line, text in _ERROR_CELL.findall(xml) if b't="e"' in xml else ():
        position = _column_number(letters) - 1 - first_column
        if 0 <= position < grid.width and 0 < int(line) <= len(grid):
            errors[position][int(line) - 1] = text.decode(errors="replace")
    columns = grid.get_columns()
    for position, found in errors.items():
        columns[position] = columns[position].scatter(list(found), list(found.values()))
    return pl.DataFrame(columns)
