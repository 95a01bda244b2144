"""How far a row is from the table's ordinary rows.

Outliers that come in a clump are each other's neighbours, and inflate the spread of their
columns. So a rough first pass sets the strangest rows aside, and the rest, the core, supplies
both the scale and the rows to compare with.
"""

from dataclasses import dataclass

import numpy as np

from farout.methods.combined.sampled import nearest_in_samples
from farout.methods.requirements import require, require_shapes
from farout.neighbors.distance import Distance
from farout.neighbors.exact import AS_IT_IS
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_blocks, run_tasks
from farout.table.matrix import Matrix

_ROUGH_SIZE, _ROUGH_POOL = 8, 256
_SIZE, _SAMPLES = 32, 12  # For each of the two cores.
_STRICT, _SCALING, _LENIENT = 0.75, 0.8, 0.9  # Shares of the rows that a core keeps.
_CORE_SAY = 0.9  # The other rows keep a column from having no spread at all.
_LINEAR_UP_TO = 3.0  # In spreads. Beyond it, values count by their logarithm.
_BLANK_CHARGE = 2.0
_FLAG_STEP = 4.0  # The most spreads between the two values of a yes-or-no number.
_FEWEST_FLAGGED, _LEAST_FLAGGED_SHARE = 4, 0.003
_BLOCK_CELLS = 1 << 17


@dataclass(eq=False)
class Scaling:
    center: Floats
    spread: Floats

    @classmethod
    def of(cls, data: Matrix, core: Ints) -> "Scaling":
        """The core's median, and mostly the core's mean absolute deviation."""
        values = data.scaled()
        ascending = np.sort(values[core], axis=0)
        present = np.count_nonzero(ascending == ascending, axis=0)
        median = np.nan_to_num(ascending[present // 2, np.arange(data.number_count)])
        gaps = np.nan_to_num(np.abs(values - median))
        in_core = gaps[core].sum(axis=0) / np.maximum(present, 1)
        overall = gaps.sum(axis=0) / np.maximum(len(data) - data.summary.blanks, 1)
        spread = _CORE_SAY * in_core + (1 - _CORE_SAY) * overall
        spread = np.maximum(spread, _steps_of_flags(gaps, len(data.features)) / _FLAG_STEP)
        return cls(
            data.center + median * data.spread, np.where(spread > 0, spread, 1) * data.spread
        )

    def place(self, data: Matrix, rows: Ints | slice = slice(None)) -> Floats:
        """Float32 rows of compressed, weighted numbers and then codes."""
        with np.errstate(over="ignore"):
            scaled = (data.numbers[rows] - self.center) / (self.spread * _LINEAR_UP_TO)
        numbers = np.arcsinh(np.clip(scaled, -1e30, 1e30).astype(np.float32))
        numbers *= (_LINEAR_UP_TO * _relative_weights(data)[: data.number_count]).astype(np.float32)
        return np.hstack([numbers, data.codes[rows]], dtype=np.float32)


@dataclass(eq=False)
class Core:
    scaling: Scaling
    pool: Floats  # Samples of the core, one after another, as `Scaling.place` gives rows.
    size: int  # Rows in a sample.

    @classmethod
    def of(cls, data: Matrix, rng: np.random.Generator) -> "Core":
        # A row may be in a sample itself, so samples stay a small part of the table.
        size = min(max(len(data) // 12, 1), _SIZE)
        rough_size, everyone = min(size, _ROUGH_SIZE), np.arange(len(data))
        placed = Scaling.of(data, everyone).place(data)
        pool = placed[_samples(everyone, rough_size, _ROUGH_POOL // rough_size, rng)]
        ordinary = np.argsort(_remoteness(data, placed, pool, rough_size), kind="stable")
        strict, scaling_core, lenient = (
            ordinary[: max(int(share * len(data)), 1)] for share in (_STRICT, _SCALING, _LENIENT)
        )
        scaling = Scaling.of(data, scaling_core)
        placed = scaling.place(data)
        drawn = [_samples(core, size, _SAMPLES * _SIZE // size, rng) for core in (strict, lenient)]
        return cls(scaling, placed[np.concatenate(drawn)], size)

    def distances(self, data: Matrix) -> Floats:
        """Each row's mean distance to the nearest row of a sample."""

        def of_block(start: int, stop: int) -> Floats:
            placed = self.scaling.place(data, slice(start, stop))
            return _remoteness(data, placed, self.pool, self.size)

        return np.concatenate(run_blocks(of_block, len(data), _block_rows(data), "Scoring"))

    def terms(self, data: Matrix, rows: Ints) -> Floats:
        """Each feature's part in those distances: rows by features."""
        width, charges = data.number_count, _charges(data)
        distance = Distance("manhattan", np.ones(width), charges, AS_IT_IS)

        def as_matrix(placed: Floats) -> Matrix:
            return Matrix.from_arrays(placed[:, :width], placed[:, width:].astype(np.int32))

        def of_block(start: int, stop: int) -> Floats:
            placed = self.scaling.place(data, rows[start:stop])
            each = nearest_in_samples(placed, self.pool, 1, charges, width)
            nearest = each.T.reshape(len(placed), -1, self.size).argmin(axis=2)
            nearest += np.arange(nearest.shape[1]) * self.size
            here, there = as_matrix(placed), as_matrix(self.pool)
            return distance.terms(here, np.arange(len(placed)), there, nearest).mean(axis=1)

        return np.concatenate(run_blocks(of_block, len(rows), _block_rows(data) // 16))

    def most_alike(self, data: Matrix, rows: Ints, count: int) -> Ints:
        """The `count` other rows of `data` that are nearest to each of `rows`, nearest first."""
        chosen, charges = self.scaling.place(data, rows), _charges(data)

        def best_of_block(start: int) -> Ints:
            stop = min(start + block, len(data))
            placed = self.scaling.place(data, slice(start, stop))
            totals = nearest_in_samples(placed, chosen, 1, charges, data.number_count)
            # The bits of a total sort as it does, so one integer orders by total and then by row.
            keys = totals.view(np.int32).astype(np.int64) << 32 | np.arange(start, stop)
            return np.partition(keys, min(count, stop - start - 1), axis=1)[:, : count + 1].copy()

        # Runs of blocks are merged as they come, so memory does not grow with both tables.
        block = min(_block_rows(data), max(4 * _BLOCK_CELLS // len(rows), 64))
        keys = np.empty((len(rows), 0), np.int64)
        for first in range(0, len(data), 64 * block):
            starts = range(first, min(first + 64 * block, len(data)), block)
            keys = np.sort(np.hstack([keys, *run_tasks(best_of_block, starts)]))[:, : count + 1]
        near = keys & 0xFFFFFFFF
        others_first = np.argsort(near == rows[:, None], axis=1, kind="stable")
        return np.take_along_axis(near, others_first, axis=1)[:, :-1]

    def check(self, like: Matrix) -> None:
        require_shapes((like.number_count,), self.scaling.center, self.scaling.spread)
        require_shapes((len(self.pool), len(like.features)), self.pool)
        require(0 < self.size <= len(self.pool) and len(self.pool) % self.size == 0)


def _steps_of_flags(gaps: Floats, width: int) -> Floats:
    """The gap between the values of each two-valued number, such as 0 and 1, and 0 for the rest.

    Scaled by its spread, the rarer value would outweigh every true measurement. A value that only
    a few rows have is no flag, and where most columns are flags, their rarity is what tells.
    """
    steps, flagged = gaps.max(axis=0), np.count_nonzero(gaps, axis=0)
    is_flag = (flagged > 0) & (np.count_nonzero(gaps == steps, axis=0) == flagged)
    is_common = flagged >= max(_FEWEST_FLAGGED, _LEAST_FLAGGED_SHARE * len(gaps))
    return steps * (is_flag & is_common & (2 * is_flag.sum() <= width))


def _samples(rows: Ints, size: int, count: int, rng: np.random.Generator) -> Ints:
    """Rows for `count` samples. None is drawn again before all have been."""
    rounds = -(-size * count // len(rows))
    rows = np.sort(rows)
    return np.concatenate([rng.permutation(rows) for _ in range(rounds)])[: size * count]


def _remoteness(data: Matrix, placed: Floats, pool: Floats, size: int) -> Floats:
    nearest = nearest_in_samples(placed, pool, size, _charges(data), data.number_count)
    return nearest.mean(axis=0, dtype=np.float64)


def _relative_weights(data: Matrix) -> Floats:
    return data.weights / data.weights.max()


def _charges(data: Matrix) -> Floats:
    charges = _relative_weights(data)
    charges[: data.number_count] *= _BLANK_CHARGE
    return charges


def _block_rows(data: Matrix) -> int:
    return min(max(_BLOCK_CELLS // len(data.features), 64), max(len(data) // 2, 1024), 8192)
