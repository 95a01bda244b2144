"""The chart of all scores, and the map."""

from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go

from farout.methods.base import highest
from farout.report.drawing import CROWD, INK, extent, finish, label, legible_ranks, markers
from farout.report.outlier import Outlier
from farout.report.projection import as_they_are, project
from farout.report.survey import Survey, sample_rows
from farout.runtime.arrays import Ints

if TYPE_CHECKING:
    from farout.report.findings import Findings

_BINS = 60
_FLOOR = 0.5  # Where a count of zero stands on the logarithmic axis.
_SPAN_FOR_LOG_AXIS = 20
_MOST_POINTS = 3000
_MOST_MARKED = 1500


def score_chart(findings: "Findings", survey: Survey) -> go.Figure:
    """How many rows have each score, with the cut and the findings."""
    scores = survey.scores
    low = min(scores.min(), findings.scores.min(initial=np.inf))
    high = max(scores.max(), findings.scores.max(initial=-np.inf))
    positive = scores[scores > 0]
    in_logs = low >= 0 and len(positive) > 0 and high > _SPAN_FOR_LOG_AXIS * np.median(positive)
    if in_logs:
        low = np.quantile(positive, 0.005)
        edges = np.geomspace(low, high, _BINS + 1)
    else:
        edges = np.linspace(low, high if high > low else low + max(abs(low), 1), _BINS + 1)
    counts = (
        np.histogram(np.clip(scores, edges[0], edges[-1]), edges)[0] * survey.rows / len(scores)
    )
    figure = go.Figure(
        go.Scatter(
            x=np.repeat(edges, 2),
            y=np.maximum([0, *np.repeat(counts, 2), 0], _FLOOR),
            mode="lines",
            fill="toself",
            fillcolor=CROWD,
            line={"width": 0},
            hoverinfo="skip",
        )
    )
    figure.add_trace(
        markers(np.maximum(findings.scores, low), [_FLOOR] * len(findings), list(findings))
    )
    top = max(counts.max() * 2, 10)
    # A cut far beyond every score would squeeze the scores into a corner.
    if edges[0] <= survey.cut <= edges[-1] + 2 * (edges[-1] - edges[0]):
        figure.add_scatter(
            x=[survey.cut] * 2,
            y=[_FLOOR, top * 0.7],
            mode="lines+text",
            text=["", f"cut {survey.cut:.3g} "],
            textposition="middle left",
            line={"color": INK, "dash": "dash", "width": 1},
            hoverinfo="skip",
            cliponaxis=False,
        )
    figure.update_xaxes(
        title="score", type="log" if in_logs else "linear", minorloglabels="complete"
    )
    figure.update_yaxes(title="rows", type="log", dtick=1, range=np.log10([_FLOOR * 0.8, top]))
    return finish(figure)


def map_chart(findings: "Findings") -> go.Figure:
    """The findings among a sample of all rows, with the depth contours if the method has any."""
    data = findings.data
    crowd = sample_rows(len(data), _MOST_POINTS)
    numbered = findings.excerpt.rows[crowd] if findings.excerpt else crowd
    marked, owners = _marked_rows(findings)
    importance = sum(
        (np.abs(finding.explanation.contributions) for finding in findings.found),
        np.zeros(len(data.features)),
    )
    method, contours = findings.model.method, []
    if hasattr(method, "contours") and data.number_count >= 2:
        pair = sorted(highest(importance[: data.number_count], 2).tolist())
        view = as_they_are(data, np.concatenate([crowd, marked]), pair)
        contours = method.contours(*pair)
    else:
        view = project(data, crowd, marked, importance)
    x, y = view.points.T
    figure = go.Figure(
        go.Scatter(
            x=x[: len(crowd)],
            y=y[: len(crowd)],
            mode="markers",
            marker={"color": CROWD, "size": 5, "opacity": 0.55},
            hovertext=[f"row {row + 1}" for row in numbered],
            hoverinfo="text",
        )
    )
    for contour in contours:
        ring = np.vstack([contour.corners, contour.corners[:1]])
        figure.add_scatter(
            x=ring[:, 0] / data.features[pair[0]].unit,
            y=ring[:, 1] / data.features[pair[1]].unit,
            name=f"depth {contour.depth}",
            mode="lines",
            line={"color": INK, "width": 1},
            opacity=0.5,
            hoverinfo="name",
        )
    ranks = legible_ranks(owners, view.points[len(crowd) :], extent(view.points) * [0.04, 0.06])
    figure.add_trace(markers(x[len(crowd) :], y[len(crowd) :], owners, ranks))
    figure.update_xaxes(title=label(view.titles[0]), showticklabels=view.in_own_units)
    figure.update_yaxes(title=label(view.titles[1]), showticklabels=view.in_own_units)
    return finish(figure)


def _marked_rows(findings: "Findings") -> tuple[Ints, list[Outlier]]:
    """Some rows of each finding, and the finding that each belongs to."""
    each = max(_MOST_MARKED // max(len(findings), 1), 1)
    chosen = [rows[sample_rows(len(rows), each)] for rows in findings.members]
    owners = [outlier for outlier, rows in zip(findings, chosen, strict=True) for _ in rows]
    return findings.positions(np.concatenate([np.empty(0, np.int64), *chosen])), owners
