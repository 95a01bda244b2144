"""`find`, `score` and `read`."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from farout.api.request import ColumnName, ColumnNames, Request, checked_count
from farout.methods.registry import DEFAULT_METHOD
from farout.report.findings import Findings
from farout.runtime.arrays import Floats
from farout.runtime.blocks import using_threads
from farout.runtime.files import PathLike
from farout.scale.budget import Size
from farout.table.encoding import Scale
from farout.table.load import load_table
from farout.table.model import Kind


def find(
    data: Any,
    n: int = 30,
    method: str = DEFAULT_METHOD,
    *,
    reference: Any = None,
    model: Any = None,
    context: ColumnNames | None = None,
    ignore: ColumnNames | None = None,
    weights: Mapping[Any, float] | None = None,
    scale: Scale | None = None,
    seed: int = 0,
    id: ColumnName | None = None,
    kinds: Mapping[Any, Kind] | None = None,
    sheet: str | None = None,
    threads: int | None = None,
    memory: Size | None = None,
    client: Any = None,
    scratch: PathLike | None = None,
    **params: Any,
) -> Findings:
    """Find the n strangest rows of a table, with the reasons for each.

    Args:
        data: A path or a list of them, a pandas, Polars or Arrow table, or an array.
        n: How many rows to return.
        method: The name of a method, such as "knn" or "lof".
        reference: Compare the rows with this table instead of with each other.
        model: Judge the rows by a saved model (its path) or a fitted estimator.
        context: Judge each row among the rows that are like it in these columns.
        ignore: Columns to leave out. Here and below, a column is a name or a position.
        weights: How much each column counts, as in `{"amount": 2}`. The rest count 1.
        scale: "standard", "robust", "range" or "none". Each method has its own default.
        seed: The seed of any random choices.
        id: The column that names each row, if it is not recognised.
        kinds: How to read columns, as in `{"zip": "category"}`.
        sheet: The sheet of a workbook.
        threads: The most threads to use. The result is the same for any number.
        memory: A size such as "2GB". A file that needs more is read part by part. By default it
            is a safe share of what is free.
        client: Work on Dask: a client, a scheduler's address, or "local".
        scratch: The folder for scratch files, which a cluster's workers must share.
        **params: The method's parameters, such as `k=20`; also `day_first`, `decimal` and
            `header`, as `read` takes them.

    Returns:
        The findings, strangest first. Equal scores are in the order of their rows.

    Raises:
        FaroutError: If the data or a setting cannot be used.

    Example:
        >>> find([[1.0], [1.1], [0.9], [9.0]], n=1, method="knn", k=2).rows
        array([3])
    """
    n = checked_count(n)
    request = Request(
        method,
        params,
        reference,
        model,
        context,
        ignore,
        weights,
        scale,
        seed,
        id,
        kinds,
        sheet,
        memory=memory,
        client=client,
        scratch=scratch,
    )
    with using_threads(threads):
        if request.in_parts(data):
            from farout.api.large import find_in_parts

            return find_in_parts(request, data, n)
        judge, rows = request.prepare(data)
        found = judge.method.find(rows, min(n, len(rows)))
    return Findings(judge, rows, judge.fitted, found, data)


def score(
    data: Any,
    method: str = DEFAULT_METHOD,
    *,
    reference: Any = None,
    model: Any = None,
    context: ColumnNames | None = None,
    ignore: ColumnNames | None = None,
    weights: Mapping[Any, float] | None = None,
    scale: Scale | None = None,
    seed: int = 0,
    id: ColumnName | None = None,
    kinds: Mapping[Any, Kind] | None = None,
    sheet: str | None = None,
    threads: int | None = None,
    memory: Size | None = None,
    client: Any = None,
    scratch: PathLike | None = None,
    **params: Any,
) -> Floats:
    """Score every row of a table. The arguments are those of `find`.

    Returns:
        One finite float64 for each row, in order. Higher is stranger.

    Example:
        >>> score([[0.0], [1.0], [5.0]], method="knn", k=1, scale="none")
        array([1., 1., 4.])
    """
    request = Request(
        method,
        params,
        reference,
        model,
        context,
        ignore,
        weights,
        scale,
        seed,
        id,
        kinds,
        sheet,
        memory=memory,
        client=client,
        scratch=scratch,
    )
    with using_threads(threads):
        if request.in_parts(data):
            from farout.api.large import score_in_parts

            return score_in_parts(request, data)
        judge, rows = request.prepare(data)
        return judge.scores(rows)


def read(
    path: Any,
    *,
    kinds: Mapping[Any, Kind] | None = None,
    sheet: str | None = None,
    day_first: bool | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> pl.DataFrame:
    """Read a table as `find` does, into a Polars frame of numbers, dates and text.

    Args:
        path: A CSV, Excel or Parquet file, or anything else that `find` takes.
        kinds: How to read columns, as in `{"zip": "category"}`.
        sheet: The sheet of a workbook.
        day_first: Whether 03/04/2025 is in April, where a column does not show it.
        decimal: "." or ",", where a column does not show which it uses.
        header: Whether a text file or sheet has a header, if that is judged wrongly.
    """
    request = Request(kinds=kinds, sheet=sheet, day_first=day_first, decimal=decimal, header=header)
    table = load_table(path, request.read_options(path))
    return table.values if isinstance(table.values, pl.DataFrame) else table.cells()
