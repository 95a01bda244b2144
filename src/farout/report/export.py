"""Findings as a frame, as JSON and as CSV."""

import json
import math
from collections.abc import Sequence
from datetime import date, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import polars as pl

from farout.report.columns import column_record
from farout.report.frames import beside
from farout.report.outlier import Outlier
from farout.runtime.arrays import Ints
from farout.table.writing import csv_text

if TYPE_CHECKING:
    from farout.report.findings import Findings


def as_frame(findings: "Findings") -> pl.DataFrame:
    """Rows are positions from 0."""
    values = findings.table.take(findings.positions(findings.rows))
    return beside(values, _verdicts(findings, first=0), first=True)


def as_csv(findings: "Findings") -> str:
    """Rows count from 1, and a list of rows is separated by spaces."""
    rows = findings.positions(findings.rows)
    values = findings.table.take(rows)
    for name, all_words in findings.table.strays.items():
        words = all_words[rows]
        cells = words.zip_with(words.is_not_null(), values[name].cast(pl.String))
        values = values.replace_column(values.get_column_index(name), cells.alias(name))
    ours = [
        cells.cast(pl.List(pl.String)).list.join(" ") if cells.dtype == pl.List else cells
        for cells in _verdicts(findings, first=1)
    ]
    return csv_text(beside(values, ours, first=True))


def as_dict(findings: "Findings") -> dict[str, Any]:
    return {
        "method": findings.method,
        "rows_read": findings.rows_read,
        "columns": column_records(findings),
        "notes": findings.notes,
        "outliers": [_record(outlier) for outlier in findings],
    }


def as_json(findings: "Findings") -> str:
    return json_text(as_dict(findings))


def json_text(value: Any) -> str:
    """Strict JSON in ASCII, which no terminal or file encoding can alter."""
    return json.dumps(value, allow_nan=False, indent=2).replace("\x7f", "\\u007f") + "\n"


def column_records(findings: "Findings") -> list[dict[str, Any]]:
    """A column is used if the method was given it; a constant one, only if new rows are scored."""
    table = findings.table
    given = {feature.column for feature in findings.data.features}
    if findings.data is findings.fitted:
        given &= {column.name for column in table.columns if column.used}
    given.update(findings.model.method.held_out())
    records = [column_record(table, column, column.name in given) for column in table.columns]
    for record in records if findings.excerpt else ():
        record["blanks"] = findings.excerpt.blanks.get(record["name"], 0)  # type: ignore[union-attr]
    return records


def _verdicts(findings: "Findings", first: int) -> list[pl.Series]:
    """The columns that farout puts before the user's. One that would be empty is left out."""

    def row_lists(name: str, lists: Sequence[Ints]) -> pl.Series:
        return pl.Series(name, [(rows + first).tolist() for rows in lists], pl.List(pl.Int64))

    outliers = list(findings)
    columns = [
        pl.Series("rank", range(1, len(outliers) + 1), pl.Int64),
        pl.Series("row", findings.rows + first),
    ]
    if any(outlier.members is not None for outlier in outliers):
        columns.append(row_lists("rows", findings.members))
    if any(outlier.file for outlier in outliers):
        columns.append(pl.Series("file", [outlier.file for outlier in outliers], pl.String))
    if any(outlier.line for outlier in outliers):
        columns.append(pl.Series("line", [outlier.line for outlier in outliers], pl.Int64))
    columns.append(pl.Series("score", findings.scores))
    columns.append(pl.Series("reasons", [outlier.why for outlier in outliers], pl.String))
    if any(map(len, findings.neighbors)):
        columns.append(row_lists("neighbors", findings.neighbors))
    return columns


def _record(outlier: Outlier) -> dict[str, Any]:
    record: dict[str, Any] = {"rank": outlier.rank, "row": outlier.row + 1}
    if outlier.members is not None:
        record["rows"] = (outlier.members + 1).tolist()
    if outlier.file is not None:
        record["file"] = outlier.file
    return record | {
        "line": outlier.line,
        "id": _plain(outlier.id),
        "score": outlier.score,
        "values": {name: _plain(value) for name, value in outlier.values.items()},
        "neighbors": (outlier.neighbors + 1).tolist(),
        "summary": outlier.summary or None,
        "reasons": [
            {
                "column": reason.column,
                "contribution": _plain(reason.contribution),
                "text": reason.text,
                "oddity": reason.oddity or None,
            }
            for reason in outlier.reasons
        ],
        "contributions": {name: _plain(size) for name, size in outlier.contributions.items()},
    }


def _plain(value: Any) -> Any:
    """A cell as a value that strict JSON has."""
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date | time):
        return value.isoformat()
    return value if value is None or isinstance(value, int | str) else str(value)
