"""Collapse identical rows into their first occurrence."""

from functools import cache

import numpy as np

from farout.neighbors.exact import Points, prefetch_row
from farout.runtime.arrays import Ints, frozen
from farout.runtime.kernel import kernel, routine

_EMPTY = -1
_AHEAD = 24
_STAND_IN_FOR_BLANK = -1.2345678912345e-271


def collapse(points: Points, rows: Ints, first_copy: Ints, copies: Ints) -> int:
    """Move the distinct ones among ascending `rows` to its front, and count them.

    Each repeat gets its first occurrence in `first_copy`, and adds to that row's `copies`.
    """
    hashes = np.empty(len(rows), np.uint32)
    _hash(points, rows, _multipliers(points.numbers.shape[1] + points.codes.shape[1]), hashes)
    slots = np.full(2 << len(rows).bit_length(), _EMPTY, np.int32)
    return _keep_first(points, rows, hashes, slots, first_copy, copies)


@cache
def _multipliers(columns: int) -> Ints:
    mixed = np.arange(1, columns + 1, dtype=np.uint64)
    for _ in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return frozen(mixed | np.uint64(1))


@kernel(allocates=False)
def _hash(points: Points, rows: Ints, multipliers: Ints, hashes: Ints) -> None:
    width, half = points.numbers.shape[1], np.uint64(32)
    for i in range(len(rows)):
        prefetch_row(points, rows[min(i + _AHEAD, len(rows) - 1)])
        row, mixed = np.uint32(rows[i]), np.uint64(0)
        for j in range(width):
            value = np.float64(points.numbers[row, j]) + 0.0  # Adding turns -0.0 into 0.0.
            bits = np.float64(value if value == value else _STAND_IN_FOR_BLANK).view(np.uint64)
            mixed += (bits ^ (bits >> half)) * multipliers[j]
        for j in range(points.codes.shape[1]):
            mixed += np.uint64(points.codes[row, j]) * multipliers[width + j]
        hashes[i] = ((mixed ^ (mixed >> half)) * multipliers[0]) >> half


@kernel(allocates=False)
def _keep_first(
    points: Points, rows: Ints, hashes: Ints, slots: Ints, first_copy: Ints, copies: Ints
) -> int:
    kept, last_slot = 0, len(slots) - 1
    for i in range(len(rows)):
        row, mixed = rows[i], hashes[i]
        slot = mixed & last_slot
        seen = slots[slot]
        while seen != _EMPTY and not (
            hashes[seen] == mixed and _identical(points, row, rows[seen])
        ):
            slot = (slot + 1) & last_slot
            seen = slots[slot]
        if seen == _EMPTY:
            slots[slot], rows[kept], hashes[kept] = kept, row, mixed
            kept += 1
        else:
            first_copy[row] = rows[seen]
            copies[rows[seen]] += 1
    return kept


@routine(inline=True)
def _identical(points: Points, row: int, other: int) -> bool:
    same = True
    for j in range(points.numbers.shape[1]):
        left, right = points.numbers[row, j], points.numbers[other, j]
        same &= (left == right) | ((left != left) & (right != right))
    for j in range(points.codes.shape[1]):
        same &= points.codes[row, j] == points.codes[other, j]
    return same
