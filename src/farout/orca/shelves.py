"""Where DPrep keeps rows between passes, and a shuffle that is the same in memory and on disk."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO

import numpy as np

from farout.table.orca_binary import OrcaFile

# Takes rows, and gives the function that brings them back.
Shelf = Callable[[OrcaFile], Callable[[], OrcaFile]]

_PILES = 128


def in_memory(rows: OrcaFile) -> Callable[[], OrcaFile]:
    return lambda: rows


def on_disk(file: IO[bytes], rows: OrcaFile) -> Callable[[], OrcaFile]:
    start = file.seek(0, os.SEEK_END)
    for values in (rows.ids, rows.numbers, rows.codes):
        file.write(values.tobytes())
    return partial(_from_disk, file, start, len(rows), _kinds(rows))


def shuffled(batches: Iterable[OrcaFile], seed: int, shelf: Shelf) -> Iterator[OrcaFile]:
    """Deal the rows at random into piles, and then shuffle one pile at a time."""
    dealer, shuffler = np.random.default_rng(seed).spawn(2)
    piles: list[list[Callable[[], OrcaFile]]] = [[] for _ in range(_PILES)]
    for batch in batches:
        dealt = (dealer.random(len(batch)) * _PILES).astype(np.uint8)
        rows, ends = batch.take(np.argsort(dealt, kind="stable")), np.bincount(dealt).cumsum()
        for pile, start, stop in zip(piles, [0, *ends], ends, strict=False):
            if start < stop:
                pile.append(shelf(rows.take(slice(start, stop))))
    for pile in filter(None, piles):
        pieces = [(each.ids, each.numbers, each.codes) for each in (bring() for bring in pile)]
        rows = OrcaFile(*map(np.concatenate, zip(*pieces, strict=True)))
        yield rows.take(shuffler.permutation(len(rows)))


def _kinds(rows: OrcaFile) -> list[tuple[np.dtype, tuple[int, ...]]]:
    return [(values.dtype, values.shape[1:]) for values in (rows.ids, rows.numbers, rows.codes)]


def _from_disk(
    file: IO[bytes], start: int, count: int, kinds: list[tuple[np.dtype, tuple[int, ...]]]
) -> OrcaFile:
    file.seek(start)
    arrays = [np.empty((count, *shape), kind) for kind, shape in kinds]
    for values in arrays:
        file.readinto(values)  # type: ignore[attr-defined]
    return OrcaFile(*arrays)
