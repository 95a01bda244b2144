"""One grid over the fitted rows, and the sparsest cube of any row in it."""

import math
from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import numpy as np

from farout.methods.highdim.cubes import sparsest_cubes
from farout.methods.highdim.dependence import TASK_VISITS
from farout.methods.highdim.ranges import Ranges, cells_in, check_ranges, ranges_of
from farout.methods.requirements import require
from farout.runtime.arrays import Floats, Ints, frozen
from farout.runtime.blocks import run_blocks
from farout.table.matrix import Matrix

MOST_CUBES = 1 << 24

_MOST_CATEGORIES = 32


@dataclass(eq=False)
class Lattice:
    bins: int
    ranges: list[Ranges]
    cells: Ints  # Features by fitted rows.

    @classmethod
    def of(cls, data: Matrix, bins: int) -> "Lattice":
        ranges = ranges_of(data, bins, _MOST_CATEGORIES)
        return cls(bins, ranges, cells_in(ranges, data))

    @cached_property
    def sizes(self) -> Ints:
        return np.array([len(each.counts) for each in self.ranges])

    @cached_property
    def shares(self) -> Floats:
        """Features by cells. Exactly 1 / bins, unless ties or categories make them uneven."""
        shares = np.zeros((len(self.sizes), self.sizes.max()))
        for own, each in zip(shares, self.ranges, strict=True):
            counts = each.counts
            is_even = len(counts) == self.bins and np.ptp(counts) <= 1
            own[: len(counts)] = 1 / self.bins if is_even else counts / counts.sum()
        return shares

    def sparsest(self, subsets: Ints, data: Matrix | None = None) -> tuple[Floats, Ints]:
        """For `data` or the fitted rows: minus the least sparsity, and the first subset with it."""
        fitted, subsets = frozen(self.cells, np.int16), frozen(subsets, np.int32)
        given = fitted if data is None else cells_in(self.ranges, data)
        cells = frozen(given[:, :0] if data is None else np.maximum(given, 0))
        rows, sizes, shares, lock = given.shape[1], self.sizes, self.shares, Lock()
        scores, which = np.zeros(rows), np.zeros(rows, np.int64)

        def visit(start: int, stop: int) -> None:
            best, own = np.zeros(rows), np.zeros(rows, np.int64)
            sparsest_cubes(fitted, cells, sizes, shares, subsets[start:stop], best, own)
            own += start
            with lock:
                better = (best > scores) | ((best == scores) & (own < which))
                scores[better], which[better] = best[better], own[better]

        cost = fitted.shape[1] + rows + 4 * int(sizes[subsets[0]].prod())
        run_blocks(visit, len(subsets), max(2 * TASK_VISITS // cost, 4), "Counting cubes")
        # A value like none that was fitted is stranger than a cube can be sparse.
        scores[(given < 0).any(axis=0)] = fitted.shape[1]
        return scores, which

    def census(self, subset: Ints, own: Ints) -> tuple[int, float]:
        """The fitted rows in the cube that has the cells `own`, and how many chance gives."""
        count = np.count_nonzero((self.cells[subset] == own[:, None]).all(axis=0))
        return int(count), self.cells.shape[1] * math.prod(self.shares[subset, own])

    def check(self, like: Matrix, subsets: Ints) -> None:
        check_ranges(self.ranges, like)
        cells, sizes = self.cells, self.sizes
        require(cells.ndim == subsets.ndim == 2 and len(cells) == len(sizes) and self.bins > 0)
        require(cells.size and cells.min() >= 0 and all(cells.max(axis=1) < sizes))
        require(subsets.size and subsets.min() >= 0 and subsets.max() < len(sizes))
        require(sizes[subsets].prod(axis=1, dtype=np.float64).max() <= MOST_CUBES)
