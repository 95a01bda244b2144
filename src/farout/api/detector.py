"""What every scikit-learn estimator of farout does."""

import os
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import NotFittedError

from farout.api.request import Request
from farout.methods.archive import save_model
from farout.methods.model import Model
from farout.methods.packing import Packer, Unpacker
from farout.methods.registry import METHODS
from farout.report.findings import Findings, explain_chosen, notes_on
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import using_threads
from farout.runtime.errors import FaroutError
from farout.runtime.files import PathLike
from farout.table.matrix import Matrix


class Detector(OutlierMixin, BaseEstimator):
    """A method as a scikit-learn outlier detector, for paths, frames and arrays.

    Attributes:
        scores_: The score of each fitted row. Higher is stranger.
        labels_: -1 for each fitted row that is an outlier, and 1 for the others.
        threshold_: The score above which a row is an outlier.
        offset_: Its negative, so that `decision_function` is `score_samples` less this.
        notes_: What was assumed in reading the data, and what the method chose.
        model_: The fitted method, and how columns are read for it.
    """

    method_name: ClassVar[str]
    threads: int | None

    def __init__(self, **params: Any) -> None:
        self.__dict__.update(params)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of X, and score them.

        `y` is ignored, except by a classifier whose `labels` parameter is not set. Then it
        holds 1 for an outlier, 0 for a normal row, and a blank where that is not known.
        """
        X = _as_table(X)
        if isinstance(X, np.ndarray):
            X = X.copy()  # The model may keep the rows, and the caller may change them.
        arguments = self.get_params(deep=False)
        del arguments["threads"]
        request = Request.of(method=self.method_name, **arguments)
        takes_y = METHODS[self.method_name][0] == "classification" and "labels" in arguments
        try:
            with using_threads(self.threads):
                return self.adopt(request.fit(X, y if takes_y else None)[0])
        except FaroutError as error:
            if (
                isinstance(X, np.ndarray) and X.ndim == 2 and 1 in X.shape
            ):  # The words that scikit-learn uses.
                error.args = (f"{error} (n_samples={len(X)}, n_features={X.shape[1]})",)
            raise

    def adopt(self, model: Model) -> Self:
        """Become the estimator of a fitted model."""
        self.scores_, self.threshold_, self.offset_ = model.fitted_scores, model.cut, -model.cut
        self.labels_ = np.where(model.is_outlier(self.scores_), -1, 1)
        self.model_, columns = model, model.encoding.columns
        self.n_features_in_ = len(columns)
        self.__dict__.pop("feature_names_in_", None)
        if not any(column.unnamed for column in columns):
            self.feature_names_in_ = np.array([column.name for column in columns], object)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Ints:
        """Fit, and return `labels_`."""
        return self.fit(X, y).labels_

    def score_samples(self, X: Any) -> Floats:
        """The negated score of each row: as in scikit-learn, lower is stranger."""
        with using_threads(self.threads):
            return -self._model.scores(self._encode(X))

    def decision_function(self, X: Any) -> Floats:
        """How far each row's score is below the threshold: negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """-1 for each row that is an outlier, and 1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def explain(self, rows: Any, data: Any = None) -> Findings:
        """Rows with their scores and reasons, in the order given.

        Args:
            rows: One position from 0, several, or a mask. Or a table of new rows, to explain all.
            data: The table that the positions are in, if it is not the fitted one.
        """
        model = self._model
        if data is None and (_is_named(rows) or np.ndim(rows) == 2):
            data, rows = rows, None
        with using_threads(self.threads):
            matrix = model.fitted if data is None else self._encode(data)
            if matrix is None or matrix.table is None:
                raise FaroutError(
                    "A loaded model does not have the table that it was fitted on. "
                    "Pass the table too, as in explain(rows, data)."
                )
            chosen = _positions(rows, len(matrix))
            scores = model.scores(matrix)[chosen]
            return explain_chosen(model, matrix, model.fitted, chosen, scores, data)

    def save(self, path: PathLike) -> None:
        """Write the model to a file that `farout.load` and `--model` read."""
        save_model(self._model, path)

    @property
    def notes_(self) -> list[str]:
        return notes_on(self._model)

    @property
    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _encode(self, X: Any) -> Matrix:
        model, X = self._model, _as_table(X)
        try:
            return model.encode(X)
        except FaroutError as error:
            if not isinstance(X, np.ndarray) or X.ndim != 2 or X.shape[1] == self.n_features_in_:
                raise
            raise FaroutError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            ) from error

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A model travels without what it has cached, whose memory layout kernels rely on."""
        state = dict(super().__getstate__())
        if model := state.get("model_"):
            packer = Packer()
            table = None if model.fitted is None else model.fitted.table
            state["model_"] = packer.pack(model), packer.objects, packer.arrays, table
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model_" in state:
            packed, objects, arrays, table = state["model_"]
            arrays = [np.require(array, requirements=["W", "A"]) for array in arrays]
            model = Unpacker(objects, arrays).unpack(packed, Model)
            if model.fitted is not None:
                model.fitted.table = table
            state = {**state, "model_": model}
        super().__setstate__(state)


def _is_named(X: Any) -> bool:
    """Whether X is a path, or a table with named columns in any form."""
    if isinstance(X, list | tuple):
        return bool(X) and isinstance(X[0], Mapping)
    if isinstance(X, np.ndarray):
        return bool(X.dtype.names)
    return isinstance(X, str | os.PathLike | Mapping) or hasattr(type(X), "columns")


def _as_table(X: Any) -> Any:
    """A list of values could be one row or one column, so it is refused, as in scikit-learn."""
    if _is_named(X):
        return X
    if hasattr(X, "__array__") and not isinstance(X, np.ndarray):
        X = np.asarray(X)
    if isinstance(X, list | tuple | np.ndarray) and np.ndim(X[:1]) == 1 and len(X):
        raise FaroutError(
            "Expected rows and columns, but got a 1D array. Reshape your data: "
            "reshape(1, -1) if it is one row, or reshape(-1, 1) if it is one column."
        )
    return X


def _positions(rows: Any, count: int) -> Ints:
    everyone = np.arange(count)
    if (
        np.size(rows) == count > 2
        and np.isin(rows, (-1, 1)).all()
        and np.asarray(rows).dtype != bool
    ):
        raise FaroutError("These are labels, not positions. Pass a mask, such as labels_ == -1.")
    try:
        return everyone if rows is None else np.atleast_1d(everyone[rows])
    except IndexError as error:
        raise FaroutError(
            f"rows must be positions from 0 to {count - 1:,}, or a mask of {count:,} rows."
        ) from error
