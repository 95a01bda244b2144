"""Angle-based outlier detection."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farout.methods.base import LARGEST_SCORE, Method
from farout.methods.cut import calibrated_cut
from farout.methods.evidence import Explanation
from farout.methods.highdim.angles import Others, variances_by_moments, variances_by_pairs
from farout.methods.highdim.vectors import Vectors
from farout.methods.parameters import learned, parameter
from farout.methods.proximity.local import contrast_with_sites
from farout.neighbors.distance import Distance
from farout.neighbors.exact import Points
from farout.neighbors.graph import TIE_TOLERANCE, Graph
from farout.neighbors.index import Index
from farout.neighbors.links import Links
from farout.runtime.arrays import Floats, Ints, frozen
from farout.runtime.blocks import run_paced
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_DEFAULT_K = 20
_MOST_TIES = 100
_LEAST_OVER_MEDIAN = 2
_MOST_OPERATIONS = 1e13
_OVERHEAD = 60  # Operations for each row seen, whatever the number of columns.


@dataclass(kw_only=True, eq=False)
class ABOD(Method):
    """Rows at the edge of the data, which see all others in much the same direction.

    From a row A, each pair B, C of its neighbours gives <AB, AC> / (AB² AC²). The score is minus
    the variance of these, weighted by 1 / (AB x AC), so it nears 0 for an outlier. Rows that
    coincide with A are skipped.
    """

    citation = "Kriegel, Schubert and Zimek, KDD 2008"

    k: int | None = parameter(
        _DEFAULT_K, "How many distinct neighbours to pair up; none for all rows.", at_least=3
    )
    index: Index = learned()

    def fit(self, data: Matrix) -> None:
        self.index = Index(data, Distance.of(data))
        self.index.require_rows(1)
        for name in ("_cost", "_vectors", "_value_order"):
            vars(self).pop(name, None)

    def score(self, data: Matrix) -> Floats:
        own = data is self.index.data
        self._refuse_hours(len(self.index.sites.rows) if own else len(data))
        vectors = self._vectors
        queries = vectors.space.points if own else vectors.of(data)
        if self.k is None:
            variances = self._among_all(queries, own)
        else:
            variances = Graph(self.index, self.k, data).collect(
                lambda links: self._among_neighbors(queries, links)
            )
        with np.errstate(over="ignore"):
            variances = np.maximum(variances, 0) * vectors.zoom**2 * vectors.zoom**2
        # A row has no pair only if all others, or all but one, are its copies: it is usual.
        return 0 - np.nan_to_num(variances, nan=1.0, posinf=LARGEST_SCORE)

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        return contrast_with_sites(self.index, data, rows, self.k or _DEFAULT_K)

    def default_cut(self, scores: Floats) -> float:
        """The variance falls with the fourth power of distance, so it is judged as a distance."""
        distances = np.maximum(-scores, 1 / LARGEST_SCORE) ** -0.25
        # Categories put scores into bands, whose gaps are no sign of outliers.
        cut = max(calibrated_cut(distances), _LEAST_OVER_MEDIAN * float(np.median(distances)))
        return -(cut**-4) if scores.min() < scores.max() else float(scores.max())

    def _among_all(self, queries: Points, own: bool) -> Floats:
        sites, vectors = self.index.sites, self._vectors
        rows = sites.rows if own else np.arange(len(queries.numbers))
        variances = np.empty(len(queries.numbers))
        measure = variances_by_moments if vectors.spelt_out else variances_by_pairs

        def measure_block(start: int, stop: int) -> None:
            block, out = rows[start:stop], np.empty(stop - start)
            lists = np.zeros(len(block), np.int64), np.full(len(block), len(sites.rows))
            measure(vectors.space, _some(queries, block), Others(*lists, *sites), out)
            variances[block] = out

        run_paced(measure_block, len(rows), 1, 1024, "Measuring angles")
        return variances[self.index.built.first_copy] if own else variances

    def _among_neighbors(self, queries: Points, links: Links) -> Floats:
        assert self.k is not None
        others = Others(links.starts[:-1], np.diff(links.starts), links.neighbors, links.counts)
        # Pairs grow with the square of the ties, so only the first by value are paired up.
        most = self.k + _MOST_TIES
        for source in np.flatnonzero(others.sizes > most):
            span = slice(*links.starts[source : source + 2])
            distances, rows, counts = links.distances[span], others.rows[span], others.counts[span]
            is_tied = distances >= distances.max() * (1 - TIE_TOLERANCE)
            chosen = np.argpartition(np.where(is_tied, self._value_order[rows], -1), most)[:most]
            rows[:most], counts[:most], others.sizes[source] = rows[chosen], counts[chosen], most
        variances = np.empty(len(links.sources))
        variances_by_pairs(self._vectors.space, _some(queries, links.sources), others, variances)
        return variances

    @cached_property
    def _cost(self) -> tuple[float, float]:
        """The operations for one row: pair by pair, and through running sums."""
        data, seen = self.index.data, len(self.index.sites.rows)
        seen = min(seen, self.k or seen)
        width = data.number_count + np.count_nonzero(data.summary.blanks) + 1
        spelt_out = width + float((data.codes.max(axis=0) + 1).sum())
        by_pairs = seen * (seen * (width + data.codes.shape[1] + 4) / 2 + _OVERHEAD)
        return by_pairs, np.inf if self.k else seen * (spelt_out**2 + _OVERHEAD)

    def _refuse_hours(self, rows: int) -> None:
        if rows * min(self._cost) > _MOST_OPERATIONS:
            among = f"{self.k:,} neighbours" if self.k else f"all {len(self.index.data):,} rows"
            raise FaroutError(
                f"Angles among {among} would take hours. "
                f"Set k={_DEFAULT_K} to use only each row's nearest neighbours."
            )

    @cached_property
    def _vectors(self) -> Vectors:
        by_pairs, by_moments = self._cost
        return Vectors(self.index.data, spelt_out=by_moments < by_pairs)

    @cached_property
    def _value_order(self) -> Ints:
        """Each fitted row's place when sorted by value, which no order of rows or units changes."""
        data = self.index.data
        return np.argsort(np.lexsort([*data.numbers.T, *data.codes.T]))


def _some(points: Points, rows: Ints) -> Points:
    return Points(frozen(points.numbers[rows]), frozen(points.codes[rows]))
