"""The first pass: type a table as if it were in memory, and draw a sample of its rows.

A few rows from all over the table give a guess at how to read each column. The pass tallies every
part under that guess. The sample is then typed by the usual rules, with the tallies in place of
its own counts. If that overturns the guess for a column, the pass is made again.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from farout.runtime.arrays import Bools, Floats, Ints
from farout.runtime.errors import FaroutError
from farout.scale.budget import describe_size, is_dask_frame
from farout.scale.job import Job
from farout.scale.source import Reader, Source, rows_of
from farout.table import dates, kinds, numbers
from farout.table.cells import Cells
from farout.table.columns import Reading, read_column
from farout.table.encoding import LARGEST_PLAIN, infinite
from farout.table.grid import no_rows
from farout.table.habits import Habits
from farout.table.load import files_of, source_name
from farout.table.matching import match_columns
from farout.table.model import Column, ReadOptions, Table
from farout.table.parts import Batch, Part, cut_into_parts
from farout.table.tally import Census, Tally
from farout.table.typed import type_cells

_PLACES_PROBED = 12
_MOST_SURVEYS = 4
_LEAST_SAMPLE, _USUAL_SAMPLE, _BYTES_OF_A_SAMPLED_CELL = 2000, 100_000, 200
_LEAST_MEMORY_OF_A_SAMPLE = 20_000_000  # Little beside what Python takes, however low the limit.
_ROWS_FOR_EACH_SAMPLED = 8192  # So that a vast table's sample has enough rows in every region.
_WITNESSES = 8
_BYTES_OF_A_LABEL, _LABELS_ALWAYS_ALLOWED = 400, 100_000
_WITNESS = -1.0  # The lot of a row that is kept only for what it shows about a column.


@dataclass(eq=False)
class Survey:
    """`table` is typed from the sample; `cells` are its rows, and `rows` their numbers."""

    source: Source
    census: Census
    table: Table
    cells: Cells
    rows: Ints
    spelling: ReadOptions  # How to read a part that does not itself show how it is written.

    def typed(self, cells: Cells) -> Table:
        """Any rows, with the columns, types and notes of the whole table."""
        table = type_cells(
            cells, replace(self.spelling, id=self.table.id_column), self.table.columns
        )
        values = []
        for column in self.table.columns:
            own, usual = table.series(column.name), self.table.series(column.name).dtype
            if column.kind in ("number", "datetime") and column.name in self.census.tallies:
                own = self.census.in_common_type(own)
            elif column.kind == "id" and usual.is_integer():
                own = (
                    whole
                    if (whole := own.cast(usual, strict=False)).count() == own.count()
                    else own
                )
            values.append(own)
        return replace(self.table, values=pl.DataFrame(values), strays=table.strays, origin=cells)


@dataclass(eq=False)
class _Drawn:
    """Each row draws a lot between 0 and 1, and the lowest lots make the sample."""

    frame: pl.DataFrame
    rows: Ints
    lots: Floats

    def take(self, chosen: Bools) -> "_Drawn":
        return _Drawn(self.frame.filter(chosen), self.rows[chosen], self.lots[chosen])


def survey_table(
    job: Job, data: Any, options: ReadOptions, seed: int, like: tuple[Column, ...] | None = None
) -> Survey:
    """Survey a path or a Dask frame. With `like`, those columns stand, and nothing is guessed."""
    known = [column.name for column in like or () if not column.unnamed]
    source, probe, estimate = _open(job, data, options, known)
    if like is not None:
        probe = match_columns(probe, like)
    guess = type_cells(probe, options, like).columns
    room = max(job.memory, _LEAST_MEMORY_OF_A_SAMPLE)
    affordable = room // (_BYTES_OF_A_SAMPLED_CELL * probe.frame.width)
    size = max(min(affordable, _USUAL_SAMPLE), _LEAST_SAMPLE, estimate // _ROWS_FOR_EACH_SAMPLED)
    is_one_file = like is None and not source.reader.several_files
    spelling = ReadOptions(
        day_first=options.day_first, decimal=options.decimal, is_part=is_one_file
    )
    # A row that overturned one guess agrees with the next, so it would not be noticed again.
    missed: list[_Drawn] = []
    for _ in range(_MOST_SURVEYS):
        work = partial(_survey_part, guess, spelling, like, seed, 2 * size / estimate, size)
        census, drawn = _gather(source, work, size)
        sample = drawn.take(drawn.lots != _WITNESS)
        seen = np.concatenate([each.rows for each in (sample, *missed)])
        missed.append(drawn.take(~np.isin(drawn.rows, seen)))
        cells = source.reader.of_rows([each.frame for each in (sample, *missed)])
        cells.notes = source.notes()
        table = type_cells(cells, options, like, census)
        table.paths, settled = source.paths, all(map(_stands, guess, table.columns))
        if settled or like is not None:
            cells = replace(cells, frame=sample.frame)
            return Survey(source, census, table, cells, sample.rows, spelling)
        guess, unsettled = table.columns, guess
    name = next(a.name for a, b in zip(unsettled, guess, strict=True) if not _stands(a, b))
    raise FaroutError(
        f"{source.reader.name}: the parts of {name!r} disagree on how it is written. "
        "Set its --kind, --decimal or --day-first, or ignore it."
    )


def _open(
    job: Job, data: Any, options: ReadOptions, known: Collection[str]
) -> tuple[Source, Cells, int]:
    """The source, some rows from all over it, and about how many rows it has."""
    paths: list[Path] = []
    if is_dask_frame(data):
        from farout.scale.cluster import parts_of_frame

        name, parts = "the data", parts_of_frame(data)
    else:
        name, paths = source_name(data), files_of(data)
        size = job.part_bytes(sum(path.stat().st_size for path in paths))
        parts = cut_into_parts(paths, size, options, known)
    places = np.unique(np.linspace(0, len(parts) - 1, _PLACES_PROBED).astype(int)) if parts else ()
    probed = []
    for cells, rows in job.map(_probe, [(parts[place],) for place in places], len(places), ""):
        probed += [(cells, rows)] if cells is not None and len(cells.frame) else []
    if not probed:
        list(job.map(_read, [(part,) for part in parts[:1]], 1, ""))  # Its error says more.
        raise no_rows(name)
    first = probed[0][0]
    reader = Reader(name, replace(first, frame=first.frame.clear()), len(paths) > 1)
    alike = [cells.frame for cells, _ in probed if cells.frame.columns == first.frame.columns]
    estimate = sum(rows for _, rows in probed) / len(places) * len(parts)
    return Source(job, reader, parts, tuple(paths)), reader.of_rows(alike), max(int(estimate), 1)


def _read(part: Part) -> None:
    part.read()


def _probe(part: Part) -> tuple[Cells | None, float]:
    try:
        opening = part.opening()
        given = opening.read().cells
    except FaroutError:  # The pass itself will meet this fault, and can name its line.
        return None, 0
    cells = replace(given, find_lines=None, read_text=None, short_rows=())
    return cells, part.rows_at_the_rate_of(opening, len(cells.frame))


def _gather(source: Source, work: Any, size: int) -> tuple[Census, _Drawn]:
    census, held = Census(), []
    for own, drawn in source.map(work, "Reading"):
        held.append(replace(drawn, rows=drawn.rows + census.rows))
        census.add(own)
        _refuse_endless_labels(census, source)
        if sum(len(each.rows) for each in held) > 3 * size:
            held = [_lowest(source.reader, held, size)]
    return census, _lowest(source.reader, held, size)


def _lowest(reader: Reader, held: list[_Drawn], size: int) -> _Drawn:
    rows, lots = np.concatenate([d.rows for d in held]), np.concatenate([d.lots for d in held])
    drawn = np.sort(lots[lots != _WITNESS])
    highest = drawn[:size].max(initial=0)
    return _Drawn(reader.of_rows([d.frame for d in held]).frame, rows, lots).take(lots <= highest)


def _refuse_endless_labels(census: Census, source: Source) -> None:
    most = max(source.job.memory // _BYTES_OF_A_LABEL, _LABELS_ALWAYS_ALLOWED)
    for name, tally in census.tallies.items():
        if len(tally.labels) > most:
            raise FaroutError(
                f"{source.reader.name}: {name!r} has over {most:,} categories, too many for "
                f"{describe_size(source.job.memory)}. Ignore it, or allow more with --memory."
            )


def _survey_part(
    guess: tuple[Column, ...],
    options: ReadOptions,
    like: tuple[Column, ...] | None,
    seed: int,
    rate: float,
    size: int,
    batch: Batch,
    number: int,
) -> tuple[Census, _Drawn]:
    cells = batch.cells if like is None else match_columns(batch.cells, like)
    census, habits = Census(len(cells.frame)), Habits(cells, options)
    shown = [np.zeros(1, np.int64)]
    for column in guess:
        if column.name in cells.frame.columns:
            census.tallies[column.name], masks = _tally(cells.frame[column.name], column, habits)
            shown += [rows.arg_true().head(_WITNESSES).to_numpy() for rows in masks]
    lots = np.random.default_rng([seed, number]).random(census.rows)
    lowest = min(rate, np.partition(lots, size)[size] if len(lots) > size else 1)
    drawn = np.flatnonzero(lots <= lowest)
    witnesses = np.unique(np.concatenate(shown)).astype(np.int64)
    rows = np.concatenate([drawn, witnesses])
    lots = np.concatenate([lots[drawn], np.full(len(witnesses), _WITNESS)])
    return census, _Drawn(rows_of(batch.cells, rows, guess), rows, lots)


def _tally(cells: pl.Series, guess: Column, habits: Habits) -> tuple[Tally, list[pl.Series]]:
    """A column's tally, and masks of any rows that a sample might miss and must not."""
    witnesses = []
    if guess.left_out == "ignored" or cells.dtype.is_nested():
        return Tally(cells.count()), []
    if cells.dtype != pl.Object and _is_nearly_constant(cells):
        witnesses.append(cells.ne_missing(cells.head(1)))
    kind = "number" if guess.remark == kinds.COUNTER else guess.kind
    if kind in ("id", "text") or guess.left_out == "empty":
        return Tally.of_names(cells), witnesses
    if kind == "category":
        is_text = cells.dtype == pl.String
        labels = cells if is_text else read_column(cells, habits, kind, guess).values
        return Tally.of_labels(labels), witnesses
    read = read_column(cells, habits, kind, guess)
    tally = Tally.of_values(read)
    if (largest := max(-tally.low, tally.high)) > LARGEST_PLAIN:
        witnesses.append(read.values.abs() == largest)
        if largest == np.inf:
            raise infinite(habits.cells.place(witnesses[-1].arg_true()[0]), guess.name)
    return tally, witnesses + _dissent(cells, read, guess)


def _is_nearly_constant(cells: pl.Series) -> bool:
    some = cells.gather_every(max(len(cells) // 64, 1))
    return 2 * int(some.eq_missing(some[len(some) // 2 :].head(1)).sum()) > len(some)


def _dissent(cells: pl.Series, read: Reading, guess: Column) -> list[pl.Series]:
    """The cells that show a decimal mark or an order of day and month other than the guess."""
    if cells.dtype != pl.String or _spelling(read.column) == _spelling(guess):
        return []
    find = dates.telling_dates if guess.kind == "datetime" else numbers.telling_cells
    return [cells.is_in(find(cells).head(_WITNESSES).to_list())]


def _spelling(column: Column) -> tuple[object, ...]:
    return column.decimal, column.day_first, column.utc_offset, column.past_years


def _stands(guess: Column, final: Column) -> bool:
    """Whether tallies that were made under a guess hold for the column as it is finally read."""
    if final.left_out not in ("", "constant"):
        return True
    kind = "number" if guess.remark == kinds.COUNTER else guess.kind
    same_kind = kind == final.kind and guess.left_out != "empty"
    return same_kind and _spelling(guess) == _spelling(final) and guess.suffix == final.suffix
