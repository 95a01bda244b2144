"""Compare methods on a table whose outliers are known."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

from farout.api.labels import labels_for
from farout.api.request import Request, checked_count, column_name
from farout.methods.parameters import parameters_of
from farout.methods.registry import DEFAULT_METHOD, method_class
from farout.report.frames import Library
from farout.runtime.arrays import Bools, Floats
from farout.runtime.blocks import using_threads
from farout.runtime.errors import FaroutError, unknown_name
from farout.table.categories import label_key
from farout.table.load import load_table
from farout.table.matching import resolve_name
from farout.table.model import Table

USUAL_METHODS = (DEFAULT_METHOD, "knn", "lof", "iforest", "mahalanobis", "histogram", "ecod")

_FIGURES = ("roc_auc", "average_precision", "precision_at_n", "seconds")
_WARM_UP_ROWS = 300
_MEANINGS = {
    **dict.fromkeys(["yes", "outlier", "anomaly"], 1.0),
    **dict.fromkeys(["no", "inlier", "normal"], 0.0),
}


def evaluate(
    data: Any,
    labels: Any,
    methods: str | Sequence[str] = USUAL_METHODS,
    n: int | None = None,
    *,
    threads: int | None = None,
    **arguments: Any,
) -> Any:
    """Score a table by several methods, and measure how well each ranks the known outliers.

    Args:
        data: A path, a pandas, Polars or Arrow table, or an array.
        labels: A column, which no method then sees, or one label for each row: 1, true or yes
            for an outlier, and 0, false or no for a normal row. A row with a blank label is
            scored, but does not count.
        methods: The names of the methods.
        n: Precision is measured among this many rows; by default, as many as there are outliers.
        threads: The most threads to use.
        **arguments: As for `score`, but for `reference` and `model`. A parameter such as `k` goes
            to each method that has it.

    Returns:
        A frame with one row for each method: `method`, `roc_auc`, `average_precision`,
        `precision_at_n`, `seconds` to fit and score, and a `note` if it refused the data.
    """
    request = Request.of(**arguments)
    requests = _request_for_each(request, [methods] if isinstance(methods, str) else methods)
    n = None if n is None else checked_count(n)
    with using_threads(threads):
        table, truth = _labelled_table(data, labels, request)
        results = [_try_method(each, data, table, truth, n) for each in requests]
    schema = {"method": pl.String, **dict.fromkeys(_FIGURES, pl.Float64), "note": pl.String}
    return Library.of(data).convert(pl.DataFrame(results, schema))


def precision_at(n: int, is_outlier: Bools, scores: Floats) -> float:
    """The share of outliers in the top n. Tied rows count in proportion, whatever their order."""
    n = min(n, len(scores))
    last = np.partition(scores, -n)[-n]
    above = is_outlier[scores > last]
    return float((above.sum() + (n - len(above)) * is_outlier[scores == last].mean()) / n)


def _request_for_each(request: Request, methods: Sequence[str]) -> list[Request]:
    if request.reference is not None or request.model is not None:
        raise FaroutError(
            "evaluate fits each method on the data, so it takes no reference or model."
        )
    declared = {name.casefold(): parameters_of(method_class(name)) for name in map(str, methods)}
    if not declared:
        raise FaroutError("Name at least one method to evaluate.")
    known = [setting for settings in declared.values() for setting in settings]
    if unknown := [setting for setting in request.params if setting not in known]:
        raise unknown_name("parameter", unknown[0], known)
    return [
        replace(request, method=name, params={k: v for k, v in request.params.items() if k in own})
        for name, own in declared.items()
    ]


def _labelled_table(data: Any, labels: Any, request: Request) -> tuple[Table, Floats]:
    options = request.read_options(data)
    if np.ndim(labels) == 0:
        name = column_name(labels, data)
        table = load_table(data, replace(options, ignore=(*options.ignore, name)))
        truth = _labels_in(table, resolve_name(name, table.names))
    else:
        table = load_table(data, options)
        truth = labels_for(table, labels)
    found = set(np.unique(truth[~np.isnan(truth)]).tolist())
    if found != {0, 1}:
        listed = ", ".join(f"{label:g}" for label in sorted(found)[:5]) or "only blanks"
        raise FaroutError(
            f"The labels need both 1 for outliers and 0 for normal rows, but have {listed}."
        )
    return table, truth


def _labels_in(table: Table, name: str) -> Floats:
    cells, words = table.series(name).cast(pl.String), table.words(name)
    cells = cells if words is None else cells.fill_null(words)
    meanings = {cell: _MEANINGS.get(label_key(cell, True)) for cell in cells.unique().drop_nulls()}
    if odd := [cell for cell, meaning in meanings.items() if meaning is None]:
        row = int(cells.is_in(odd).arg_true()[0])
        raise FaroutError(
            f"{table.place(row)}: {name!r} is {cells[row][:60]!r}. A label is 1 for an outlier, "
            "0 for a normal row, or blank."
        )
    return cells.replace_strict(meanings, default=None, return_dtype=pl.Float64).to_numpy()


def _try_method(
    request: Request, data: Any, table: Table, truth: Floats, n: int | None
) -> dict[str, Any]:
    from sklearn.metrics import average_precision_score, roc_auc_score

    with suppress(FaroutError):  # So that loading and compiling code are not timed.
        strays = {name: words[:_WARM_UP_ROWS] for name, words in table.strays.items()}
        few = replace(table, values=table.values[:_WARM_UP_ROWS], strays=strays)
        _scores(request, data, few)
    began = perf_counter()
    try:
        name, scores = _scores(request, data, table)
    except FaroutError as error:
        return {"method": request.method, "note": str(error)}
    seconds = perf_counter() - began
    known = ~np.isnan(truth)
    is_outlier, scores = truth[known] == 1, scores[known]
    figures = (
        roc_auc_score(is_outlier, scores),
        average_precision_score(is_outlier, scores),
        precision_at(n or int(is_outlier.sum()), is_outlier, scores),
        seconds,
    )
    note = "" if name == request.method else f"Run by {name}, within each context."
    return {"method": request.method, **dict(zip(_FIGURES, figures, strict=True)), "note": note}


def _scores(request: Request, data: Any, table: Table) -> tuple[str, Floats]:
    model, _ = request.fit_table(table, data)
    return model.name, model.fitted_scores
