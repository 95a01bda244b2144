"""Write tables so that the user's text stays text in a spreadsheet and on a terminal."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from farout.runtime.errors import FaroutError
from farout.runtime.files import PathLike, atomic_output
from farout.table.cells import as_text, unique_names

# Control codes, line and paragraph separators, and the marks that reverse the direction of text.
_UNPRINTABLE = [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: chr(code).encode("unicode_escape").decode() for code in _UNPRINTABLE}
_CELL_ESCAPES = {chr(code): text for code, text in _ESCAPES.items() if chr(code) not in "\t\n\r"}
_CONTROL = "[" + "".join(f"\\x{{{ord(code):x}}}" for code in _CELL_ESCAPES) + r"]|\r(?:[^\n]|$)"
_FORMULA = r"^\s*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]"
# A signed amount, or the dashes that stand for a blank.
_HARMLESS = (
    r"^\s*(?:-+|\+|[-+] ?(?:[A-Z]{0,3}\p{Sc} ?)?[.,]?[0-9][0-9.,'\s]*(?:[eE][-+]?[0-9]+)?"
    r" ?(?:%|\p{Sc}|[\p{L}°]{1,4})?|-inf)\s*$"
)
_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".tab": "\t"}
_PARQUET = (".parquet", ".pq")


def printable(text: str) -> str:
    """Text on one line, with each control code spelt out, so that a terminal only shows it."""
    return text if text.isprintable() else text.translate(_ESCAPES)


def csv_text(frame: pl.DataFrame, *, header: bool = True, separator: str = ",") -> str:
    """A frame as CSV in which no cell runs as a formula or as a control code."""
    return _inert(frame).write_csv(include_header=header, separator=separator)


def check_format(path: PathLike) -> None:
    """Refuse a name that promises a format which is not written. Call it before long work."""
    if Path(path).suffix.lower() not in (*_SEPARATORS, *_PARQUET):
        raise FaroutError(f"Cannot write {path}: give a name that ends in .csv, .tsv or .parquet.")


def separator_of(path: PathLike) -> str | None:
    """The separator that a name calls for, or None for Parquet."""
    check_format(path)
    return _SEPARATORS.get(Path(path).suffix.lower())


def write_table(frame: pl.DataFrame, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Write CSV, TSV or Parquet, as the name says, whole or not at all and never over an input."""
    separator = separator_of(path)
    with atomic_output(path, inputs) as scratch, scratch.open("wb") as file:
        try:
            if separator is None:
                frame.write_parquet(file)
            else:
                _inert(frame).write_csv(file, separator=separator)
        except pl.exceptions.PolarsError as error:
            raise FaroutError(f"Cannot write {path}: {str(error).splitlines()[0]}.") from error


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    inert = pl.DataFrame([_inert_cells(cells.alias(str(j))) for j, cells in enumerate(frame)])
    names = _inert_cells(pl.Series(frame.columns, dtype=pl.String)).to_list()
    inert.columns = names if len(set(names)) == len(names) else unique_names(names)
    return inert


def _inert_cells(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time):
        return cells
    cells = as_text(cells)
    if not cells.str.contains(f"{_FORMULA}|{_CONTROL}").any():
        return cells
    cells = cells.str.replace_many(_CELL_ESCAPES).str.replace_all(r"\r([^\n]|$)", r"\r${1}")
    runs = cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)
    return ("'" + cells).zip_with(runs.fill_null(False), cells).alias(cells.name)
