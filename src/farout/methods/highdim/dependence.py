"""The search for sets of columns that depend on each other."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from farout.methods.base import highest
from farout.methods.highdim.cubes import dependence
from farout.methods.highdim.ranges import cells_in, ranges_of
from farout.runtime.arrays import Floats, Ints, frozen
from farout.runtime.blocks import run_blocks
from farout.table.matrix import Matrix

TASK_VISITS = 1 << 23  # Rows times subsets.

_MOST_ROWS = 4000
_MOST_CANDIDATES = 500_000
_MOST_EXTENSIONS = 50_000
_MOST_CATEGORIES = 6
_MOST_CUBES = 1 << 16
_BEAM = 200
_MOST_SETS_A_COLUMN = 3
_MOST_CONSIDERED = 50_000


class Level(NamedTuple):
    """The sets of one size that were tested."""

    subsets: Ints
    deviates: Floats
    information: Floats
    is_complete: bool

    @property
    def significant(self) -> Ints:
        """The sets whose dependence is beyond what chance gives the best of so many."""
        return np.flatnonzero(self.deviates > math.sqrt(2 * math.log(len(self.subsets) + 1)) + 1)


def all_subsets(features: Ints, size: int) -> Ints:
    """Every combination, in lexical order."""
    picks = np.arange(len(features) - size + 1, dtype=np.int32)[:, None]
    for taken in range(1, size):
        choices = len(features) - (size - taken) - picks[:, -1]
        picks = np.repeat(picks, choices, axis=0)
        nth = np.arange(len(picks)) - np.repeat(choices.cumsum() - choices, choices)
        picks = np.column_stack([picks, picks[:, -1] + 1 + nth])
    return features[picks].astype(np.int32)


def search_levels(data: Matrix, most: int, seed: int) -> Iterator[Level]:
    """Test sets of 2, 3 ... `most` features on a sample of rows.

    All sets of a size are tested while they are few, so columns that are dependent only when
    taken together are found. Past that, the best smaller sets are extended by one column.
    """
    random = np.random.default_rng(seed)
    if len(data) > _MOST_ROWS:
        data = data.take(np.sort(random.choice(len(data), _MOST_ROWS, replace=False)))
    ranges = ranges_of(data, 4 if len(data) >= 400 else 3, _MOST_CATEGORIES)
    cells, sizes = frozen(cells_in(ranges, data)), np.array([len(each.counts) for each in ranges])
    features, previous = np.flatnonzero(sizes > 1), None
    counts = np.arange(len(data) + 1.0)
    logs = counts * np.log(np.maximum(counts, 1))
    for size in range(2, min(most, len(features)) + 1):
        # Beyond three columns, cubes outnumber rows and a full search finds little.
        limit = _MOST_CANDIDATES if size <= 3 else _MOST_EXTENSIONS
        if is_complete := math.comb(len(features), size) <= limit:
            subsets = all_subsets(features, size)
        elif previous is None:
            subsets = _distinct(random.choice(features, (limit, size)))
        else:
            beam = max(min(_BEAM, limit // len(features)), 1)
            seeds = previous.subsets[varied(previous.subsets, previous.deviates, beam)]
            more = np.tile(features, len(seeds))
            subsets = _distinct(np.column_stack([seeds.repeat(len(features), axis=0), more]))
        subsets = frozen(subsets[sizes[subsets].prod(axis=1) <= _MOST_CUBES], np.int32)
        if not len(subsets):
            return
        deviates, information = _test(cells, sizes, subsets, logs).T
        previous = Level(subsets, deviates, information, is_complete)
        yield previous


def varied(subsets: Ints, merits: Floats, most: int) -> Ints:
    """The best subsets that add something. -1 pads a subset.

    One block of related columns would crowd out every other, so first come the subsets with a
    feature that is in none chosen yet, then in only one, and so on. None is within a chosen one.
    """
    uses: Counter[int] = Counter({-1: _MOST_SETS_A_COLUMN})
    chosen: dict[int, set[int]] = {}
    ranked = highest(merits, _MOST_CONSIDERED)
    for allowed in range(_MOST_SETS_A_COLUMN):
        for number, subset in zip(ranked.tolist(), subsets[ranked].tolist(), strict=True):
            adds = min(map(uses.__getitem__, subset)) <= allowed
            if adds and not any(each.issuperset(subset) for each in chosen.values()):
                uses.update(subset)
                chosen[number] = {*subset, -1}
                if len(chosen) == most:
                    return np.array(list(chosen))
    return np.array(list(chosen), np.int64)


def _test(cells: Ints, sizes: Ints, subsets: Ints, logs: Floats) -> Floats:
    results = np.empty((len(subsets), 2))

    def test(start: int, stop: int) -> None:
        dependence(cells, sizes, subsets[start:stop], logs, results[start:stop])

    run_blocks(test, len(subsets), TASK_VISITS // (cells.shape[1] + 1000), "Testing columns")
    return results


def _distinct(subsets: Ints) -> Ints:
    """Without repeats, within a subset or among them."""
    subsets = np.sort(subsets, axis=1)
    subsets = subsets[(np.diff(subsets, axis=1) > 0).all(axis=1)]
    subsets = subsets[np.lexsort(subsets.T[::-1])]
    return subsets[np.append(True, np.diff(subsets, axis=0).any(axis=1))[: len(subsets)]]
