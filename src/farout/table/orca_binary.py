"""The binary table that DPrep writes and Orca reads.

It is little-endian and unpadded: three int32 (rows, numbers, categories), then for each row an
int32 ID, its float32 numbers and its int32 category codes.
"""

import os
import re
import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.runtime.files import PathLike

MISSING_NUMBER = -989898.0  # The usual marker. The file does not say which one it uses.
MISSING_CODE = -1
MOST_ROWS = 2**31 - 1

_HEADER = struct.Struct("<3i")
_TEXT = re.compile(rb"[ -~\t\r\n]+")
_WORD = 4
_WORDS_AT_ONCE = 1 << 20


class OrcaHeader(NamedTuple):
    rows: int
    numbers: int
    categories: int

    @property
    def row_words(self) -> int:
        return 1 + self.numbers + self.categories


@dataclass(frozen=True, eq=False)
class OrcaFile:
    """Rows as they are stored: a missing number is still its marker."""

    ids: Ints
    numbers: Floats
    codes: Ints

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Ints | slice) -> "OrcaFile":
        return OrcaFile(self.ids[rows], self.numbers[rows], self.codes[rows])


def read_orca_header(path: PathLike) -> OrcaHeader:
    """The shape of a file, which is known to match its size."""
    with _opened(path) as file:
        return _checked_header(path, file)


def read_orca_binary(path: PathLike, start: int = 0, stop: int | None = None) -> OrcaFile:
    """All rows, or those that the slice `start:stop` would give."""
    with _opened(path) as file:
        header = _checked_header(path, file)
        wanted = range(header.rows)[start:stop]
        rows = OrcaFile(
            np.empty(len(wanted), np.int32),
            np.empty((len(wanted), header.numbers), np.float32),
            np.empty((len(wanted), header.categories), np.int32),
        )
        file.seek(wanted.start * header.row_words * _WORD, os.SEEK_CUR)
        for part in _pieces(rows):
            words = np.empty((len(part), header.row_words), "<i4")
            if file.readinto(words) != words.nbytes:  # type: ignore[attr-defined]
                raise FaroutError(f"{path} became shorter while it was being read. Try again.")
            part.ids[:] = words[:, 0]
            part.numbers[:] = words[:, 1 : 1 + header.numbers].view("<f4")
            part.codes[:] = words[:, 1 + header.numbers :]
        return rows


def write_orca_binary(path: PathLike, batches: Iterable[OrcaFile]) -> None:
    """Write one or more batches with the same columns. Give it a path from `atomic_output`."""
    header = OrcaHeader(0, 0, 0)
    with open(path, "wb") as file:
        file.seek(_HEADER.size)
        for batch in batches:
            width = batch.numbers.shape[1]
            header = OrcaHeader(header.rows + len(batch), width, batch.codes.shape[1])
            if header.rows > MOST_ROWS:
                raise FaroutError(f"An Orca file holds at most {MOST_ROWS:,} rows. Split the data.")
            for part in _pieces(batch):
                words = np.empty((len(part), header.row_words), "<i4")
                words[:, 0] = part.ids
                words[:, 1 : 1 + width].view("<f4")[:] = part.numbers
                words[:, 1 + width :] = part.codes
                file.write(words.data)
        file.seek(0)
        file.write(_HEADER.pack(*header))


def _pieces(rows: OrcaFile) -> Iterator[OrcaFile]:
    """Views of a few megabytes, so that interleaving the columns needs no second copy of all."""
    step = max(_WORDS_AT_ONCE // (1 + rows.numbers.shape[1] + rows.codes.shape[1]), 1)
    return (rows.take(slice(start, start + step)) for start in range(0, len(rows), step))


@contextmanager
def _opened(path: PathLike) -> Iterator[BinaryIO]:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise FaroutError(f"{path} is not an ordinary file. Give a file that dprep wrote.")
        with open(path, "rb") as file:
            yield file
    except OSError as error:
        raise FaroutError(f"Cannot read {path}: {error.strerror or error}.") from error


def _checked_header(path: PathLike, file: BinaryIO) -> OrcaHeader:
    size, remedy = os.fstat(file.fileno()).st_size, "Make it with `farout dprep`."
    if not size:
        raise FaroutError(f"{path} is empty. {remedy}")
    if size < _HEADER.size:
        raise FaroutError(f"{path} is cut short: it has only {size} bytes. {remedy}")
    start = file.read(_HEADER.size)
    header = OrcaHeader(*_HEADER.unpack(start))
    promised = _HEADER.size + header.rows * header.row_words * _WORD
    if promised != size and _TEXT.fullmatch(start):
        raise FaroutError(f"{path} looks like text, not an Orca binary file. {remedy}")
    shape = f"{header.rows:,} rows of {header.numbers:,} numbers and {header.categories:,} codes"
    if min(header) < 0 or header.row_words == 1:
        raise FaroutError(f"{path} is not an Orca binary file: its header gives {shape}. {remedy}")
    if promised != size:
        fault = "is cut short" if size < promised else "is too long"
        raise FaroutError(
            f"{path} {fault}, or is not an Orca binary file: its header promises {shape}, "
            f"which take {promised:,} bytes, but it has {size:,}. {remedy}"
        )
    if not header.rows:
        raise FaroutError(f"{path} has no rows. {remedy}")
    return header
