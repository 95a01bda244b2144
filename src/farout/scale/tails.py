"""Refit `ecod` with each column's true tails, which a sample is too thin to rank."""

from dataclasses import replace
from functools import partial

import numpy as np

from farout.methods.model import Model
from farout.runtime.arrays import Floats, Ints
from farout.scale.source import Encoder
from farout.scale.survey import Survey
from farout.table.parts import Batch

_SAMPLED_IN_A_TAIL = 20  # The exact tails reach to where the sample has about this many rows.
_MOST_GROWTH = 16  # How many times longer than the sample the stand-in may be.


def refit_with_tails(survey: Survey, model: Model) -> None:
    """The method sees each column alone, so it is fitted on a stand-in with sorted columns."""
    assert model.fitted is not None
    source, sample = survey.source, model.fitted
    width, tail = sample.number_count, _SAMPLED_IN_A_TAIL * source.rows // len(sample)
    tail = min(tail, len(sample))
    ends: list[Floats] = [np.empty(0)] * width
    blanks = np.zeros(width, np.int64)
    counts = [np.zeros(len(f.labels or ()) + 1, np.int64) for f in sample.features[width:]]
    work = partial(_of_part, Encoder(model.encoding, survey.spelling), tail)
    for own_ends, own_blanks, own_counts in source.map(work, "Ranking"):
        ends = [_ends(np.append(*pair), tail) for pair in zip(ends, own_ends, strict=True)]
        blanks += own_blanks
        for total, own in zip(counts, own_counts, strict=True):
            total[: len(own)] += own
    size = min(source.rows, _MOST_GROWTH * len(sample))
    numbers = np.full((size, width), np.nan)
    for j, filled in enumerate((source.rows - blanks).tolist()):
        ranks = np.linspace(0, filled - 1, -(-filled * size // source.rows)).round().astype(int)
        numbers[: len(ranks), j] = _at_ranks(ranks, filled, ends[j], sample.numbers[:, j])
    ranks = np.linspace(0, source.rows - 1, size).round()
    codes = np.empty((size, len(counts)), np.int32)
    for j, total in enumerate(counts):
        codes[:, j] = np.searchsorted(total.cumsum(), ranks, side="right") - 1
    model.method.fit(replace(sample, numbers=numbers, codes=codes, table=None))


def _at_ranks(ranks: Ints, filled: int, ends: Floats, sample: Floats) -> Floats:
    """A column's values by rank: exact at both ends, and from the sample in between."""
    if len(ends) == filled:
        return ends[ranks]
    tail, middle = len(ends) // 2, np.sort(sample[~np.isnan(sample)])
    values = np.clip(middle[ranks * len(middle) // filled], ends[tail - 1], ends[tail])
    is_low, is_high = ranks < tail, ranks >= filled - tail
    values[is_low], values[is_high] = ends[ranks[is_low]], ends[ranks[is_high] - filled]
    return values


def _ends(values: Floats, tail: int) -> Floats:
    """The least and greatest values, ascending."""
    values = np.sort(values[~np.isnan(values)])
    return values if len(values) <= 2 * tail else np.append(values[:tail], values[-tail:])


def _of_part(
    encode: Encoder, tail: int, batch: Batch, _: int
) -> tuple[list[Floats], Ints, list[Ints]]:
    data = encode(batch.cells)
    counts: list[Ints] = [np.bincount(codes + 1) for codes in data.codes.T]
    return [_ends(values, tail) for values in data.numbers.T], data.summary.blanks, counts
