"""A matrix as numbered blocks of rows, for algorithms that hold only a few blocks at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from tempfile import TemporaryFile, gettempdir
from typing import IO

import numpy as np

from farout.runtime.errors import FaroutError
from farout.runtime.files import PathLike
from farout.table.matrix import Matrix


class Blocks(ABC):
    """Every block but the last has `block_rows` rows. `like` has their features and no rows."""

    def __init__(self, like: Matrix, rows: int, block_rows: int) -> None:
        self.like = like.take(np.empty(0, np.intp))
        self.rows, self.block_rows = rows, block_rows
        self.reads = 0

    def __len__(self) -> int:
        return -(-self.rows // self.block_rows)

    def first_row(self, block: int) -> int:
        return block * self.block_rows

    def read(self, block: int) -> Matrix:
        """One block, counted in `reads`."""
        start = self.first_row(range(len(self))[block])
        self.reads += 1
        return self._fetch(start, min(start + self.block_rows, self.rows))

    @abstractmethod
    def _fetch(self, start: int, stop: int) -> Matrix: ...


class MemoryBlocks(Blocks):
    def __init__(self, matrix: Matrix, block_rows: int) -> None:
        super().__init__(matrix, len(matrix), block_rows)
        self._matrix = matrix

    def _fetch(self, start: int, stop: int) -> Matrix:
        return self._matrix.take(slice(start, stop))


class _ScratchBlocks(Blocks):
    def __init__(self, like: Matrix, block_rows: int, numbers: IO[bytes], codes: IO[bytes]) -> None:
        super().__init__(like, 0, block_rows)
        self._numbers, self._codes = numbers, codes

    def append(self, matrix: Matrix) -> None:
        self._numbers.write(matrix.numbers.astype(np.float64, copy=False).data)
        self._codes.write(matrix.codes.data)
        self._numbers.flush()
        self._codes.flush()
        self.rows += len(matrix)

    def _fetch(self, start: int, stop: int) -> Matrix:
        def rows_of(file: IO[bytes], width: int, dtype: type) -> np.ndarray:
            row_bytes = width * np.dtype(dtype).itemsize
            file.seek(start * row_bytes)
            content = file.read((stop - start) * row_bytes)
            return np.frombuffer(content, dtype).reshape(stop - start, width)

        return replace(
            self.like,
            numbers=rows_of(self._numbers, self.like.number_count, np.float64),
            codes=rows_of(self._codes, self.like.codes.shape[1], np.int32),
        )


@contextmanager
def scratch_blocks(
    matrices: Iterable[Matrix], block_rows: int, folder: PathLike | None = None
) -> Iterator[Blocks]:
    """Blocks on disk, filled from matrices of any sizes that share one encoding.

    The files are private and have no name, so they vanish however the process ends.
    """
    pending = iter(matrices)
    if (first := next(pending, None)) is None:
        raise FaroutError("The data has no rows.")
    with TemporaryFile(dir=folder) as numbers, TemporaryFile(dir=folder) as codes:
        blocks = _ScratchBlocks(first, block_rows, numbers, codes)
        pending = chain(iter([first]), pending)
        del first
        for matrix in pending:
            try:
                blocks.append(matrix)
            except OSError as error:
                raise FaroutError(
                    f"Cannot write scratch data in {folder or gettempdir()}: {error.strerror}. "
                    "Free some space, or name another folder with --scratch."
                ) from error
            del matrix  # Or it would be held for as long as the blocks are in use.
        yield blocks
