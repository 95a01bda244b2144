"""What to expect of a category, or of whether a number is blank, usual or of the other sign."""

from dataclasses import dataclass

import numpy as np

from farout.methods.contextual.partition import SEARCH_CLASSES, Partition, Search
from farout.methods.contextual.sample import Sample
from farout.methods.contextual.tails import calibrate_odds
from farout.methods.contextual.variables import Rows, level_count
from farout.runtime.arrays import Floats, Ints

ORDINARY, BLANK, MODE, NOT_POSITIVE = range(4)  # The states of a number.

_PRIOR_ROWS = np.array([0.1, 0.5, 2, 8, 32, 128])
_LEAST_GAIN, _LEAST_SHARE_GAINED = 8.0, 0.03
_MOST_ENTRIES = 1 << 16
_MOST_LISTED = 4


@dataclass(eq=False)
class ChoiceModel:
    """The surprise of each class in each cell. The last class is for unseen categories.

    A category with too many values for the table is folded: a class then holds several.
    """

    position: int
    signed: bool  # Whether a number that is not positive is in a state of its own.
    partition: Partition
    surprises: Floats  # For a row that was fitted and is left out, then for a foreign row.
    shares: Floats
    examples: Ints  # A category of each class that was seen in the cell.

    @property
    def keys(self) -> list[int]:
        return self.partition.keys

    def surprise(self, rows: Rows, foreign: bool) -> Floats:
        width = self.shares.shape[1]
        classes = _fold(codes_of(rows, self.position, self.signed), width - 1)
        entries = self.partition.cells(rows) * width + classes if self.keys else classes
        return self.surprises[int(foreign)].take(entries, mode="clip")

    def usual(self, cell: int) -> tuple[int, ...]:
        """The few codes that hold most of a cell, or none if it takes many to do so."""
        likeliest = np.argsort(-self.shares[cell], kind="stable")[:_MOST_LISTED]
        covered = np.cumsum(self.shares[cell, likeliest])
        needed = likeliest[: np.searchsorted(covered, 0.85) + 1]
        return tuple(self.examples[cell, needed].tolist()) if covered[-1] > 0.5 else ()

    def share(self, cell: int, code: int) -> float:
        return float(self.shares[cell, _fold(np.array([code]), self.shares.shape[1] - 1)[0]])

    def is_sound(self, feature_count: int, key_count: int) -> bool:
        return (
            0 <= self.position < feature_count
            and self.partition.is_sound(key_count)
            and self.shares.ndim == 2
            and len(self.shares) == self.partition.size
            and self.shares.shape[1] > 1
            and self.shares.shape == self.examples.shape
            and self.surprises.shape == (2, *self.shares.shape)
        )


def codes_of(rows: Rows, position: int, signed: bool) -> Ints:
    """A category's codes, or a number's states."""
    if position >= len(rows.stored):
        return rows.codes[position - len(rows.stored)]
    return _states(rows.stored[position], rows.layout.profiles[position].mode, signed)


def fit_choice(sample: Sample, position: int, signed: bool) -> list[ChoiceModel]:
    """A model given the keys that help, and one of rarity alone if the first had to fold."""
    data = sample.data
    if position < data.number_count:
        mode = sample.layout.profiles[position].mode
        count = NOT_POSITIVE + 1
        totals = np.bincount(_states(sample.middle.stored[position], mode, signed), minlength=count)
    else:
        count = level_count(data, position)
        totals = np.bincount(data.codes[:, position - data.number_count] + 1, minlength=count + 1)[
            1:
        ]
    partitions = _find_partitions(sample, position, signed, totals)
    width = min(count, max(_MOST_ENTRIES // partitions[-1].size, SEARCH_CLASSES))
    width = width if len(partitions) > 1 else count
    models = [_estimate(sample, position, signed, totals, partitions, width)]
    if width < count:
        models.append(_estimate(sample, position, signed, totals, partitions[:1], count))
    return models


def _states(values: Floats, mode: float | None, signed: bool) -> Ints:
    states = np.isnan(values).astype(np.int32)
    if signed:
        states[values <= 0] = NOT_POSITIVE
    if mode is not None:
        states += (values == mode) * (MODE - states)
    return states


def _fold(codes: Ints, width: int) -> Ints:
    classes = (codes % width if codes.max() >= width else codes).astype(np.intp)
    if codes.min() < 0:
        classes[codes < 0] = width
    return classes


def _left_out(own: Floats, total: Floats, prior: Floats) -> tuple[Floats, float]:
    """Each row's chance given the others of its cell, at the best weight for the wider prior."""
    some = slice(None, None, len(own) // 8192 + 1)
    weights = _PRIOR_ROWS[:, None]
    chances = (own[some] + weights * prior[some]) / (total[some] + weights)
    weight = float(_PRIOR_ROWS[np.log(chances).sum(axis=1).argmax()])
    return (own + weight * prior) / (total + weight), weight


def _find_partitions(sample: Sample, position: int, signed: bool, totals: Ints) -> list[Partition]:
    """Ever finer partitions, from the whole table on, while each predicts the class better."""
    rows, partitions = sample.small, [Partition()]
    classes = _fold(codes_of(rows, position, signed), SEARCH_CLASSES)
    counts = np.bincount(classes)
    if len(rows) - counts.max() < 3 or totals.max() < 3:
        return partitions
    prior = (counts[classes] - 0.5) / len(rows)
    splits = sample.splits_of(sample.candidates(position))
    search = Search(rows, np.arange(len(rows)), splits, len(sample))
    while (loss := -np.log(prior).sum()) > _LEAST_GAIN:
        gain, partition = search.for_classes(classes, prior, partitions[-1])
        if gain < max(_LEAST_GAIN, _LEAST_SHARE_GAINED * loss):
            break
        partitions.append(partition)
        cells = partition.cells(rows)
        entries = cells * len(counts) + classes
        own, total = (np.bincount(each)[each] - 1.0 for each in (entries, cells))
        prior = _left_out(own, total, prior)[0]
    return partitions


def _estimate(
    sample: Sample,
    position: int,
    signed: bool,
    totals: Ints,
    partitions: list[Partition],
    width: int,
) -> ChoiceModel:
    """Count classes in each partition, with the chances of the one before as the prior."""
    rows = sample.rows_for(partitions[1:])
    codes = codes_of(rows, position, signed)
    classes, entries = _fold(codes, width), _fold(codes, width)
    counts = np.bincount(np.arange(len(totals)) % width, totals, minlength=width + 1)[None]
    taken = np.array([1.0, 0.0])[:, None, None]  # Whether a row is taken out of its own count.
    chances = np.where(counts > 0, counts - taken + 0.5, 0.25) / (counts.sum() + 0.5)
    for partition in partitions[1:]:
        cells = partition.cells(rows)
        prior, entries = chances[0].take(entries), cells * (width + 1) + classes
        counts = np.bincount(entries, minlength=partition.size * (width + 1)).reshape(-1, width + 1)
        sizes = counts.sum(axis=1, keepdims=True)
        weight = _left_out(counts.take(entries) - 1.0, sizes.take(cells) - 1.0, prior)[1]
        wider = np.repeat(chances, partition.splits[-1][2], axis=1)
        chances = np.maximum(counts - taken, 0) + weight * wider
        chances /= np.maximum(sizes - taken, 0) + weight
    odds = np.log(chances.max(axis=2, keepdims=True) / chances)
    surprises = calibrate_odds(odds, odds[0].take(entries)).astype(np.float32)
    examples = np.tile(np.arange(width + 1, dtype=np.int32), (len(counts), 1))
    if width < len(totals):
        examples.put(entries, codes)
    sizes = counts.sum(axis=1, keepdims=True)
    shares = np.where(sizes > 0, counts / np.maximum(sizes, 1), chances[1]).astype(np.float32)
    return ChoiceModel(position, signed, partitions[-1], surprises, shares, examples)
