"""Knorr and Ng's cell algorithm, in at most three passes over the blocks.

The first pass counts the rows of each occupied cell. A cell and those that touch it (layer 1) lie
within one radius of each other, so if they hold over `most` rows, it has no outlier: it is red or
pink. The second pass keeps the rows of the other, white, cells. The third compares those with
the rows that are no farther out than layer 2.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from farout.methods.proximity.db_loops import add_counts
from farout.neighbors.distance import Distance
from farout.neighbors.radius import largest_total
from farout.runtime.arrays import Bools, Ints, frozen
from farout.runtime.blocks import run_paced
from farout.runtime.errors import FaroutError
from farout.runtime.kernel import kernel, routine
from farout.table.blocks import Blocks
from farout.table.matrix import Matrix

MOST_CELL_COLUMNS = 4

_MARGIN = 2.0**-16  # Cells are this much smaller than the textbook's, to allow for rounding.
_EDGE = 2**30  # Farther rows are gathered into the cells here, which promise no nearness.
_MARKS = 64  # A cell has one bit for each block, or each run of blocks, that has rows in it.


class NoGrid(FaroutError):
    """The data does not suit the cell algorithm."""

    def __init__(self, need: str) -> None:
        super().__init__(f"The cell algorithm needs {need}. Set algorithm to 'auto'.")


class Grid:
    """Cells whose diagonal is half the radius. Layer 2 ends `reach` cells out."""

    def __init__(self, like: Matrix, distance: Distance, radius: float) -> None:
        self._distance, columns = distance, len(distance.factor)
        if like.codes.shape[1] or columns > MOST_CELL_COLUMNS:
            raise NoGrid(f"at most {MOST_CELL_COLUMNS} columns, all of them numbers")
        total, squared = largest_total(distance, radius), distance.formula.squared
        if total < 1e-200:
            raise NoGrid("a radius above 0")
        sides_in_radius = 2 * (math.sqrt(columns) if squared else columns)
        side = (math.sqrt(total) if squared else total) / sides_in_radius * (1 - _MARGIN)
        self._gain, self.reach = distance.factor / side, int(sides_in_radius) + 1
        self._origin: np.ndarray | None = None

    def cells_of(self, block: Matrix) -> Ints:
        numbers = self._distance.points(block).numbers
        if np.isnan(numbers).any():
            raise NoGrid("columns with no blanks")
        if self._origin is None:
            self._origin = np.median(numbers[:1000].astype(np.float64), axis=0)
        with np.errstate(over="ignore"):
            cells = np.floor((numbers - self._origin) * self._gain)
        return np.clip(cells, -_EDGE, _EDGE).astype(np.int32)


def cell_outliers(
    blocks: Blocks, distance: Distance, radius: float, most: int, room: int
) -> tuple[Ints, Ints, int]:
    """The outliers, their counts and the passes made. It holds at most `room` cells or rows."""
    grid = Grid(blocks.like, distance, radius)
    cells, sizes, marks = _census(blocks, grid, room)
    inner = (np.abs(cells) < _EDGE).all(axis=1)
    white = _sums(cells, sizes * inner, cells, 1, most + 1) * inner <= most
    if not white.any():
        return np.empty(0, np.int64), np.empty(0, np.int64), 1
    if sizes[white].sum() > room:
        raise NoGrid("more memory for the rows of sparse cells")
    white_cells = cells[white]
    rows, held = _rows_in(blocks, grid, white_cells, marks[white])
    near = _any_within(white_cells, cells, grid.reach)
    near_cells, counts = cells[near], np.zeros(len(rows), np.int64)
    for block in _marked(blocks, marks[near]):
        if counts.min() > most:
            break
        page = blocks.read(block)
        page = page.take(np.flatnonzero(_any_within(near_cells, grid.cells_of(page), 0)))
        if len(page):
            add_counts(held, counts, page, distance, radius, most)
    return rows[counts <= most], counts[counts <= most], 3


def _census(blocks: Blocks, grid: Grid, room: int) -> tuple[Ints, Ints, Ints]:
    """The occupied cells in order, with the rows in each and the marks of their blocks."""
    axes = pl.exclude("rows", "marks")

    def merged(parts: list[pl.DataFrame]) -> pl.DataFrame:
        cells = pl.concat(parts).group_by(axes).agg(pl.sum("rows"), pl.col("marks").bitwise_or())
        if len(cells) > room:
            raise NoGrid("more memory for its cells")
        return cells

    parts: list[pl.DataFrame] = []
    for block in range(len(blocks)):
        cells = pl.DataFrame(grid.cells_of(blocks.read(block)), orient="row")
        mark = pl.lit(_mark(blocks, block), pl.UInt64)
        parts.append(cells.with_columns(rows=pl.lit(1, pl.Int64), marks=mark))
        if sum(map(len, parts[1:])) >= len(parts[0]):
            parts = [merged(parts)]
    cells = merged(parts).sort(axes)
    return cells.select(axes).to_numpy(), cells["rows"].to_numpy(), cells["marks"].to_numpy()


def _mark(blocks: Blocks, block: int) -> int:
    return 1 << (block * _MARKS // len(blocks))


def _marked(blocks: Blocks, marks: Ints) -> list[int]:
    wanted = int(np.bitwise_or.reduce(marks))
    return [block for block in range(len(blocks)) if wanted & _mark(blocks, block)]


def _rows_in(blocks: Blocks, grid: Grid, cells: Ints, marks: Ints) -> tuple[Ints, Matrix]:
    rows, parts = [], []
    for block in _marked(blocks, marks):
        page = blocks.read(block)
        inside = np.flatnonzero(_any_within(cells, grid.cells_of(page), 0))
        rows.append(blocks.first_row(block) + inside)
        parts.append(page.numbers[inside])
    numbers = np.concatenate(parts)
    held = replace(blocks.like, numbers=numbers, codes=np.empty((len(numbers), 0), np.int32))
    return np.concatenate(rows), held


def _any_within(cells: Ints, centers: Ints, reach: int) -> Bools:
    return _sums(cells, np.ones(len(cells), np.int64), centers, reach, 1) > 0


def _sums(cells: Ints, sizes: Ints, centers: Ints, reach: int, enough: int) -> Ints:
    """For each centre, the sizes of the cells up to `reach` away, added until there are enough."""
    cells, sizes, centers = frozen(cells, np.int32), frozen(sizes, np.int64), frozen(centers)
    sums = np.zeros(len(centers), np.int64)

    def add(start: int, stop: int) -> None:
        target = np.empty(cells.shape[1], np.int64)
        _add_sizes(cells, sizes, centers[start:stop], reach, enough, target, sums[start:stop])

    run_paced(add, len(centers), 256, len(centers), "Colouring cells")
    return sums


@kernel(allocates=False)
def _add_sizes(
    cells: Ints, sizes: Ints, centers: Ints, reach: int, enough: int, target: Ints, sums: Ints
) -> None:
    """Run through the sorted cells, leaping from one outside the cube to the next candidate."""
    columns = len(target)
    for i in range(len(centers)):
        for j in range(columns):
            target[j] = centers[i, j] - reach
        at = _first_from(cells, target, np.int64(0))
        while at < len(cells) and sums[i] < enough:
            out = 0
            while out < columns and abs(cells[at, out] - centers[i, out]) <= reach:
                out += 1
            if out == columns:
                sums[i] += sizes[at]
                at += 1
                continue
            for j in range(columns):
                target[j] = cells[at, j] if j < out else centers[i, j] - reach
            if cells[at, out] > centers[i, out]:
                if out == 0:
                    break
                target[out - 1] += 1
            at = _first_from(cells, target, at)


@routine
def _first_from(cells: Ints, target: Ints, low: Any) -> int:
    """The first cell from `low` on that does not sort before the target."""
    high = len(cells)
    while low < high:
        middle, j = (low + high) // 2, 0
        while j + 1 < len(target) and cells[middle, j] == target[j]:
            j += 1
        if cells[middle, j] < target[j]:
            low = middle + 1
        else:
            high = middle
    return low
