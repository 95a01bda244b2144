"""The rows that a regression learns from, and which columns may predict which."""

from functools import cached_property

import numpy as np

from farout.methods.contextual.kernels import KNOTS
from farout.methods.contextual.partition import Partition
from farout.methods.contextual.variables import Layout, Rows, true_times
from farout.runtime.arrays import Floats, Ints
from farout.table.matrix import Matrix

_SEARCH_ROWS, _ESTIMATE_ROWS = 2048, 8192
_ROWS_PER_LEVEL = 48
_MOST_CELLS = 1 << 22  # Rows times columns of the largest sample.
_MOST_PREDICTORS, _MOST_CATEGORIES = 24, 12
_SCREENED_TOGETHER = 1024


class Sample:
    """Three nested samples: to choose models, to estimate them, and to estimate fine tables.

    `predictors` are the features that may be predicted from.
    """

    def __init__(self, data: Matrix, predictors: list[int], seed: int, thorough: bool) -> None:
        self.data, self.predictors, self._times = (
            data,
            np.array(predictors, np.intp),
            true_times(data),
        )
        affordable = max(_MOST_CELLS // max(len(data.features), 1), _SEARCH_ROWS // 4)
        levels = max((len(data.features[j].labels or ()) for j in predictors), default=0)
        wanted = len(data) if thorough else _ROWS_PER_LEVEL * levels * (levels > KNOTS)
        size = min(len(data), max(wanted, _ESTIMATE_ROWS), affordable)
        self._drawn = np.random.default_rng(seed).choice(len(data), size, replace=False)
        self._thorough = thorough
        self.layout = Layout.of(data, self._drawn[:_ESTIMATE_ROWS])
        self.small = self._first(_SEARCH_ROWS)
        self.middle = self._first(_ESTIMATE_ROWS) if size > _SEARCH_ROWS else self.small
        self.sources = self.layout.sources(len(data.features))
        names = {feature.column: j for j, feature in enumerate(data.features)}
        self._columns = np.array([names[feature.column] for feature in data.features])

    def __len__(self) -> int:
        return len(self._drawn)

    def rows_for(self, partitions: list[Partition]) -> Rows:
        """Enough rows to estimate tables over these partitions."""
        needs_all = any(self._thorough or partition.is_fine for partition in partitions)
        return self._large if needs_all and len(self) > _ESTIMATE_ROWS else self.middle

    def candidates(self, target: int) -> Ints:
        """The features to try as predictors: in a wide table, those most like the target."""
        others = self.predictors[self._columns[self.predictors] != self._columns[target]]
        if len(others) <= _MOST_PREDICTORS + _MOST_CATEGORIES:
            return others
        categories = others[others >= self.data.number_count]
        near = others[np.abs(others - target) < _SCREENED_TOGETHER // 2]
        likeness = self.likeness(target, near)
        closest = np.argsort(-likeness, kind="stable")[:_MOST_PREDICTORS]
        real = closest[likeness[closest] > 3.5 / np.sqrt(len(self.small))]
        return np.union1d(near[real], categories[:_MOST_CATEGORIES])

    def splits_of(self, features: Ints) -> Ints:
        allowed = np.zeros(len(self.data.features), bool)
        allowed[features] = True
        return self.layout.splits[allowed[self.sources[self.layout.splits[:, 0]]]]

    def likeness(self, target: int, others: Ints) -> Floats:
        """The size of the rank correlation of a feature with each of some others, in order."""
        if not len(others):
            return np.zeros(0)
        products = np.einsum(
            "ji,i->j", self._ranks[others[0] : others[-1] + 1], self._ranks[target]
        )
        return np.abs(products[others - others[0]])

    @cached_property
    def _ranks(self) -> Floats:
        ranks = self.small.keys[: len(self.data.features)].astype(np.float32)
        ranks -= ranks.mean(axis=1, keepdims=True)
        return ranks / (np.linalg.norm(ranks, axis=1, keepdims=True) + np.float32(1e-9))

    @cached_property
    def _large(self) -> Rows:
        return self._first(len(self))

    def _first(self, count: int) -> Rows:
        return Rows(self.layout, self.data, np.sort(self._drawn[:count]), self._times)
