"""A fitted model: a method together with how its columns are read and encoded."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from farout.methods.base import Method
from farout.methods.cut import contamination_cut
from farout.methods.registry import make_method
from farout.runtime.arrays import Bools, Floats
from farout.runtime.errors import FaroutError
from farout.table.encoding import Describe, Encoding, Scale, fit_encoding
from farout.table.features import features_of
from farout.table.load import load_table
from farout.table.matrix import Matrix
from farout.table.model import ReadOptions, Table


@dataclass(eq=False)
class Model:
    """`fitted` is None in a loaded model, unless its method keeps the training rows.

    The fitted rows are scored only when their scores or the cut are first asked for, because a
    search for the top n needs neither.
    """

    name: str
    method: Method
    encoding: Encoding
    options: ReadOptions
    fitted: Matrix | None = field(default=None, repr=False)
    scale: Scale | None = None
    weights: dict[str, float] = field(default_factory=dict)
    known_scores: Floats | None = field(default=None, repr=False)
    known_cut: float | None = None

    def encode(self, data: Any, *, foreign: bool = False) -> Matrix:
        """Read and encode other data as the fitted data was."""
        table = load_table(data, self.options, like=self.encoding.columns)
        return self.encoding.encode(table, foreign=foreign)

    @property
    def fitted_scores(self) -> Floats:
        if self.known_scores is None:
            assert self.fitted is not None
            self.known_scores = self.method.finite_scores(self.fitted)
        return self.known_scores

    def scores(self, data: Matrix) -> Floats:
        """Finite scores of any rows. Those of the fitted matrix are computed once."""
        return self.fitted_scores if data is self.fitted else self.method.finite_scores(data)

    @property
    def cut(self) -> float:
        """The score above which a row is an outlier."""
        if self.known_cut is None:
            method = self.method
            if method.contamination is not None:
                self.known_cut = contamination_cut(self.fitted_scores, method.contamination)
            elif method.threshold is not None:
                self.known_cut = method.threshold
            else:
                self.known_cut = float(method.default_cut(self.fitted_scores))
        return self.known_cut

    def is_outlier(self, scores: Floats) -> Bools:
        return scores > self.cut


def fit_model(
    table: Table,
    name: str,
    settings: dict[str, Any],
    options: ReadOptions,
    scale: Scale | None = None,
    weights: Mapping[str, float] | None = None,
    describe: Describe = features_of,
) -> tuple[Model, Matrix]:
    """Fit a method to a table. The matrix that it was fitted on comes back too."""
    method = make_method(name, settings)
    held_out = method.held_out()
    for column in held_out:
        table.column(column)
    used_scale = scale or method.default_scale
    encoding, matrix = fit_encoding(table, used_scale, weights, held_out, describe)
    if not matrix.features and not held_out:
        raise FaroutError(f"{table.source} has no column left to compare rows by.")
    method.fit(matrix)
    if answers := method.answers():
        columns = [
            replace(column, left_out="ignored") if column.name in answers else column
            for column in encoding.columns
        ]
        encoding = replace(encoding, columns=tuple(columns))
    weights = {column: float(weight) for column, weight in (weights or {}).items()}
    return Model(name.casefold(), method, encoding, options, matrix, scale, weights), matrix
