"""A fitted model: a method together with how its columns are read and encoded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from farout.methods.base import Method
from farout.methods.registry import make_method
from farout.runtime.errors import FaroutError
from farout.table.encoding import Encoding, Scale, fit_encoding
from farout.table.load import load_table
from farout.table.matrix import Matrix
from farout.table.model import ReadOptions, Table


@dataclass(eq=False)
class Model:
    name: str
    method: Method
    encoding: Encoding
    options: ReadOptions

    def encode(self, data: Any, *, foreign: bool = False) -> Matrix:
        """Read and encode other data as the fitted data was."""
        options = replace(self.options, ignore=())
        table = load_table(data, options, like=self.encoding.columns)
        return self.encoding.encode(table, foreign=foreign)


def fit_model(
    table: Table,
    name: str,
    settings: dict[str, Any],
    options: ReadOptions,
    scale: Scale | None = None,
    weights: Mapping[str, float] | None = None,
) -> tuple[Model, Matrix]:
    """Fit a method to a table. The matrix that it was fitted on comes back too."""
    method = make_method(name, settings)
    held_out = method.held_out()
    encoding, matrix = fit_encoding(table, scale or method.default_scale, weights, held_out)
    if not matrix.features and not held_out:
        raise FaroutError(f"{table.source} has no column left to compare rows by.")
    method.fit(matrix)
    return Model(name.casefold(), method, encoding, options), matrix
