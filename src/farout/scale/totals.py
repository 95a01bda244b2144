"""Refit on all rows the methods that learn only sums and counts, which the parts can add up."""

from functools import partial

import numpy as np

from farout.methods.model import Model
from farout.methods.statistical.histogram import Histogram
from farout.methods.statistical.zscore import ZScore
from farout.runtime.arrays import Ints
from farout.scale.source import Encoder
from farout.scale.survey import Survey
from farout.table.parts import Batch
from farout.table.summary import Summary
from farout.table.tally import merge_summaries


def adds_up(method: object) -> bool:
    return isinstance(method, Histogram) or (isinstance(method, ZScore) and not method.robust)


def refit_on_all(survey: Survey, model: Model) -> None:
    """One pass for the columns' statistics, and for a histogram another to fill its bins."""
    assert model.fitted is not None
    source, method, sample = survey.source, model.method, model.fitted.take(slice(None))
    encode = Encoder(model.encoding, survey.spelling)
    sample.summary = merge_summaries(list(source.map(partial(_summary, encode), "Summing")))
    method.fit(sample)
    if not isinstance(method, Histogram):
        return
    bins = method.bins_for(source.rows)
    width, marginals = sample.number_count, method.marginals
    in_bins = np.zeros((width, bins + 1), np.int64)
    marginals.rows, method.per_unit = source.rows, bins / marginals.span
    marginals.counts = [
        np.zeros(len(f.labels or ()) + 2, np.int64) for f in sample.features[width:]
    ]
    for counts, by_code in source.map(partial(_counts, encode, sample.summary, bins), "Counting"):
        in_bins += counts
        for total, own in zip(marginals.counts, by_code, strict=True):
            total[: len(own)] += own
    method.use_counts(in_bins, sample.weights)


def _summary(encode: Encoder, batch: Batch, _: int) -> tuple[Summary, int]:
    data = encode(batch.cells)
    return data.summary, len(data)


def _counts(
    encode: Encoder, whole: Summary, bins: int, batch: Batch, _: int
) -> tuple[Ints, list[Ints]]:
    data, part = encode(batch.cells), Histogram(bins=bins)
    data.summary = whole
    part.fit(data)
    return part.counts, part.marginals.counts
