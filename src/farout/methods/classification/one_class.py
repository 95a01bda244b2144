"""What the one-class SVM and the support vector data description share: all but one term."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from farout.methods.base import Method
from farout.methods.classification.boundaries import BellBoundary, ProductBoundary
from farout.methods.classification.products import Products
from farout.methods.clustering.answers import answers_of, column_named, groups_of
from farout.methods.clustering.embedding import Embedding
from farout.methods.evidence import Explanation
from farout.methods.parameters import learned, parameter
from farout.neighbors.distance import Distance
from farout.neighbors.gaussian import affordable_rows, sparse_first_sample, total_variance
from farout.neighbors.index import Index
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_USUAL_NU = 0.5
_WORK = 8e11  # Of scoring the fitted rows, at most.
_POLYNOMIAL_COST = 30  # Against the RBF kernel, for each pair.
_MOST_ROWS = 60_000
_MOST_CLASSES = 1000
_SORTED_COLUMNS = 6
_HIGHEST_OUTLIER = 0.9  # Of the boundary's level. In wide tables all rows crowd around it.
_NOTABLE_IMPRECISION = 1e-3


@dataclass(kw_only=True, eq=False)
class OneClass(Method):
    is_ball: ClassVar[bool]

    nu: float | None = parameter(
        None,
        "At most this share of the rows lies outside the boundary, and is labelled. By default "
        "the boundary is fitted with 0.5, and only rows far beyond it are labelled.",
        at_least=1e-12,
        at_most=1,
    )
    kernel: Literal["rbf", "linear", "poly"] = parameter("rbf", "How two rows are compared.")
    gamma: float | Literal["scale", "auto"] = parameter(
        "scale",
        "The kernel's sharpness: 'scale' is 1 / total variance, and 'auto' is 1 / columns.",
        at_least=1e-200,
        at_most=1e200,
    )
    degree: int = parameter(3, "The degree of the poly kernel.", at_least=1, at_most=10)
    coef0: float = parameter(0.0, "The constant in the poly kernel.", at_least=0)
    classes: Any = parameter(None, "A column of normal classes, each of which gets a boundary.")
    boundaries: list[BellBoundary | ProductBoundary] = learned()
    sampled_rows: int = learned()  # How many rows the boundaries were fitted on, if not all.

    def held_out(self) -> tuple[str, ...]:
        return column_named(self.classes)

    def fit(self, data: Matrix) -> None:
        if not data.features:
            raise FaroutError("There is no column left to compare rows by.")
        members = self._members(data)
        work = _WORK / (_POLYNOMIAL_COST if self.kernel == "poly" else 1)
        affordable = affordable_rows(data, work)
        self.boundaries, self.sampled_rows, is_sampled = [], 0, False
        for rows in members:
            part = data if len(rows) == len(data) else data.take(rows)
            gamma = self._gamma_for(part)
            size = min(max(affordable * len(rows) // len(data), 512), _MOST_ROWS)
            sample = sparse_first_sample(Index(part, Distance.of(part)), gamma, size, self.seed)
            is_sampled |= bool(sample.chances.min() < 1)
            self.sampled_rows += len(sample.rows)
            order = _order_by_value(part.take(sample.rows))
            chosen, limits = rows[sample.rows[order]], sample.weights[order]
            self.boundaries.append(self._boundary(data, chosen, limits, gamma))
        self.sampled_rows *= is_sampled

    def score(self, data: Matrix) -> Floats:
        return self._closest(data)[1]

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        closest = self._closest(data.take(rows))[0]
        explained: dict[int, Explanation] = {}
        for position in np.unique(closest).tolist():
            own = np.flatnonzero(closest == position)
            reasons = self.boundaries[position].explain(data, rows[own])
            explained.update(zip(own.tolist(), reasons, strict=True))
        return [explained[i] for i in range(len(rows))]

    def default_cut(self, scores: Floats) -> float:
        if self.nu is not None:
            # Sampling may leave a few too many rows outside, and then the cut moves out.
            inside = max(len(scores) - 1 - int(self.nu * len(scores)), 0)
            return max(float(np.partition(scores, inside)[inside]), 0.0)
        if self.kernel != "rbf":
            return max(super().default_cut(scores), 0.0)
        # Scores level off at a ceiling far from the data, so the tail is judged in logarithms.
        ceiling = self.boundaries[0].size if len(self.boundaries) == 1 else 1.0
        depth = super().default_cut(-np.log(np.maximum(1 - scores / ceiling, 1e-300)))
        # A fitted row always has its own bell, of height 1, to stand on.
        lone = min(1.1 / min(boundary.size for boundary in self.boundaries), 0.4)
        return ceiling * (1 - min(max(float(np.exp(-depth)), lone), _HIGHEST_OUTLIER))

    def notes(self) -> list[str]:
        notes = []
        if self._is_one_sided:
            notes.append(
                "With this kernel, ocsvm finds only rows towards the origin, which is each "
                "column's least value unless the scale is 'none'. "
                "The rbf kernel and svdd look in every direction."
            )
        if self.sampled_rows:
            notes.append(
                f"The boundary is approximate: it was fitted on a weighted sample of "
                f"{self.sampled_rows:,} rows that keeps the sparsest."
            )
        if (worst := max(each.imprecision for each in self.boundaries)) > _NOTABLE_IMPRECISION:
            notes.append(f"The solver converged slowly, and stopped within {worst:.1%}.")
        return notes

    def check(self, like: Matrix) -> None:
        if not self.boundaries:
            raise ValueError("the model has no boundary")
        for boundary in self.boundaries:
            boundary.check(like)

    def _members(self, data: Matrix) -> list[Ints]:
        """The rows of each class. A row with a blank class is scored, but not learnt from."""
        if self.classes is None:
            return [np.arange(len(data))]
        names, groups = groups_of(answers_of(data, self.classes, "classes"))
        if not 0 < len(names) <= _MOST_CLASSES:
            raise FaroutError(
                f"classes must have from 1 to {_MOST_CLASSES:,} values, but has {len(names):,}."
            )
        if not isinstance(self.classes, str):
            self.classes = np.where(groups < 0, np.nan, groups)  # As a saved model can keep them.
        return [np.flatnonzero(groups == group) for group in range(len(names))]

    def _gamma_for(self, data: Matrix) -> float:
        if isinstance(self.gamma, float):
            return self.gamma
        if self.gamma == "auto":
            return 1 / len(data.features)
        # A class is usually one blob, in whose very middle a sharper kernel would leave a hole.
        return (1 if self.classes is None else 0.5) / total_variance(data)

    def _boundary(
        self, data: Matrix, rows: Ints, limits: Floats, gamma: float
    ) -> BellBoundary | ProductBoundary:
        nu = self.nu or _USUAL_NU
        if self.kernel == "rbf":
            return BellBoundary.fit(data, rows, limits, nu, gamma)
        embedding = Embedding.of(data, self._origin(data))
        if self.kernel == "poly":
            kernel = Products(embedding, gamma, self.coef0, self.degree)
        else:
            kernel = Products(embedding, 1.0, 0.0, 1)
        return ProductBoundary.fit(data.take(rows), limits, nu, kernel, self.is_ball)

    @property
    def _is_one_sided(self) -> bool:
        """Whether the boundary needs the rows to lie on one side of the origin."""
        is_odd = self.kernel == "poly" and self.degree % 2 == 1 and not self.coef0
        return not self.is_ball and (self.kernel == "linear" or is_odd)

    def _origin(self, data: Matrix) -> Floats:
        if self.is_ball and self.kernel == "linear":  # Any would do; its middle is most precise.
            return data.summary.mean
        is_scaled = data.center.any() or np.any(data.spread != 1)
        return data.summary.low if self._is_one_sided and is_scaled else data.center

    def _closest(self, data: Matrix) -> tuple[Ints, Floats]:
        """The boundary that comes closest to accepting each row, and the row's score there."""
        closest = np.zeros(len(data), np.int64)
        if len(self.boundaries) == 1:
            return closest, self.boundaries[0].excess(data)
        scores = np.full(len(data), np.inf)
        for position, boundary in enumerate(self.boundaries):
            excess = boundary.excess(data) / boundary.size
            closest[excess < scores] = position
            np.minimum(scores, excess, out=scores)
        return closest, scores


def _order_by_value(data: Matrix) -> Ints:
    """The solver's path, and so its rounding, should not follow the order of the file."""
    return np.lexsort([*data.codes.T[:_SORTED_COLUMNS], *data.numbers.T[:_SORTED_COLUMNS]])
