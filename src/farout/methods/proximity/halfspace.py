"""Tukey depth: the fewest fitted rows in any closed half-space that holds a point."""

from dataclasses import dataclass

import numpy as np

from farout.runtime.arrays import Floats, Ints, frozen
from farout.runtime.blocks import run_blocks, run_tasks
from farout.runtime.kernel import kernel

_NEAR = 1e-10  # Angles and coordinates this close are equal, so rounding breaks no tie.
_SAME_PLACE = 1e-13
_EXACT_RANKS, _RANK_GROWTH = 256, 1.01
_BLOCK_VALUES = 1 << 18
_NORMAL_IQR_OVER_MEAN_DEVIATION = 1.69
_LEAST_SPREAD = 1e-9
_SPREADS_IN_BODY = 2.9  # A normal distribution has 3.05.


@dataclass(eq=False)
class Plane:
    """Exact depth among points of one or two coordinates."""

    points: Floats  # Distinct, and ascending if they have one coordinate.
    copies: Ints

    def depths(self, queries: Floats) -> Ints:
        if self.points.shape[1] == 1:
            below = np.append(0, self.copies.cumsum())
            low = below[self.points[:, 0].searchsorted(queries[:, 0], "right")]
            return np.minimum(low, below[-1] - below[self.points[:, 0].searchsorted(queries[:, 0])])
        depths, total = np.empty(len(queries), np.int64), int(self.copies.sum())
        x, y = np.repeat(self.points, self.copies, axis=0).T.copy()

        def sweep(start: int, stop: int) -> None:
            across, up = x - queries[start:stop, :1], y - queries[start:stop, 1:]
            angles = np.arctan2(up, across)
            angles[np.abs(across) + np.abs(up) <= _SAME_PLACE] = np.inf
            angles.sort(axis=1)
            _most_in_open_half(angles, depths[start:stop])

        run_blocks(sweep, len(queries), _BLOCK_VALUES // total, "Measuring depth")
        return total - depths

    def check(self) -> None:
        if self.points.shape not in ((len(self.copies), 1), (len(self.copies), 2)):
            raise ValueError("the points do not match their counts")


@kernel(allocates=False)
def _most_in_open_half(angles: Floats, most: Ints) -> None:
    """Turn a half-plane once around each query. Points at the query itself have infinite angles."""
    for query in range(len(most)):
        turn, count = angles[query], angles.shape[1]
        while count and turn[count - 1] == np.inf:
            count -= 1
        best = end = 0
        for first in range(count):
            limit = turn[first] + np.pi - _NEAR
            while end < count and turn[end] < limit:
                end += 1
            while count <= end < first + count and turn[end - count] + 2 * np.pi < limit:
                end += 1
            best = max(best, end - first)
        most[query] = best


@dataclass(eq=False)
class Shadows:
    """The fitted points as seen along some directions: depth by those, and Tukey's fences.

    Ranks are all kept up to 256, and then one for each 1% of growth.
    """

    directions: Floats  # Coordinate, direction.
    ranks: Ints
    ends: Floats  # Rank, direction, side: the value of that rank from below; negated, from above.
    quartiles: Floats  # Lower or upper, direction.
    spreads: Floats

    @classmethod
    def of(cls, points: Floats, directions: Floats) -> "Shadows":
        count = len(points)
        steps = np.arange(max(np.log(count / _EXACT_RANKS) / np.log(_RANK_GROWTH), 0))
        later = (_EXACT_RANKS * _RANK_GROWTH**steps).astype(np.int64)
        ranks = np.unique(np.r_[1 : min(count, _EXACT_RANKS) + 1, later, count])

        def cast(start: int) -> tuple[Floats, Floats]:
            values = directions[:, start : start + step].T @ points.T
            values.sort(axis=1)
            ends = np.stack([values[:, ranks - 1].T, -values[:, count - ranks].T], axis=2)
            return ends, quartiles_and_spreads(values)

        step = max(_BLOCK_VALUES // count, 4)
        ends, boxes = zip(*run_tasks(cast, range(0, directions.shape[1], step)), strict=True)
        box = np.concatenate(boxes, axis=1)
        return cls(directions, ranks, np.concatenate(ends, axis=1), box[:2], box[2])

    def depths(self, queries: Floats) -> Ints:
        """No less than the true depth, but for the rounding of ranks."""
        reached, ends = np.empty(len(queries), np.int64), frozen(self.ends, np.float64)

        def rank(start: int, stop: int) -> None:
            _ranks_reached(ends, queries[start:stop] @ self.directions, reached[start:stop])

        run_blocks(rank, len(queries), _BLOCK_VALUES // len(self.spreads), "Measuring depth")
        return np.append(0, self.ranks)[reached]

    def check(self) -> None:
        count = self.directions.shape[-1]
        shapes = (self.ends.shape, self.quartiles.shape, self.spreads.shape)
        if shapes != ((*self.ranks.shape, count, 2), (2, count), (count,)) or not count:
            raise ValueError("the directions do not match their ranks")


def quartiles_and_spreads(ascending: Floats) -> Floats:
    """For each sorted row, its two quartiles and their distance, or a like figure if that is 0.

    From 50 values up, it is widened until the middle 96% of the values are inside Tukey's
    outer fences, so that a skewed tail or the rarer side of a flag is not far out.
    """
    count = ascending.shape[1]
    lower, upper = ascending[:, (count - 1) // 4], ascending[:, -1 - (count - 1) // 4]
    spreads = upper - lower
    flat = spreads <= _LEAST_SPREAD * np.abs(upper)
    deviations = np.abs(ascending[flat] - upper[flat, None]).mean(axis=1)
    spreads[flat] = _NORMAL_IQR_OVER_MEAN_DEVIATION * deviations
    trim = max(count // 50, 2) if count >= 50 else (count - 1) // 4
    body = ascending[:, -1 - trim] - ascending[:, trim]
    return np.stack([lower, upper, np.maximum(spreads, body / _SPREADS_IN_BODY)])


@kernel(allocates=False)
def _ranks_reached(ends: Floats, values: Floats, reached: Ints) -> None:
    """How many ranks each query reaches from both sides in all directions."""
    for query in range(len(values)):
        count = len(ends)
        for direction in range(values.shape[1]):
            value = values[query, direction]
            near = _NEAR * (1 + abs(value))
            while count and (
                ends[count - 1, direction, 0] > value + near
                or ends[count - 1, direction, 1] > near - value
            ):
                count -= 1
        reached[query] = count
