"""Checks on a loaded model. Kernels do not check bounds, so nothing unchecked may reach one."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from farout.methods.model import Model
from farout.methods.requirements import require
from farout.neighbors.distance import Distance
from farout.neighbors.index import Index
from farout.table.features import UNSEEN, Feature
from farout.table.matrix import Matrix

_DAY_CODES = 8


def check_model(model: Model, parts: Iterable[Any]) -> None:
    """Raise ValueError unless the model and `parts`, all the objects within it, fit together."""
    encoding, scores = model.encoding, model.known_scores
    width = sum(not feature.is_category for feature in encoding.features)
    codes = np.empty((0, len(encoding.features) - width), np.int32)
    like = Matrix(np.empty((0, width)), codes, encoding.features, encoding.center, encoding.spread)
    checks: dict[type, Any] = {Feature: _check_feature, Matrix: _check_matrix, Index: _check_index}
    for part in [*parts, like]:
        if check := checks.get(type(part)):
            check(part)
    names = {column.name for column in encoding.columns}
    require(all(feature.column in names for feature in encoding.features), "columns")
    require(model.known_cut is not None and not np.isnan(model.known_cut), "cut")
    require(scores is not None and scores.ndim == 1 and np.isfinite(scores).all(), "scores")
    require(len(model.fitted_scores) > 0, "scores")
    if model.fitted is not None:
        require(len(model.fitted) == len(model.fitted_scores), "scores")
        require(model.fitted.features == encoding.features, "columns")
    model.method.check(like)


def _check_feature(feature: Feature) -> None:
    require(0 <= feature.weight < np.inf and 0 < feature.unit < np.inf, "weights")
    if feature.part == "weekday":
        known = range(UNSEEN, len(feature.labels or ()))
        codes = feature.day_codes
        require(len(codes) == _DAY_CODES and all(code in known for code in codes), "weekdays")


def _check_matrix(matrix: Matrix) -> None:
    numbers, codes = matrix.numbers, matrix.codes
    require(numbers.ndim == codes.ndim == 2 and len(numbers) == len(codes), "rows")
    width = matrix.number_count
    kinds = [feature.is_category for feature in matrix.features]
    require(kinds == [False] * width + [True] * codes.shape[1], "columns")
    require(matrix.center.shape == matrix.spread.shape == (width,), "scales")
    require(np.isfinite(matrix.center + matrix.spread).all() and all(matrix.spread > 0), "scales")
    require(not np.isinf(numbers).any(), "rows")
    # Codes that a method has derived have no labels.
    limits = [len(feature.labels or ()) or np.inf for feature in matrix.features[width:]]
    require(codes.min(initial=0) >= UNSEEN and all(codes.max(0, initial=0) < limits), "categories")


def _check_index(index: Index) -> None:
    given = index.distance
    usual = Distance.of(index.data, given.metric)
    require(len(index.data) > 0 and given.ending == usual.ending, "distance")
    for values, alike in ((given.factor, usual.factor), (given.charge, usual.charge)):
        require(
            values.shape == alike.shape and all(np.isfinite(values) & (values >= 0)), "distance"
        )
