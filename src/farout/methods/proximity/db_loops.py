"""Knorr and Ng's nested loops. Each finds the rows with at most `most` rows within a radius."""

from collections.abc import Iterator

import numpy as np

from farout.neighbors.distance import Distance
from farout.neighbors.exact import Formula, Points, exact_total
from farout.neighbors.index import Index
from farout.neighbors.radius import largest_total, radius_counts
from farout.runtime.arrays import Ints
from farout.runtime.blocks import run_paced
from farout.runtime.kernel import kernel
from farout.runtime.progress import Progress
from farout.table.blocks import Blocks
from farout.table.matrix import Matrix

_ROWS_WORTH_AN_INDEX = 32


def nested_counts(
    queries: Matrix, data: Matrix, distance: Distance, radius: float, enough: Ints | int
) -> Ints:
    """For each query, the rows of `data` within the radius, scanned until there are `enough`."""
    here, there, formula = distance.points(queries), distance.points(data), distance.formula
    total, needs = largest_total(distance, radius), np.full(len(queries), enough, np.int64)
    counts = np.zeros(len(queries), np.int64)

    def scan(start: int, stop: int) -> None:
        _scan(formula, here, there, total, start, needs[start:stop], counts[start:stop])

    run_paced(scan, len(queries), 1, len(queries), "Counting")
    return counts


@kernel(allocates=False)
def _scan(
    formula: Formula, here: Points, there: Points, total: float, first: int, needs: Ints, out: Ints
) -> None:
    rows = len(there.numbers)
    for i in range(len(out)):
        # Beginning beside the row itself makes sorted input the best case, not the worst.
        other, count = (first + i) % rows, 0
        for _ in range(rows):
            count += exact_total(formula, here, first + i, there, other) <= total
            if count >= needs[i]:
                break
            other = other + 1 if other + 1 < rows else 0
        out[i] = count


def add_counts(
    held: Matrix, counts: Ints, block: Matrix, distance: Distance, radius: float, most: int
) -> None:
    """Add a block's rows to the counts of the held rows that may still be outliers."""
    undecided = np.flatnonzero(counts <= most)
    queries, enough = held.take(undecided), most + 1 - counts[undecided]
    if len(undecided) < _ROWS_WORTH_AN_INDEX:
        counts[undecided] += nested_counts(queries, block, distance, radius, enough)
    else:
        counts[undecided] += radius_counts(Index(block, distance), queries, radius, enough)


def block_outliers(
    blocks: Blocks, distance: Distance, radius: float, most: int
) -> Iterator[tuple[Ints, Ints]]:
    """The outliers of each block and their counts, with two blocks in memory.

    The first buffer holds the block being judged, and the others pass through the second. The
    last to pass is one not yet judged, so when the buffers swap, two blocks need no reading.
    """
    waiting = list(range(len(blocks)))
    second_at, second = -1, blocks.like
    with Progress("Counting", len(blocks)) as progress:
        first_at, first = 0, blocks.read(0)
        while True:
            waiting.remove(first_at)
            counts = np.zeros(len(first), np.int64)
            add_counts(first, counts, first, distance, radius, most)
            if second_at >= 0:
                add_counts(first, counts, second, distance, radius, most)
            unread = set(range(len(blocks))) - {first_at, second_at}
            for block in sorted(unread, key=lambda block: (block in waiting, block)):
                if counts.min() > most:
                    break
                del second
                second_at, second = block, blocks.read(block)
                add_counts(first, counts, second, distance, radius, most)
            outlying = np.flatnonzero(counts <= most)
            yield blocks.first_row(first_at) + outlying, counts[outlying]
            if not waiting:
                return
            if second_at not in waiting:
                del second
                second_at, second = waiting[0], blocks.read(waiting[0])
            first_at, first, second_at, second = second_at, second, first_at, first
            progress.update(len(blocks) - len(waiting))
