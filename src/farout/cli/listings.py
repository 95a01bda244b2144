"""The output of `columns`, `methods` and `evaluate`."""

import inspect
from itertools import groupby
from typing import Any

import polars as pl

from farout.cli.layout import BOLD, GAP, clipped, hanging, listing, show, styled
from farout.cli.streams import emit
from farout.methods.parameters import parameters_of
from farout.methods.registry import DEFAULT_METHOD, METHODS, method_class
from farout.report.columns import column_record, example_of
from farout.report.export import json_text
from farout.table.model import Table
from farout.table.writing import csv_text

_WIDEST_NAME = 24
_WIDEST_EXAMPLE = 16
_FAMILY_TITLES = {"highdim": "High-dimensional"}


def show_columns(table: Table, format: str) -> None:
    records = [column_record(table, column, column.used) for column in table.columns]
    if format == "json":
        emit(json_text({"rows_read": len(table), "columns": records, "notes": table.notes}))
    elif format == "csv":
        emit(csv_text(pl.DataFrame(records, infer_schema_length=None)))
    else:
        rows = [
            (
                clipped(record["name"], _WIDEST_NAME),
                record["kind"],
                f"{record['blanks']:,}",
                clipped(example_of(table, record["name"]), _WIDEST_EXAMPLE),
                record["use"],
            )
            for record in records
        ]
        show(listing(("Column", "Kind", "Blanks", "Example", "Use"), rows, right={2}))


def show_methods() -> None:
    size, lines = max(map(len, METHODS)), []
    for family, names in groupby(METHODS, key=lambda name: METHODS[name][0]):
        lines.append(styled(_FAMILY_TITLES.get(family, family.capitalize() or "Default"), BOLD))
        for name in names:
            lines += hanging(GAP + name.ljust(size) + GAP, _paragraphs(name)[0])
        lines.append("")
    hint = f"The default is {DEFAULT_METHOD}. `farout methods NAME` shows a method's parameters."
    show([*lines, *hanging("", hint)])


def show_method(name: str) -> None:
    method = method_class(name)
    lines = [styled(f"{name.casefold()} (farout.{method.__name__} in Python)", BOLD), ""]
    for paragraph in [*_paragraphs(name), f"Source: {method.citation}"]:
        lines += [*hanging("", paragraph), ""]
    rows = [
        (each.name, _as_typed(each.default), f"{each.help} Takes {each.expected}.")
        for each in parameters_of(method).values()
    ]
    lines += listing(("Parameter", "Default", "Meaning"), rows)
    show([*lines, "", "Set one with --set NAME=VALUE."])


def show_evaluation(results: pl.DataFrame, format: str) -> None:
    if format == "json":
        emit(json_text({"methods": results.fill_nan(None).to_dicts()}))
    elif format == "csv":
        emit(csv_text(results))
    else:
        rows = [
            (method, *("" if value is None else f"{value:.3f}" for value in figures), note or "")
            for method, *figures, note in results.rows()
        ]
        header = ("Method", "ROC-AUC", "Avg precision", "Precision at n", "Seconds", "")
        show(listing(header, rows, right={1, 2, 3, 4}))


def _paragraphs(name: str) -> list[str]:
    paragraphs = (inspect.getdoc(method_class(name)) or "").split("\n\n")
    return [" ".join(paragraph.split()) for paragraph in paragraphs]


def _as_typed(default: Any) -> str:
    """A default as `--set` would take it."""
    return (",".join(default) or "none") if isinstance(default, tuple) else str(default).lower()
