"""`find` and `score`."""

from typing import Any

from farout.methods.model import Model, fit_model
from farout.methods.registry import DEFAULT_METHOD
from farout.report.findings import Findings
from farout.runtime.arrays import Floats
from farout.runtime.blocks import using_threads
from farout.table.load import load_table
from farout.table.matrix import Matrix
from farout.table.model import ReadOptions


def find(
    data: Any, n: int = 30, method: str = DEFAULT_METHOD, threads: int | None = None, **params: Any
) -> Findings:
    with using_threads(threads):
        model, fitted, matrix = _prepare(data, method, **params)
        return Findings(model, matrix, fitted, model.method.find(matrix, n))


def score(
    data: Any, method: str = DEFAULT_METHOD, threads: int | None = None, **params: Any
) -> Floats:
    with using_threads(threads):
        model, _, matrix = _prepare(data, method, **params)
        return model.method.finite_scores(matrix)


def _prepare(
    data: Any,
    method: str,
    reference: Any = None,
    ignore: Any = (),
    id: str | None = None,
    weights: Any = None,
    scale: Any = None,
    **settings: Any,
) -> tuple[Model, Matrix, Matrix]:
    options = ReadOptions(id=id, ignore=(ignore,) if isinstance(ignore, str) else tuple(ignore))
    table = load_table(data if reference is None else reference, options)
    model, fitted = fit_model(table, method, settings, options, scale, weights)
    return model, fitted, fitted if reference is None else model.encode(data, foreign=True)
