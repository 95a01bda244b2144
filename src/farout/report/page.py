"""The report: one HTML file that needs no network."""

import inspect
import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from farout.methods.parameters import parameters_of
from farout.report.charts import map_chart, score_chart
from farout.report.comparison import Comparer
from farout.report.export import column_records
from farout.report.markup import render
from farout.report.profiles import HEIGHT, WIDTH
from farout.report.series import series_chart
from farout.report.survey import Survey, take_survey
from farout.report.values import score_format
from farout.runtime.errors import FaroutError, unknown_name

if TYPE_CHECKING:
    from farout.report.findings import Findings

_MOST_FINDINGS = 200
_MOST_COLUMNS_LISTED = 500
# Each is given a function for the survey, which scores every row and which the map does not need.
_CHARTS: dict[str, Callable[["Findings", Callable[[], Survey | None]], Figure | None]] = {
    "series": series_chart,
    "map": lambda findings, _: map_chart(findings) if findings.data.features else None,
    "scores": lambda findings, survey: score_chart(findings, s) if (s := survey()) else None,
}


def chart(findings: "Findings", kind: str | None) -> Figure:
    """One of the report's charts; by default the first that suits the method."""
    if kind is not None and kind not in _CHARTS:
        raise unknown_name("plot", kind, _CHARTS)
    survey = cache(lambda: _survey(findings))
    for name in _CHARTS if kind is None else [kind]:
        if (figure := _CHARTS[name](findings[:_MOST_FINDINGS], survey)) is not None:
            return figure
    raise FaroutError(f"There is no {kind or 'such'} plot of these findings by {findings.method}.")


def report_page(findings: "Findings") -> str:
    shown = findings[:_MOST_FINDINGS]
    survey = _survey(findings)
    figures = {name: draw(shown, lambda: survey) for name, draw in _CHARTS.items()}
    comparer = Comparer(findings)
    columns = column_records(findings)
    source = findings.table.source
    name = Path(source).name or source  # The folders on the way are nobody else's business.
    return render(
        "report.html",
        name=name,
        notes=[note.replace(source, name) for note in findings.notes],
        findings=findings,
        shown=[(outlier, comparer.compare(outlier)) for outlier in shown],
        profiles=comparer.profiles,
        strip_size=(WIDTH, HEIGHT),
        survey=survey,
        number=score_format(shown.scores).format,
        about=(inspect.getdoc(findings.model.method) or "").split("\n\n"),
        settings=_settings(findings),
        columns=columns[:_MOST_COLUMNS_LISTED],
        column_count=len(columns),
        used_count=sum(column["used"] for column in columns),
        figures={key: json.loads(each.to_json()) for key, each in figures.items() if each},
        plotly=get_plotlyjs(),
    )


def _survey(findings: "Findings") -> Survey | None:
    if (excerpt := findings.excerpt) is None:
        return take_survey(findings.model, findings.data, findings.found)
    if excerpt.scores is None:
        return None
    return Survey(excerpt.scores, findings.model.cut, excerpt.total, True)


def _settings(findings: "Findings") -> dict[str, Any]:
    """What is needed to repeat the run."""
    model = findings.model
    values = {name: getattr(model.method, name) for name in parameters_of(type(model.method))}
    values |= {"scale": model.scale, **{f"weight of {k}": w for k, w in model.weights.items()}}
    values = {name: ", ".join(v) if isinstance(v, tuple) else v for name, v in values.items()}
    return {name: v for name, v in values.items() if isinstance(v, str | int | float) and v != ""}
