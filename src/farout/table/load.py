"""Turn whatever the user passed into a typed table."""

import io
import os
from collections.abc import Collection
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.cells import Cells, as_text
from farout.table.formats import read_file
from farout.table.grid import NoRowsError
from farout.table.matching import align_names
from farout.table.memory import cells_in_memory, table_from_array
from farout.table.model import Column, ReadOptions, Table
from farout.table.sources import (
    STANDARD_INPUT,
    find_files,
    is_named_as_table,
    read_bytes,
    read_stream,
)
from farout.table.typed import type_cells
from farout.table.wording import counted, some_of

_NO_OPTIONS = ReadOptions()


def load_table(
    data: Any, options: ReadOptions | None = None, like: tuple[Column, ...] | None = None
) -> Table:
    """Read a path, frame or array. With `like`, match those columns and read them the same way.

    A path is a local file, a folder, a glob pattern, or "-" for standard input. A list of
    files is one table.
    """
    options = options or _NO_OPTIONS
    source, paths = "the data", []
    if names_files(data) or isinstance(data, io.IOBase):
        known = [column.name for column in like or () if not column.unnamed]
        if isinstance(data, io.IOBase):
            found = read_file(read_stream(data), None, source, options, known)  # type: ignore[arg-type]
        else:
            source = source_name(data)
            try:
                paths = files_of(data)
                found = _read_paths(paths, source, options, known)
            except OSError as error:
                name = error.filename or source
                raise FaroutError(f"Cannot read {name}: {error.strerror or error}.") from error
    else:
        found = cells_in_memory(data)
    if isinstance(found, Cells):
        table = type_cells(found, options, like)
    else:
        table = table_from_array(found, options, like, source)
    table.paths = tuple(paths)
    return table


def names_files(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) or _is_list_of_files(data)


def source_name(data: Any) -> str:
    """A path or a list of paths, as messages name it."""
    return "standard input" if data == STANDARD_INPUT else some_of(_names(data), 2)


def files_of(data: Any) -> list[Path]:
    return [] if data == STANDARD_INPUT else [*chain(*map(find_files, _names(data)))]


def _names(data: Any) -> list[str]:
    return list(map(os.fsdecode, data if isinstance(data, list | tuple) else [data]))


def _is_list_of_files(data: Any) -> bool:
    """Once one of them is found, a name that is misspelt is an error and not a cell."""
    if not isinstance(data, list | tuple) or not data:
        return False
    if not all(isinstance(name, str | os.PathLike) for name in data):
        return False
    if all(isinstance(name, os.PathLike) for name in data) or all(map(os.path.isfile, data)):
        return True
    return all(is_named_as_table(os.fsdecode(name)) for name in data) and any(
        map(os.path.isfile, data)
    )


def _read_paths(
    paths: list[Path], source: str, options: ReadOptions, known: Collection[str]
) -> Cells | Floats:
    if not paths:
        return read_file(read_bytes(None), None, source, options, known)
    if paths == [Path(source)]:
        return read_file(read_bytes(paths[0]), paths[0], source, options, known)
    parts: dict[int, Cells | Floats] = {}
    for number, path in enumerate(paths):
        try:
            parts[number] = read_file(read_bytes(path), path, str(path), options, known)
        except NoRowsError:  # Spark and Dask write a file for every partition, even an empty one.
            if parts or number < len(paths) - 1:
                continue
            raise
        first = next(iter(parts.values()))
        if not known and isinstance(first, Cells) and first.header:
            known = first.frame.columns
    if len(paths) == 1:
        return parts[0]
    return _joined(list(parts.values()), [paths[number] for number in parts], source)


def _joined(found: list[Cells | Floats], paths: list[Path], source: str) -> Cells | Floats:
    """Like files as one table, with the columns in the order of the first."""
    arrays = [part for part in found if isinstance(part, np.ndarray)]
    if len(arrays) == len(found) and len({part.shape[1] for part in arrays}) == 1:
        return np.concatenate(arrays)
    parts = [
        part if isinstance(part, Cells) else Cells(pl.DataFrame(part, orient="row"), str(path))
        for part, path in zip(found, paths, strict=True)
    ]
    first = parts[0]
    names = [names_like(part, first) for part in parts]

    def join(frames: list[pl.DataFrame]) -> pl.DataFrame:
        tables = [
            dict(zip(own, frame, strict=True)) for own, frame in zip(names, frames, strict=True)
        ]
        return pl.DataFrame({name: stacked([table[name] for table in tables]) for name in names[0]})

    def lines() -> Ints | None:
        each = [part.all_lines for part in parts]
        return None if any(own is None for own in each) else np.concatenate(each)  # type: ignore[arg-type]

    starts = [0, *accumulate(len(part.frame) for part in parts)]
    parsed = any(part.read_text for part in parts)
    alike = all(part.frame.schema == first.frame.schema for part in parts)
    notes = notes_by_file([(part.source, part.notes) for part in parts])
    return Cells(
        join([part.frame if alike else part.unparsed for part in parts]),
        source,
        first.header,
        [f"Joined {counted(len(parts), 'file')}: {some_of([p.name for p in paths], 3)}.", *notes],
        all(part.continental for part in parts),
        [
            start + row
            for start, part in zip(starts, parts, strict=False)
            for row in part.short_rows
        ],
        lines,
        (lambda: join([part.unparsed for part in parts])) if parsed and alike else None,
        [(part.source, start) for start, part in zip(starts, parts, strict=False)],
        {part.source for part in parts if part.continental},
        first.id_column,
    )


def notes_by_file(files: list[tuple[str, list[str]]]) -> list[str]:
    """Each file's notes under its name, or just once if all have the same."""
    first = files[0][1]
    if first and all(notes == first for _, notes in files):
        return [f"In each: {' '.join(first)}"]
    return [f"{name}: {' '.join(notes)}" for name, notes in files if notes]


def names_like(part: Cells, first: Cells) -> list[str]:
    """The names of one file's columns, spelt as in the first file."""
    wanted = first.frame.columns
    if part.header is None and part.frame.width == len(wanted):
        return wanted  # Only the first piece of a split file has the header.
    names = align_names(part.frame.columns, wanted)
    for one, other, odd in (
        (first, part, set(wanted) - set(names)),
        (part, first, set(names) - set(wanted)),
    ):
        if odd:
            raise FaroutError(
                f"{one.source} has a column {min(odd)!r} and {other.source} does not, so they are "
                "not one table. Name one file, or a pattern that matches only like files."
            )
    return names


def stacked(pieces: list[pl.Series]) -> pl.Series:
    """Pieces of a column end to end, in a type that holds them all."""
    types = {piece.dtype for piece in pieces}
    if len(types) > 1:
        numeric = all(kind.is_numeric() for kind in types)
        pieces = [piece.cast(pl.Float64) if numeric else as_text(piece) for piece in pieces]
    return pl.concat(pieces)
