"""Read one sheet of a workbook as a grid of text, which is then understood as a CSV file is."""

import io
import re
import zipfile
from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from farout.runtime.errors import FaroutError, unknown_name
from farout.table.cells import Cells
from farout.table.grid import Grid, data_cells
from farout.table.header import find_header
from farout.table.limits import check_unpacked
from farout.table.wording import some_of

_OPENING_ROWS = 150
_MOST_CELLS = 200_000_000


def read_workbook(content: bytes, source: str, sheet: str | None, known: Collection[str]) -> Cells:
    """The table on the named sheet, or on the first sheet that holds more than a few remarks."""
    import fastexcel

    if content.startswith(b"PK"):
        _check_size(content, source)
    try:
        book = fastexcel.read_excel(content)
        name, grid = _choose_sheet(book, sheet)
        grid = _with_all_digits(grid, _load(book, name, "float").to_polars())
    except fastexcel.FastExcelError as error:
        raise FaroutError(
            f"{source} cannot be read as a workbook: it is damaged or has a password. "
            "Save it again, as .xlsx or CSV."
        ) from error
    top = (
        grid.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_max()
        if grid.width
        else None
    )
    rows = grid.head((top or 0) + _OPENING_ROWS).fill_null("").rows()
    if not any(cell.strip() for row in rows for cell in row):
        raise FaroutError(f"Sheet {name!r} of {source} is empty. Choose another with --sheet.")
    header = find_header(rows, known)
    cells = data_cells(
        Grid(grid.slice(header.data_row), lambda: np.arange(header.data_row, len(grid)) + 1),
        source,
        header.names and [name.removesuffix(" 00:00:00") for name in header.names],
        header.first_row,
        header.data_row - header.first_row,
    )
    if sheet is None and (others := [other for other in book.sheet_names if other != name]):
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
