"""A table that is read a part at a time: its parts, and the rows that they give."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from farout.runtime.arrays import Ints
from farout.runtime.errors import FaroutError
from farout.scale.job import Job
from farout.table.cells import Cells
from farout.table.encoding import Encoding
from farout.table.grid import Oddities
from farout.table.load import names_like, notes_by_file, stacked
from farout.table.matching import match_columns
from farout.table.matrix import Matrix
from farout.table.model import Column, ReadOptions
from farout.table.parts import Batch, Marks, Part
from farout.table.typed import type_cells
from farout.table.wording import counted

Result = TypeVar("Result")


class Read(NamedTuple):
    """How far one part moves the counts of rows and lines."""

    rows: int
    lines: int
    marks: Marks
    oddities: Oddities


@dataclass(frozen=True, eq=False)
class Reader:
    """Gives every part the table's name, and the columns of its first file."""

    name: str
    first: Cells  # With no rows.
    several_files: bool

    def read(self, part: Part, first_row: int = 0) -> Batch:
        if part.path != Path() and not part.path.exists():
            raise FaroutError(
                f"{part.name} cannot be seen from where it is to be read. It must stay in place, "
                "and on a cluster it must be in a folder that all the workers share."
            )
        batch = part.read()
        cells, wanted = batch.cells, self.first.frame.columns
        if cells.frame.is_empty():
            return batch
        if cells.frame.columns != wanted:
            names, given = names_like(cells, self.first), cells

            def aligned(frame: pl.DataFrame) -> pl.DataFrame:
                return frame.rename(dict(zip(frame.columns, names, strict=True)))[wanted]

            read_text = (lambda: aligned(given.unparsed)) if given.read_text else None
            cells = replace(given, frame=aligned(given.frame), read_text=read_text)
        files = [(part.name, 0)] if self.several_files else []
        batch.cells = replace(
            cells, source=self.name, header=self.first.header, first_row=first_row, parts=files
        )
        return batch

    def of_rows(self, frames: Sequence[pl.DataFrame]) -> Cells:
        """Rows from several parts as one table."""
        names = self.first.frame.columns
        frame = pl.DataFrame({name: stacked([each[name] for each in frames]) for name in names})
        return replace(self.first, frame=frame, source=self.name, notes=[])


@dataclass(eq=False)
class Source:
    """`starts` has the first row of each part and then the count of all, after the first pass."""

    job: Job
    reader: Reader
    parts: list[Part]
    paths: tuple[Path, ...]
    starts: list[int] = field(default_factory=list)
    oddities: dict[str, Oddities] = field(default_factory=dict)  # By file, after the first pass.

    @property
    def rows(self) -> int:
        return self.starts[-1]

    def notes(self) -> list[str]:
        """What was joined, skipped or padded."""
        files = {part.name: part for part in self.parts}
        notes = [(name, part.notes(self.oddities[name])) for name, part in files.items()]
        if len(self.paths) < 2:
            return notes[0][1]
        return [f"Joined {counted(len(self.paths), 'file')}.", *notes_by_file(notes)]

    def map(self, work: Callable[[Batch, int], Result], label: str) -> Iterator[Result]:
        """One pass: `work(batch, number of the part)` for each part that has rows, in order."""
        self.job.passes += 1
        run = partial(_on_batch, self.reader, work)
        known = self.starts or [0] * len(self.parts)
        tasks = [(part, number, known[number]) for number, part in enumerate(self.parts)]
        results = self.job.map(run, tasks, len(tasks), label)
        starts, lines = [0], 0
        for number, part in enumerate(self.parts):
            lines *= part.path == self.parts[number - 1].path
            self.parts[number] = part = replace(part, lines_before=lines)
            try:
                read, result = next(results)
            except FaroutError:
                # Only now is it known where the part starts, so fail again, naming the right line.
                list(self.job.map(run, [(part, number, starts[-1])], 1, label))
                raise
            if not self.starts:  # In the first pass, each part counts its lines from the header.
                self.oddities.setdefault(part.name, Oddities()).add(read.oddities, lines)
            starts.append(starts[-1] + read.rows)
            lines += read.lines
            self.parts[number] = replace(part, marks=read.marks)
            if self.starts and starts[-1] != self.starts[number + 1]:
                raise FaroutError(f"{part.name} changed while it was being read. Try again.")
            if read.rows:
                yield result
        self.starts = starts

    def fetch(self, rows: Ints, like: Sequence[Column]) -> Cells:
        """Some ascending rows, with their lines. Only the stretches that hold them are read."""
        owners = np.searchsorted(self.starts, rows, side="right") - 1
        wanted: dict[tuple[int, int, int, int], list[int]] = defaultdict(list)
        for owner, row in zip(
            owners.tolist(), (rows - np.take(self.starts, owners)).tolist(), strict=True
        ):
            wanted[owner, *self.parts[owner].around(row)].append(row)
        tasks = []
        for (owner, start, stop, first), own in wanted.items():
            part = self.parts[owner]
            tasks.append((part.between(start, stop, first), np.array(own) - first))
            self.job.passes += (stop - start) / (part.stop - part.start) / len(self.parts)
        found = list(self.job.map(partial(_pick, self.reader, like), tasks, len(tasks), "Fetching"))
        cells = self.reader.of_rows([frame for frame, _ in found] or [self.reader.first.frame])
        if found and all(lines is not None for _, lines in found):
            cells.find_lines = partial(np.concatenate, [lines for _, lines in found])
        if self.reader.several_files:
            cells.parts = [(self.parts[owner].name, i) for i, owner in enumerate(owners)]
        return cells


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns a batch into a matrix. Columns that give no feature are not even typed."""

    encoding: Encoding
    spelling: ReadOptions
    foreign: bool = False
    held_out: Sequence[str] = ()

    def __call__(self, cells: Cells) -> Matrix:
        cells = match_columns(cells, self.encoding.columns)
        wanted = {feature.column for feature in self.encoding.features}.union(self.held_out)
        like = tuple(column for column in self.encoding.columns if column.name in wanted)
        names = [column.name for column in like if column.name in cells.frame.columns]
        chosen = replace(cells, frame=cells.frame[names], header=names, id_column=None)
        return self.encoding.encode(type_cells(chosen, self.spelling, like), foreign=self.foreign)


def rows_of(cells: Cells, rows: Ints, like: Sequence[Column]) -> pl.DataFrame:
    """Some rows, with digits that are a category as they were written, leading zeros included."""
    frame = cells.frame[rows]
    codes = [
        column.name
        for column in like
        if column.kind == "category" and frame.schema.get(column.name, pl.String).is_numeric()
    ]
    return frame.with_columns(cells.unparsed[codes][rows]) if codes else frame


def _on_batch(
    reader: Reader, work: Callable[[Batch, int], Any], part: Part, number: int, first_row: int
) -> tuple[Read, Any]:
    batch = reader.read(part, first_row)
    rows = len(batch.cells.frame)
    return Read(rows, batch.lines, batch.marks, batch.oddities), work(
        batch, number
    ) if rows else None


def _pick(
    reader: Reader, like: Sequence[Column], part: Part, rows: Ints
) -> tuple[pl.DataFrame, Any]:
    cells = reader.read(part).cells
    return rows_of(cells, rows, like), cells.lines(rows)
