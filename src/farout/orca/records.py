"""Parse DPrep's comma-separated data, one batch of lines after another."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from farout.orca.fields import Field, stored_fields
from farout.orca.text import quoted
from farout.runtime.arrays import Bools, Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.orca_binary import MISSING_CODE, MOST_ROWS, OrcaFile

LARGEST_NUMBER = float(np.finfo(np.float32).max)

_MISSING = ["?", ""]
_MOST_SKIPS_LISTED = 10


class RecordParser:
    """Carries line numbers, learnt codes and skipped lines from each batch to the next.

    Its numbers are unscaled float64, with NaN for a missing one.
    """

    def __init__(self, fields: list[Field], source: str, marker: float) -> None:
        self._source, self._marker, self._width = source, marker, len(fields)
        stored = stored_fields(fields)
        self._numeric = [field for field in stored if field.kind == "continuous"]
        self._categories = stored[len(self._numeric) :]
        self._codes = {field.position: self._listed_codes(field) for field in self._categories}
        self._lines_read = self._skipped = 0
        self._first_skips: list[tuple[int, str]] = []

    def parse(self, batches: Iterable[str]) -> Iterator[OrcaFile]:
        """The rows of each batch of whole lines. It is an error if there are none at all."""
        found = False
        for text in batches:
            if (rows := self._parse_batch(text)) is not None:
                found = True
                yield rows
        if not found and not self._skipped:
            raise FaroutError(f"{self._source} has no rows.")
        if not found:
            line, reason = self._first_skips[0]
            raise FaroutError(
                f"No row of {self._source} matches the fields file: line {line} {reason}."
            )

    def notes(self) -> list[str]:
        """The lines that were skipped, and why."""
        notes = [
            f"Skipped line {line} of {self._source}: it {reason}."
            for line, reason in self._first_skips
        ]
        if self._skipped > len(notes):
            notes.append(f"Skipped {self._skipped:,} lines in all.")
        return notes

    def _listed_codes(self, field: Field) -> dict[str, int]:
        codes = {value: code for code, value in enumerate(dict.fromkeys(field.values))}
        if field.position == self._width - 1:  # Files in C4.5's style end each row with a dot.
            return {f"{value}.": code for value, code in codes.items()} | codes
        return codes

    def _parse_batch(self, text: str) -> OrcaFile | None:
        cells = self._split(text)
        if cells is None:
            return None
        lines = cells["line"].to_numpy()
        numbers = self._numbers(cells)
        kept = self._with_allowed_values(cells)
        if not kept.all():
            cells, lines, numbers = cells.filter(kept), lines[kept], numbers[kept]
        codes = np.empty((len(cells), len(self._categories)), np.int32, order="F")
        for j, field in enumerate(self._categories):
            codes[:, j] = self._encode(cells[str(field.position)], field)
        return OrcaFile(lines, numbers, codes) if len(lines) else None

    def _split(self, text: str) -> pl.DataFrame | None:
        """The trimmed cells of the stored columns, and the line of each row."""
        content = f"\n{text}".encode()  # Polars would unpack text that starts like an archive.
        lines = pl.read_lines(content, name="text", row_index_name="line")[1:]
        if self._lines_read + len(lines) > MOST_ROWS:
            raise FaroutError(f"{self._source} has over {MOST_ROWS:,} lines. Split it.")
        shapes = (
            lines.lazy()
            .with_columns(
                line=(pl.col("line") + self._lines_read).cast(pl.Int32),
                width=pl.col("text").str.count_matches(",", literal=True) + 1,
            )
            .filter((pl.col("width") > 1) | (pl.col("text").str.strip_chars() != ""))
            .collect()
        )
        self._lines_read += len(lines)
        fits = shapes["width"] == self._width
        if not fits.all():
            ragged, shapes = shapes.filter(~fits), shapes.filter(fits)
            reasons = (
                f"has {width} value{'s' * (width != 1)}, not {self._width}"
                for width in ragged["width"]
            )
            self._skip(ragged["line"], reasons)
        if shapes.is_empty():
            return None
        if len(shapes) < len(lines):
            content = f"\n{shapes['text'].str.join(chr(10)).item()}".encode()
        cells = pl.scan_csv(
            content,
            has_header=False,
            skip_lines=1,
            quote_char=None,
            empty_string_is_null=False,
            schema={str(position): pl.String for position in range(self._width)},
        )
        stored = pl.col([str(field.position) for field in self._numeric + self._categories])
        return cells.select(stored.str.strip_chars()).collect().with_columns(shapes["line"])

    def _numbers(self, cells: pl.DataFrame) -> Floats:
        numbers = np.empty((len(cells), len(self._numeric)), order="F")
        names = [str(field.position) for field in self._numeric]
        parsed = cells.select(pl.col(names).cast(pl.Float64, strict=False))
        for j, (field, name) in enumerate(zip(self._numeric, names, strict=True)):
            values = numbers[:, j] = parsed[name].to_numpy()
            odd = np.flatnonzero(~(np.abs(values) <= LARGEST_NUMBER))
            if len(odd) and len(bad := odd[~cells[name][odd].is_in(_MISSING).to_numpy()]):
                row = int(bad[0])
                raise self._bad_number(field, cells["line"][row], cells[name][row], values[row])
        numbers[numbers == self._marker] = np.nan
        return numbers

    def _bad_number(self, field: Field, line: int, text: str, value: float) -> FaroutError:
        fault, remedy = "is not a number", "Write a number, or ? if it is missing"
        if not np.isnan(value):
            fault = f"is infinite or beyond {LARGEST_NUMBER:.1e}"
        elif line == 1:
            remedy += ". The file must have no header"
        return FaroutError(
            f"{self._source}, line {line}, column {field.position + 1} ({quoted(field.name)}): "
            f"{quoted(text)} {fault}. {remedy}."
        )

    def _with_allowed_values(self, cells: pl.DataFrame) -> Bools:
        """Which rows have only listed values. The others are noted as skipped."""
        kept = np.ones(len(cells), np.bool_)
        listed = [field for field in self._categories if field.kind == "listed"]
        allowed = cells.select(
            pl.col(str(field.position)).is_in([*self._codes[field.position], *_MISSING])
            for field in listed
        )
        for field, fine in zip(listed, allowed, strict=True):
            if not fine.all():
                strays = np.flatnonzero(kept & ~fine.to_numpy())
                reasons = (
                    f"has {quoted(value)}, which is not listed for {quoted(field.name)}"
                    for value in cells[fine.name][strays]
                )
                self._skip(cells["line"][strays], reasons)
                kept[strays] = False
        return kept

    def _encode(self, values: pl.Series, field: Field) -> Ints:
        known, present = self._codes[field.position], values.unique(maintain_order=True)
        codes = [
            MISSING_CODE if value in _MISSING else known.setdefault(value, len(known))
            for value in present.to_list()
        ]
        return np.array(codes, np.int32)[values.cast(pl.Enum(present)).to_physical().to_numpy()]

    def _skip(self, lines: pl.Series, reasons: Iterable[str]) -> None:
        self._skipped += len(lines)
        skips = zip(lines.head(_MOST_SKIPS_LISTED), reasons, strict=False)
        self._first_skips = sorted([*self._first_skips, *skips])[:_MOST_SKIPS_LISTED]
