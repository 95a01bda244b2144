"""From cells to a typed table: which columns are used, and which one labels the rows."""

from dataclasses import replace
from typing import Any, Protocol, get_args

import polars as pl

from farout.runtime.blocks import run_tasks
from farout.runtime.errors import FaroutError, unknown_name
from farout.table import kinds
from farout.table.cells import Cells, as_text
from farout.table.columns import Reading, read_column, refuse_unreadable
from farout.table.habits import Habits
from farout.table.matching import match_columns, resolve_name
from farout.table.model import Column, Kind, ReadOptions, Table
from farout.table.notes import describe_reading

_FEWEST_ROWS_FOR_THREADS = 5_000
_FEWEST_ROWS_TO_REFUSE = 20


class WholeTable(Protocol):
    """What is known of all the rows, where only a sample of them is typed."""

    rows: int

    def revise(self, read: Reading, cells: pl.Series, habits: Habits) -> Reading: ...


def type_cells(
    cells: Cells,
    options: ReadOptions,
    like: tuple[Column, ...] | None = None,
    whole: WholeTable | None = None,
) -> Table:
    """Type a table, a sample of a `whole` one, or with `like` any rows as those columns were."""
    if like is not None:
        cells = match_columns(cells, like)
    fitted = {column.name: column for column in like or ()}
    options = checked_options(options, cells.frame.columns, list(fitted))
    options = replace(options, id=options.id or cells.id_column)
    habits = Habits(cells, options)

    def read(column: pl.Series) -> Reading:
        if like is None:
            return _read_new(column, habits, whole)
        return _read_like(column, habits, fitted.get(column.name))

    if len(cells.frame) < _FEWEST_ROWS_FOR_THREADS:
        readings = [read(column) for column in cells.frame]
    else:
        readings = run_tasks(read, cells.frame.get_columns(), "Reading")
    if like is None:
        readings = _keep_last_measure(readings, options)
    present = set(cells.frame.columns)
    readings += [
        _filled_in(column, len(cells.frame))
        for column in fitted.values()
        if column.left_out == "constant" and column.name not in present
    ]
    _refuse_shifted_rows(cells, readings)
    id_column = options.id or _choose_id(readings, like)
    columns = tuple(
        replace(
            read.column, unnamed=cells.header is None, labels_rows=read.column.name == id_column
        )
        for read in readings
    )
    table = Table(
        pl.DataFrame({read.column.name: read.values for read in readings}),
        columns,
        cells.source,
        id_column=id_column,
        notes=describe_reading(
            cells, (whole.rows if whole else len(cells.frame)), readings, id_column
        ),
        strays={read.column.name: read.words for read in readings if read.words is not None},
        origin=cells,
    )
    table.dictionaries = {read.column.name: read.coded for read in readings if read.coded}
    return table


def checked_options(options: ReadOptions, names: list[str], fitted: list[str]) -> ReadOptions:
    """The options with each name as the table has it. A fitted column need not be here."""
    if options.decimal not in (None, ".", ","):
        raise FaroutError(f"The decimal mark must be '.' or ',', not {options.decimal!r}.")
    if options.header not in (None, True, False):
        raise FaroutError(f"header must be True or False, not {options.header!r}.")
    for kind in options.kinds.values():
        if kind not in get_args(Kind):
            raise unknown_name("kind", kind, get_args(Kind))
    known = names + fitted
    id_column = None if options.id is None else resolve_name(options.id, known)
    return replace(
        options,
        id=id_column if id_column in names else None,
        ignore=tuple(resolve_name(name, known) for name in options.ignore),
        kinds={resolve_name(name, known): kind for name, kind in options.kinds.items()},
    )


def _read_new(cells: pl.Series, habits: Habits, whole: WholeTable | None = None) -> Reading:
    name, options = cells.name, habits.options
    if name in options.ignore and name != options.id:
        return _read_unused(cells, habits, "")
    kind = options.kinds.get(name, "id" if name == options.id else None)
    read = read_column(cells, habits, kind, None)
    if whole:
        read = whole.revise(read, cells, habits)
    refuse_unreadable(read, habits)
    changes: dict[str, Any] = {}
    if read.values.null_count() == len(cells) and read.words is None:
        changes = {"left_out": "empty", "remark": "no values"}
    elif read.column.kind in ("id", "text"):
        changes = {"left_out": read.column.kind}
    elif not read.word_count[0] and _is_constant(read.values):
        first = read.values.head(1)
        only = float(first.item()) if read.column.kind == "number" else as_text(first).item()
        changes = {"left_out": "constant", "remark": "one value", "constant": only}
    elif count := read.word_count[0]:
        remarks = [read.column.remark, f"text in {count:,} cell{'s' * (count > 1)}"]
        changes = {"remark": ", ".join(filter(None, remarks))}
    return replace(read, column=replace(read.column, **changes))


def _read_unused(cells: pl.Series, habits: Habits, remark: str) -> Reading:
    try:
        read = read_column(cells, habits, habits.options.kinds.get(cells.name), None)
    except FaroutError:  # Ignoring a column is the remedy for whatever is wrong with it.
        read = read_column(cells, habits, "text", None)
    column = replace(read.column, left_out="ignored", remark=remark)
    return replace(read, column=column, assumed="")


def _read_like(cells: pl.Series, habits: Habits, like: Column | None) -> Reading:
    if like is None and cells.name == habits.options.id:
        return _read_new(cells, habits)
    if like is None:
        return _read_unused(cells, habits, "not in the fitted table")
    if like.left_out in ("empty", "ignored"):
        read = _read_unused(cells, habits, "empty in fitting" * (like.left_out == "empty"))
        return replace(read, column=replace(read.column, left_out=like.left_out))
    read = read_column(cells, habits, like.kind, like)
    if len(cells) - cells.null_count() >= _FEWEST_ROWS_TO_REFUSE and like.used:
        refuse_unreadable(read, habits)
    column = replace(read.column, left_out=like.left_out, yes_no=like.yes_no)
    return replace(read, column=column)


def _is_constant(values: pl.Series) -> bool:
    if values.has_nulls() or values[0] != values[-1] or values[0] != values[len(values) // 2]:
        return False
    return bool((values == values.head(1)).all())


def _filled_in(column: Column, rows: int) -> Reading:
    """A column that was constant in fitting and is absent now is taken to be unchanged."""
    only = Cells(pl.DataFrame({column.name: [column.constant]}))
    read = read_column(only.frame.to_series(), Habits(only, ReadOptions()), column.kind, column)
    return Reading(replace(column, remark="absent"), read.values.new_from_index(0, rows))


def _keep_last_measure(readings: list[Reading], options: ReadOptions) -> list[Reading]:
    """Whole numbers that look like an id are still numbers if nothing else could be measured."""
    if any(read.column.used for read in readings):
        return readings
    return [
        replace(read, column=Column(read.column.name, "number"))
        if read.column.left_out == "id"
        and read.values.dtype.is_numeric()
        and read.column.name not in (options.id, *options.kinds)
        else read
        for read in readings
    ]


def _choose_id(readings: list[Reading], like: tuple[Column, ...] | None) -> str | None:
    """Of the ids that tell most rows apart: one named as such, then text before a counter."""
    if like is not None:
        labelling = {column.name for column in like if column.labels_rows}
        return next((read.column.name for read in readings if read.column.name in labelling), None)
    ids = [read.values.alias(read.column.name) for read in readings if read.column.left_out == "id"]
    ids.sort(key=lambda values: (not kinds.named_as_id(values.name), values.dtype != pl.String))
    for values in ids:
        sample = values.head(5_000)
        if sample.n_unique() >= 0.9 * len(sample):
            return values.name
    return None


def _refuse_shifted_rows(cells: Cells, readings: list[Reading]) -> None:
    """A short row may only lack its last cells. Text among its numbers shows that it does not."""
    for read in readings if len(cells.short_rows) else ():
        if read.words is not None:
            words = read.words.gather(list(cells.short_rows))
            for position in words.is_not_null().arg_true().head(1):
                raise FaroutError(
                    f"{cells.place(cells.short_rows[position])} has too few cells, which puts "
                    f"{words[position][:60]!r} under {read.column.name!r}. Add the missing cell."
                )
