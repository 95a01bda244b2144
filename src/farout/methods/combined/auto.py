"""The default method."""

import math
from dataclasses import dataclass, replace
from weakref import ref

import numpy as np

from farout.methods.base import Method
from farout.methods.combined.blame import causes_first, counted_once, oddity_of
from farout.methods.combined.core import Core
from farout.methods.contextual.regression import Regression, user_weights
from farout.methods.evidence import Evidence, Explanation, explain_rows
from farout.methods.isolation.iforest import IsolationForest
from farout.methods.parameters import learned, parameter
from farout.methods.requirements import require_shapes
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix
from farout.table.wording import counted

_SAMPLED_ROWS = 4096
_SAYS = np.array([1, 0.25])  # Of the distance to the core, and of the forest.
_MOST_RELATED = 256  # Columns. Among more, chance relations outnumber the true ones.
_CHUNK_ROWS = 1 << 18
_LISTED = 5
_MOST_COMPARISONS = 2e9  # To list similar rows, which is not worth minutes.

# A lone cell's surprise, less the log of the number of columns, that scores _NOTABLE. Tables of
# numbers alone are mostly measurements, whose errors have heavier tails than those of records.
_NOTABLE = 4.5
_CUT = 5.0  # Under one row in a thousand of a clean table scores higher.
_SURPRISE_IN_RECORDS, _SURPRISE_IN_MEASUREMENTS = 6.5, (10.0, 16.0)
_FEW_ROWS, _MARGIN = 3, 4.5
_SURPRISE_WITHOUT_CLUMPS, _THIN_TAIL, _PER_THICKENING = 7.5, 2.0, 20
_SLOPE_BELOW, _SLOPE_ABOVE = 1.5, 0.4
_MOST_ALLOWANCE = 4.0  # Beyond this, a column's many surprises are errors and not its nature.
_ONE_IN_A_HUNDRED = math.log(100)


@dataclass(kw_only=True, eq=False)
class Auto(Method):
    """The default: finds both clumps of odd rows and lone broken ones, and needs no settings.

    A row's score is the higher of two. One says how far it is from the table's ordinary rows, by
    a distance and an isolation forest. The other says how surprising its oddest cell is, given
    its other cells. The median row scores about 0, and one row in ten scores above 1.
    """

    citation = (
        "Sugiyama and Borgwardt, NIPS 2013; Liu, Ting and Zhou, ICDM 2008; "
        "Paulheim and Meusel, Machine Learning 2015"
    )

    k: int | None = parameter(
        None, f"How many similar rows to list, or up to {_LISTED}. It changes no score.", at_least=1
    )
    core: Core = learned()
    forest: IsolationForest = learned()
    relations: Regression | None = learned()
    gains: Floats = learned()  # The far score is these times the members' scores, less `offset`.
    offset: float = learned()
    allowances: Floats = learned()  # For each feature, the surprise that does not count.

    def fit(self, data: Matrix) -> None:
        if self.k is not None and self.k >= len(data):
            raise FaroutError(
                f"k = {self.k} needs {self.k + 1} rows, but the data has "
                f"{counted(len(data), 'row')}. Set a smaller k, or leave it out."
            )
        rng = np.random.default_rng(self.seed)
        rows = np.sort(rng.choice(len(data), min(len(data), _SAMPLED_ROWS), replace=False))
        sample = data.take(rows)
        self.core = Core.of(sample, rng)
        self.forest = IsolationForest(seed=self.seed)
        self.forest.fit(data)

        members = self._members(sample)
        self.gains = _SAYS / [_upper_spread(scores) for scores in members]
        self.gains /= _upper_spread(self.gains @ members)
        self.offset = float(np.median(self.gains @ members))

        self.relations, self.allowances = None, np.zeros(len(data.features))
        if len(data.features) <= _MOST_RELATED:
            self.relations = Regression(seed=self.seed)
            self.relations.fit(data)
            surprises = self.relations.surprises(data, rows)
            self.allowances = _allowances(data, surprises, self._far(members))
        self._fitted = ref(data)  # Weak, so that neither the model nor its pickle holds the table.

    def score(self, data: Matrix) -> Floats:
        scores = self._far(self._members(data))
        for start in range(0, len(data), _CHUNK_ROWS):
            rows = np.arange(start, min(start + _CHUNK_ROWS, len(data)))
            scores[rows] = np.maximum(scores[rows], _lone(self._surprises(data, rows).max(axis=1)))
        return scores

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        if not len(rows):
            return []
        far, lone = self._far_contributions(data, rows), _lone(self._surprises(data, rows))
        is_fitted = getattr(self, "_fitted", lambda: None)() is data
        is_affordable = len(rows) * len(data) <= _MOST_COMPARISONS
        neighbors = (
            self.core.most_alike(data, rows, self.k or _LISTED)
            if is_fitted and is_affordable
            else None
        )
        outlines = explain_rows(
            data,
            rows,
            counted_once(data.features, np.maximum(far, lone)),
            lambda i, position: self.forest.usual(data, rows[i], position),
            neighbors,
        )
        related = self.relations.explain(data, rows) if self.relations else outlines
        position_of = {id(feature): j for j, feature in enumerate(data.features)}

        def complete(i: int, item: Evidence) -> Evidence:
            """Where a cell is surprising in itself, its own model has the better reason."""
            if lone[i, position_of[id(item.feature)]] > 0:
                for other in related[i].evidence:
                    if other.feature is item.feature:
                        return replace(other, contribution=item.contribution)
            return replace(item, oddity=oddity_of(item))

        return [
            causes_first(outline, [complete(i, item) for item in outline.evidence], position_of)
            for i, outline in enumerate(outlines)
        ]

    def default_cut(self, scores: Floats) -> float:
        return _CUT

    def notes(self) -> list[str]:
        if self.relations:
            return []
        return [f"With over {_MOST_RELATED} columns, relations between them were not checked."]

    def check(self, like: Matrix) -> None:
        for member in (self.core, self.forest, self.relations):
            if member:
                member.check(like)
        require_shapes(_SAYS.shape, self.gains)
        require_shapes((len(like.features),), self.allowances)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_fitted"}

    def _members(self, data: Matrix) -> Floats:
        return np.vstack([self.core.distances(data), self.forest.score(data)])

    def _far(self, members: Floats) -> Floats:
        return (self.gains[:, None] * members).sum(axis=0) - self.offset

    def _surprises(self, data: Matrix, rows: Ints) -> Floats:
        """Each cell's surprise beyond the level that scores _NOTABLE."""
        if not self.relations:
            return np.full((len(rows), len(data.features)), -np.inf)
        cells = self.relations.surprises(data, rows)
        cells *= user_weights(data).astype(np.float32)
        cells -= self.allowances.astype(np.float32)
        return cells

    def _far_contributions(self, data: Matrix, rows: Ints) -> Floats:
        """The far score, shared among the features as the members share their own scores."""
        members = self._members(data.take(rows))
        by_forest = [each.contributions for each in self.forest.explain(data, rows)]
        parts = np.array([self.core.terms(data, rows), by_forest])
        # Every row differs a little in every column. What counts is the part above that.
        parts -= np.median(parts, axis=2, keepdims=True) * (len(data.features) > 2)
        parts = _fractions(np.maximum(parts, 0)) * (self.gains[:, None] * members)[..., None]
        return _fractions(parts.sum(axis=0)) * np.maximum(self._far(members), 0.01)[:, None]


def _upper_spread(scores: Floats) -> float:
    """From the median to the 90th percentile, or a stand-in where most scores tie."""
    middle, upper = np.quantile(scores, [0.5, 0.9])
    rounding = 1e-6 * abs(middle)
    if upper - middle <= rounding:  # A level that is not rare stays below notable.
        upper = middle + (np.quantile(scores, 0.998, method="lower") - middle) / _NOTABLE
    spread = max(upper - middle, 0.2 * scores.std())
    return float(spread) if spread > rounding else 1.0


def _allowances(data: Matrix, surprises: Floats, far: Floats) -> Floats:
    """More columns and more rows give more surprises by chance, and so does a heavy tail."""
    is_records = any(len(each.labels or ()) > 1 or each.part != "value" for each in data.features)
    by_chance = math.log(len(data.features) * min(max(len(data) / _SAMPLED_ROWS, 1), 4))
    heavy_tails = np.quantile(surprises, 0.99, axis=0).astype(np.float64) - _ONE_IN_A_HUNDRED
    allowances = by_chance + np.clip(heavy_tails, 0, _MOST_ALLOWANCE)
    if is_records:
        return _SURPRISE_IN_RECORDS + allowances
    # Where hardly any row has a large surprise, the tails are light and one does stand out.
    largest = np.sort((surprises - allowances).max(axis=1))
    common = largest[-min(_FEW_ROWS + len(largest) // 1000, len(largest))]
    level = np.clip(common + _MARGIN, *_SURPRISE_IN_MEASUREMENTS)
    # Where no clump thickens the tail of the far scores, lone cells are all there is to find.
    thickening = max(float(np.quantile(far, 0.99)) - _THIN_TAIL, 0)
    return min(level, _SURPRISE_WITHOUT_CLUMPS + _PER_THICKENING * thickening) + allowances


def _lone(surprises: Floats) -> Floats:
    """Surprises on the scale of the far score. Ordinary ones fall away quickly."""
    slopes = np.where(surprises < 0, _SLOPE_BELOW, _SLOPE_ABOVE)
    return _NOTABLE + slopes * surprises


def _fractions(parts: Floats) -> Floats:
    return parts / np.maximum(parts.sum(axis=-1, keepdims=True), 1e-300)
