"""Each window's nearest match, or only the windows whose nearest match is farthest."""

from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import NamedTuple

import numpy as np

from farout.methods.base import highest
from farout.methods.collective import sweep as kernels
from farout.methods.collective.sweep import BAND, Tile, Windows
from farout.runtime.arrays import Bools, Floats, Ints
from farout.runtime.blocks import run_blocks, run_tasks
from farout.runtime.errors import FaroutError

_UNMATCHED = int(np.array(np.inf).view(np.int64))
_NO_KEYS = np.empty(0, np.int64)
_TASK_PAIRS = 1 << 26
_MOST_PAIRS = 2e13  # About an hour.
_PRUNING_GAIN = 25
_ROUNDING = 1e-13  # A squared distance under this share of a window's energy is zero.
_FLAT = 1e-15  # A deviation under this share of the values is left by rounding.
_FARTHEST = 1e100


class Job(NamedTuple):
    """Windows `first` to `last` look for their matches among `low` to `high`."""

    first: int
    last: int
    low: int
    high: int

    @property
    def is_mutual(self) -> bool:
        return (self.first, self.last) == (self.low, self.high)


def whole_windows(values: Floats, length: int) -> Bools:
    """For each step of a series (columns by steps), whether a window with no hole starts there."""
    holes = np.append(np.isnan(values).any(axis=0), np.ones(length, bool))
    before = np.append(0, holes.cumsum())
    return before[length:-1] == before[: -length - 1]


def windows_of(values: Floats, length: int, factors: Floats, normalize: bool) -> Windows:
    """`factors` multiply each column: its z-scores if `normalize`, or else its values."""
    whole = whole_windows(values, length)
    columns, count = values.shape
    filled, terms = np.zeros((columns, count + length)), np.zeros((columns, 5, count))
    energy, fresh, squares = np.zeros(count), np.full(count + 1, count), np.empty(count)
    for given, own, term, factor in zip(values, filled, terms, factors, strict=True):
        present = given[~np.isnan(given)]
        middle = np.partition(present, len(present) // 2)[len(present) // 2] if len(present) else 0
        own[:count] = np.clip(np.nan_to_num(given - middle), -_FARTHEST, _FARTHEST)
        means = term[kernels.MEAN]
        _moments(own, length, means, squares)
        kernels.mark_falls(squares, fresh)
        term[kernels.HALF_STEP] = (own[length:] - own[:count]) / 2
        term[kernels.SWING, :-1] = (own[length:-1] - means[1:]) + (own[: count - 1] - means[:-1])
        if normalize:
            deviation = np.sqrt(squares / length)
            varies = deviation > _FLAT * (np.abs(means) + abs(middle)) + 1 / _FARTHEST
            np.divide(factor, deviation, out=term[kernels.SCALE], where=varies)
            energy += varies * (length * factor**2)
        else:
            term[kernels.SCALE], term[kernels.LEVEL] = factor, means * (factor * length**0.5)
            energy += squares * factor**2
    energy[~whole] = np.inf
    next_fresh = np.minimum.accumulate(fresh[::-1])[::-1].copy()
    mask = (1 << count.bit_length()) - 1
    return Windows(filled, terms, energy, next_fresh, length, not normalize, mask)


def _moments(values: Floats, length: int, means: Floats, squares: Floats) -> None:
    def measure(start: int, stop: int) -> None:
        kernels.window_moments(values[start:], length, means[start:stop], squares[start:stop])

    run_blocks(measure, len(means), _TASK_PAIRS // (8 * length))


@dataclass(eq=False)
class Matcher:
    """Exact search among windows. A match never overlaps its window."""

    windows: Windows
    jobs: list[Job]

    @cached_property
    def matches(self) -> Ints:
        """Every window's nearest match, or -1 if it has none."""
        self._refuse_hours(_MOST_PAIRS, "Scoring every row", "Ask only for the top stretches")
        return self._matches_in(self._keys(self.jobs, len(self.windows.energy)))

    @cached_property
    def distances(self) -> Floats:
        """Every window's distance to its nearest match, or -1 if it has none."""
        starts, distances = np.flatnonzero(self.matches >= 0), np.full(len(self.matches), -1.0)
        distances[starts] = np.sqrt(self.squares(starts, self.matches[starts]).sum(axis=1))
        return distances

    def squares(self, starts: Ints, matches: Ints) -> Floats:
        """Pairs of windows by columns: the squared distances."""
        windows, squares = self.windows, np.empty((len(starts), len(self.windows.values)))

        def measure(start: int, stop: int) -> None:
            part = slice(start, stop)
            kernels.measure_pairs(windows, starts[part], matches[part], squares[part])

        run_blocks(measure, len(starts), _TASK_PAIRS // (8 * windows.length * squares.shape[1]))
        squares[squares.sum(axis=1) <= _ROUNDING * windows.energy[starts]] = 0
        return squares

    def discords(self, n: int) -> tuple[Ints, Ints]:
        """Up to n windows and their matches: the farthest, the farthest clear of it, and so on.

        As in Orca, a window's distance only falls as the search goes on, so it is dropped once
        it is under the n-th best so far. Nearby matches give each a first bound, and the
        highest bounds are settled first, so that the bar rises early.
        """
        windows, length = self.windows, self.windows.length
        self._refuse_hours(
            _MOST_PAIRS * _PRUNING_GAIN, "The search", "Average it over longer steps"
        )
        reach, height = length + max(2 * BAND, length), max(length // 2, 64)
        keys = self._keys([job for job in self.jobs if job.is_mutual], reach)
        blocks = [
            Tile(first, min(first + height, last), low, high, length, 0)
            for start, last, low, high in self.jobs
            for first in range(start, last, height)
        ]
        firsts, lasts = np.array([block[:2] for block in blocks]).T
        mutual = {job[2:] for job in self.jobs if job.is_mutual}
        exact = np.isinf(windows.energy)
        exact[: firsts[0]] = True
        zero = (_ROUNDING * windows.energy).view(np.int64) | windows.match_mask
        scratch_shape, batch = (len(windows.values) + 1, BAND), n

        def settle(number: int) -> None:
            first, last, low, high, near, _ = blocks[number]
            near = reach if (low, high) in mutual and low <= first < high else near
            tile = Tile(first, last, low, high, near, max(last - low, high - first))
            own, bars = keys[first:last], floors[first:last]
            kernels.sweep(windows, tile, bars, own, _NO_KEYS, np.empty(scratch_shape))
            exact[first:last] |= own >= bars

        while True:
            exact |= keys <= zero
            heights = np.where(keys <= zero, 0, keys & ~windows.match_mask)
            known = np.flatnonzero(exact & (keys < _UNMATCHED))
            chosen = _apart(known[np.argsort(-heights[known], kind="stable")], length, n, len(keys))
            floors = np.full(len(keys), heights[chosen[-1]] if len(chosen) == n else 0)
            for start in chosen[::-1]:  # A window under one that it overlaps cannot be chosen.
                floors[max(start - length + 1, 0) : start + length] = heights[start]
            floors = np.where(exact, np.iinfo(np.int64).max, np.maximum(floors, zero + 1))
            bounds = np.maximum.reduceat(np.where(keys >= floors, keys, 0)[: lasts[-1]], firsts)
            if not bounds.any():
                return chosen, self._matches_in(keys[chosen])
            leading = highest(bounds, min(batch, int(np.count_nonzero(bounds))))
            run_tasks(settle, leading.tolist(), "Matching")
            batch *= 2

    def _keys(self, jobs: list[Job], reach: int) -> Ints:
        """Each window's key, among the matches that are less than `reach` away."""
        windows, lock = self.windows, Lock()
        keys, columns = np.full(len(windows.energy), _UNMATCHED), len(windows.values)
        height = max(4 * windows.length, 4096)
        width = max(_TASK_PAIRS // (height * columns * BAND), 1) * BAND
        tiles = []
        for job in jobs:
            for first in range(job.first, job.last, height):
                last = min(first + height, job.last)
                far = min(max(job.high - first, 0 if job.is_mutual else last - job.low), reach)
                tiles += [
                    (Tile(first, last, job.low, job.high, near, min(near + width, far)), job)
                    for near in range(max(windows.length, job.low - last), far, width)
                ]

        def visit(task: tuple[Tile, Job]) -> None:
            tile, job = task
            rows, later = keys[tile.first : tile.last], keys[tile.first + tile.near :]
            later = later[: len(rows) + tile.far - tile.near if job.is_mutual else 0]
            own, theirs = np.full(len(rows), _UNMATCHED), np.full(len(later), _UNMATCHED)
            scratch = np.empty((columns + 1, BAND))
            kernels.sweep(windows, tile, np.zeros_like(own), own, theirs, scratch)
            with lock:
                np.minimum(rows, own, out=rows)
                np.minimum(later, theirs, out=later)

        run_tasks(visit, tiles, "Matching")
        return keys

    def _matches_in(self, keys: Ints) -> Ints:
        return np.where(keys < _UNMATCHED, keys & self.windows.match_mask, -1)

    def _refuse_hours(self, most: float, what: str, remedy: str) -> None:
        pairs = sum((j.last - j.first) * (j.high - j.low) / (1 + j.is_mutual) for j in self.jobs)
        if pairs * len(self.windows.values) > most:
            raise FaroutError(
                f"{what} would take hours in a series of this size. {remedy}, ignore some "
                "columns, or split it into shorter series with by."
            )


def _apart(ranked: Ints, length: int, n: int, count: int) -> Ints:
    """The first n of the ranked windows that overlap none chosen before them."""
    taken, chosen = np.zeros(count, bool), []
    for start in ranked[: 2 * length * n].tolist():
        if not taken[start]:
            chosen.append(start)
            taken[max(start - length + 1, 0) : start + length] = True
            if len(chosen) == n:
                break
    return np.array(chosen, np.int64)
