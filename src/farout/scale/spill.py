"""Encoded rows in scratch files: one file for each part, with its rows sorted by region."""

import mmap
import os
import pickle
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from farout.neighbors.distance import Distance
from farout.runtime.arrays import Ints
from farout.scale.cuts import Cuts, regions_of
from farout.table.matrix import Matrix

# Rows with the fields "key", "numbers" and "codes". Keys are unique, and settle every tie.
Records = NDArray[np.void]

_ALIGNMENT = 64


def as_records(keys: Ints, data: Matrix, precision: Any) -> Records:
    numbers, codes = data.numbers.shape[1:], data.codes.shape[1:]
    kind = [("key", np.int64), ("numbers", precision, numbers), ("codes", np.int32, codes)]
    records = np.empty(len(data), kind)
    records["key"], records["numbers"], records["codes"] = keys, data.numbers, data.codes
    return records


def as_matrix(records: Records, like: Matrix, foreign: bool = False) -> Matrix:
    return replace(like, numbers=records["numbers"], codes=records["codes"], foreign=foreign)


def join(pieces: Iterable[Records]) -> Records:
    """As `np.concatenate`, which would copy field by field."""
    pieces = list(pieces)
    return np.concatenate([piece.view(np.uint8) for piece in pieces]).view(pieces[0].dtype)


def in_key_order(records: Records) -> Records:
    """Sorted, and with no row twice."""
    keys = records["key"]
    if np.all(keys[:-1] < keys[1:]):
        return records
    order = np.argsort(keys)
    return records.take(order[np.append(True, np.diff(keys[order]) != 0)])


@dataclass(frozen=True, eq=False)
class Spiller:
    """Writes parts. `like` has the features and the precision of the rows, and no rows."""

    stem: Path
    like: Matrix
    distance: Distance
    cuts: Cuts

    def write(self, number: int, keys: Ints, data: Matrix) -> Ints:
        """Write one part, and say how many of its rows are in each region."""
        regions = regions_of(self.distance.points(data), self.cuts)
        narrow = regions.astype(np.min_scalar_type(self.cuts.regions))  # Sorts in linear time.
        records = as_records(keys, data, self.like.numbers.dtype)
        with written(self.path(number)) as file:
            file.write(records.take(np.argsort(narrow, kind="stable")).view(np.uint8).data)
        return np.bincount(regions, minlength=self.cuts.regions)

    def path(self, number: int) -> Path:
        return self.stem.with_name(f"{self.stem.name}-{number}")

    @property
    def record(self) -> np.dtype[np.void]:
        return as_records(np.empty(0, np.int64), self.like, self.like.numbers.dtype).dtype

    def read(self, pieces: Ints) -> Iterator[Records]:
        """Each piece is a part's number, a first row in its file, and a count."""
        record = self.record
        for number, start, count in pieces.tolist():
            yield np.fromfile(self.path(number), record, count, offset=start * record.itemsize)


@dataclass(frozen=True, eq=False)
class Spill:
    """All the parts of a table. `counts` has a row for each part and a column for each region."""

    spiller: Spiller
    numbers: Ints
    counts: Ints

    @property
    def size(self) -> int:
        return int(self.counts.sum()) * self.spiller.record.itemsize

    def pieces(self) -> Iterator[Ints]:
        """For each region, what `Spiller.read` takes."""
        starts = np.zeros(len(self.numbers), np.int64)
        for counts in self.counts.T:
            yield np.column_stack([self.numbers, starts, counts])[counts > 0]
            starts += counts

    def remove(self) -> None:
        for number in self.numbers:
            self.spiller.path(number).unlink()


@contextmanager
def written(path: Path) -> Iterator[BinaryIO]:
    """A scratch file that appears whole, even if its task is cut short or is run twice."""
    draft = path.with_name(secrets.token_hex(8))
    with draft.open("wb") as file:
        yield file
    os.replace(draft, path)


def save(value: Any, path: Path) -> int:
    """Keep a value so that its arrays can be mapped where they lie. Give the size of the file."""
    arrays: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    with written(path) as file:
        pickle.dump((outline, [array.raw().nbytes for array in arrays]), file)
        for array in arrays:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(array.raw())
        return file.tell()


def load(path: Path) -> Any:
    """A saved value, of which only the pages that are used get read. The folder is private."""
    with path.open("rb") as file:
        outline, sizes = pickle.load(file)
        position = file.tell()
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    arrays = []
    for size in sizes:
        position += -position % _ALIGNMENT
        arrays.append(content[position : position + size])
        position += size
    return pickle.loads(outline, buffers=arrays)
