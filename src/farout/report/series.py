"""For methods that look along time: the series, with the findings marked on it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
import polars as pl
from plotly.subplots import make_subplots

from farout.report.drawing import CROWD, STRANGE, extent, finish, label, legible_ranks, markers
from farout.report.outlier import Outlier
from farout.report.survey import Survey
from farout.runtime.arrays import Floats, Ints
from farout.table.display import describe_cell
from farout.table.model import Table

if TYPE_CHECKING:
    from farout.report.findings import Findings

_MOST_PANELS = 4
_MOST_POINTS = 4000
_MOST_POINTS_MARKED = 8000
_PANEL_HEIGHT = 170


def series_chart(findings: "Findings", survey: Callable[[], Survey | None]) -> go.Figure | None:
    """A panel for each leading column and group. None unless the method looks along time."""
    table, method = findings.table, findings.model.method
    time = _time_column(findings)
    if time is None and not hasattr(method, "window") and not hasattr(method, "event"):
        return None
    outliers = list(findings)
    by = _names(getattr(method, "by", None))
    if lines := _lines(findings, outliers, {time, *by}):
        groups = _groups(table, by, outliers)
    elif (scored := survey()) is not None and not scored.is_sample:
        lines, groups = {"score": scored.scores}, _groups(table, (), outliers)
    else:
        return None
    panels = [(name, *group) for group in groups for name in lines][:_MOST_PANELS]
    clock = pl.Series(np.arange(1, len(table) + 1)) if time is None else table.series(time)
    figure = make_subplots(len(panels), shared_xaxes=len(groups) == 1, vertical_spacing=0.08)
    for panel, (name, title, rows, theirs) in enumerate(panels, 1):
        rows = rows[clock[rows].is_not_null().to_numpy()]
        rows = rows[np.argsort(clock[rows].rank("ordinal").to_numpy())]
        _draw(figure, panel, clock, lines[name], rows, theirs)
        figure.update_yaxes(
            title=label(name) + (f"<br>{label(title)}" if by and title else ""), row=panel
        )
    figure.update_xaxes(title=label(time or "row"), row=len(panels))
    return finish(figure, 110 + _PANEL_HEIGHT * len(panels))


def _names(setting: Any) -> tuple[str, ...]:
    return (setting,) if isinstance(setting, str) else tuple(setting or ())


def _time_column(findings: "Findings") -> str | None:
    method, table = findings.model.method, findings.table
    if chosen := getattr(method, "time", None):
        return str(chosen) if table.column(chosen).kind in ("number", "datetime") else None
    dates = [column.name for column in table.columns if column.kind == "datetime"]
    if hasattr(method, "window"):  # Only a date that keeps the order of the rows can label them.
        return next((name for name in dates if table.series(name).is_sorted()), None)
    return next((name for name in dates if name in _names(getattr(method, "context", None))), None)


def _lines(findings: "Findings", outliers: list[Outlier], unwanted: set[Any]) -> dict[str, Floats]:
    """The columns of numbers that contribute most."""
    table = findings.table
    totals = {
        column.name: sum(outlier.contributions.get(column.name, 0) for outlier in outliers)
        for column in table.columns
        if column.kind == "number" and column.used and column.name not in unwanted
    }
    leading = sorted(totals, key=lambda name: -totals[name])[:_MOST_PANELS]
    return {
        name: table.series(name).cast(pl.Float64).to_numpy()
        for name in leading
        if totals[name] > 0 or not outliers
    }


def _groups(
    table: Table, by: tuple[str, ...], outliers: list[Outlier]
) -> list[tuple[str, Ints, list[Outlier]]]:
    """The title, rows and findings of each of the groups that hold the first findings."""
    if not by or not outliers:
        return [("", np.arange(len(table)), outliers)]
    keys = pl.DataFrame([table.series(name) for name in by]).to_struct().rank("dense").to_numpy()
    members: dict[int, list[Outlier]] = {}
    for outlier in outliers:
        members.setdefault(keys[outlier.row], []).append(outlier)
    return [
        (
            ", ".join(describe_cell(table, name, theirs[0].row) for name in by),
            np.flatnonzero(keys == key),
            theirs,
        )
        for key, theirs in list(members.items())[:_MOST_PANELS]
    ]


def _draw(
    figure: go.Figure,
    panel: int,
    clock: pl.Series,
    values: Floats,
    rows: Ints,
    outliers: list[Outlier],
) -> None:
    def times(some: Ints) -> list[Any]:
        return clock[some].to_list()

    def add_line(some: Ints, colour: str, name: str) -> None:
        line = {"color": colour, "width": 1}
        trace = go.Scatter(
            x=times(some), y=values[some], mode="lines", line=line, name=name, hoverinfo="x+y"
        )
        figure.add_trace(trace, panel, 1)

    add_line(_thinned(rows, values, _MOST_POINTS), CROWD, "series")
    step = np.full(len(values), -1)
    step[rows] = np.arange(len(rows))
    peaks, marked, shapes = [], [], []
    axes = "" if panel == 1 else str(panel)
    for outlier in outliers:
        steps = step[[outlier.row] if outlier.members is None else outlier.members]
        stretch = rows[np.sort(steps[steps >= 0])]
        if not len(stretch):
            continue
        peaks.append(stretch[np.nan_to_num(values[stretch], nan=-np.inf).argmax()])
        marked.append(outlier)
        if len(stretch) > 1:
            add_line(
                _thinned(stretch, values, _MOST_POINTS_MARKED // len(outliers)), STRANGE, "stretch"
            )
            start, end = times(stretch[[0, -1]])
            place = {
                "x0": start,
                "x1": end,
                "xref": f"x{axes}",
                "y0": 0,
                "y1": 1,
                "yref": f"y{axes} domain",
            }
            # The stranger the stretch, the stronger its shade.
            shade = {
                "fillcolor": STRANGE,
                "opacity": 0.04 + 0.2 / outlier.rank,
                "line": {"width": 0},
            }
            shapes.append({"type": "rect", "layer": "below", **place, **shade})
    at = np.array(peaks, np.int64)
    room = np.array([0.015 * len(rows), 0.1 * extent(values)])
    ranks = legible_ranks(marked, np.column_stack([step[at], values[at]]), room)
    figure.add_trace(markers(times(at), values[at], marked, ranks), panel, 1)
    figure.update_layout(shapes=[*figure.layout.shapes, *shapes])


def _thinned(rows: Ints, values: Floats, most: int) -> Ints:
    """About `most` of the rows: the lowest and highest of each run, so no spike is lost."""
    if len(rows) <= most:
        return rows
    run = -(-2 * len(rows) // most)
    runs = np.pad(rows, (0, -len(rows) % run), "edge").reshape(-1, run)
    lowest = np.nan_to_num(values[runs], nan=np.inf).argmin(axis=1)
    highest = np.nan_to_num(values[runs], nan=-np.inf).argmax(axis=1)
    return np.take_along_axis(runs, np.sort(np.column_stack([lowest, highest])), axis=1).ravel()
