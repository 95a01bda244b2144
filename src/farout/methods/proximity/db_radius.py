"""How far a row must reach to gather enough neighbours, judged on a sample of the rows."""

import math

import numpy as np

from farout.methods.cut import calibrated_cut
from farout.neighbors.index import Index
from farout.runtime.arrays import Ints
from farout.table.matrix import Matrix

_LEAST_SAMPLE = 1000
_SAMPLED_NEIGHBORS = 20
_MOST_SHOWN = 5
_FEW_COLUMNS = 4
_FENCE = 4  # A wider radius would soon hold every row, and give them all the same score.


class Thinned:
    """An even sample of the indexed rows, in which `k` neighbours stand for `most` of all."""

    def __init__(self, index: Index, most: int) -> None:
        count, most = len(index.data), max(most, 1)
        self.rows = even_sample(index.data, max(_LEAST_SAMPLE, count * _SAMPLED_NEIGHBORS // most))
        whole = len(self.rows) == count
        self._index = index if whole else Index(index.data.take(self.rows), index.distance)
        self._k = min(max(most * len(self.rows) // count, 1), len(self.rows) - 1)

    def radius(self) -> float:
        """A radius beyond the reach that ordinary rows need, rounded up to three digits."""
        sample = self._index.data
        reaches = self._index.scores(sample.take(even_sample(sample, 2000)), self._k, mean=False)
        middle, upper = np.quantile(reaches, [0.5, 0.9])
        radius = float(upper + _FENCE * (upper - middle))
        # Among a few numbers, the ordinary tail runs well past that fence.
        if len(sample.features) == sample.number_count <= _FEW_COLUMNS:
            radius = float(reaches[reaches <= calibrated_cut(reaches)].max(initial=radius))
        if radius <= 0:
            return 0.0
        exponent = math.floor(math.log10(radius) + 1e-6) - 2
        return float(f"{math.ceil(radius * (1 + 1e-6) / 10.0**exponent)}e{exponent}")

    def last_needed(self, data: Matrix, rows: Ints) -> Ints:
        """The last few of the neighbours that each row needs, as positions among all rows."""
        return self.rows[self._index.nearest_rows(data, rows, self._k)[:, -_MOST_SHOWN:]]


def even_sample(data: Matrix, size: int) -> Ints:
    """Rows spread evenly along one slanting direction, so their order does not choose them."""
    if size >= len(data):
        return np.arange(len(data))
    slants = np.random.default_rng(0).uniform(1, 2, len(data.features))
    heights = data.codes @ slants[data.number_count :]
    for j in range(data.number_count):
        scaled = (data.numbers[:, j] - data.center[j]) / data.spread[j]
        if data.summary.blanks[j]:
            scaled = np.nan_to_num(scaled, nan=math.e)
        heights += scaled * slants[j]
    return np.argsort(heights)[((np.arange(size) + 0.5) * (len(data) / size)).astype(np.intp)]
