"""What all charts share: colours, layout, and the user's text made safe for Plotly."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from farout.report.markup import shortened
from farout.report.outlier import Outlier

CROWD, STRANGE, INK, GRID = "#8fa6bf", "#d9480f", "#1f2933", "#e8ecf1"
MOST_FINDINGS_DRAWN = 200

_LONGEST_LABEL = 60
_LONGEST_SENTENCE = 200
_TOOLTIP_WIDTH = 56


def label(text: str) -> str:
    """Text that Plotly shows as it is. It would read tags, %{...} and, in a notebook, $TeX$."""
    return _inert(shortened(text, _LONGEST_LABEL))


def tooltip(outlier: Outlier) -> str:
    name = outlier.place() if outlier.id is None else f"{outlier.id}, {outlier.place()}"
    lines = textwrap.wrap(shortened(outlier.headline, _LONGEST_SENTENCE), _TOOLTIP_WIDTH)
    head = f"<b>{outlier.rank}. {label(name)}</b>, score {outlier.score:.4g}"
    return "<br>".join([head, *map(_inert, lines)])


def markers(
    x: Any, y: Any, outliers: Sequence[Outlier], numbered: int = 0, **marker: Any
) -> go.Scatter:
    """One point for each of `outliers`. Those ranked up to `numbered` carry their rank."""
    first = {outlier.rank: i for i, outlier in reversed(list(enumerate(outliers)))}
    tips = {rank: tooltip(outliers[i]) for rank, i in first.items()}
    return go.Scatter(
        x=x,
        y=y,
        mode="markers+text",
        marker={"color": STRANGE, "size": 8, "line": {"color": "white", "width": 1}} | marker,
        text=[
            str(outlier.rank) if outlier.rank <= numbered and first[outlier.rank] == i else ""
            for i, outlier in enumerate(outliers)
        ],
        textposition="top center",
        textfont={"color": STRANGE, "size": 11},
        hovertext=[tips[outlier.rank] for outlier in outliers],
        hoverinfo="text",
        customdata=[outlier.rank for outlier in outliers],
        cliponaxis=False,
    )


def finish(figure: go.Figure, height: int = 340) -> go.Figure:
    figure.update_layout(
        template="none",
        height=height,
        margin={"l": 56, "r": 20, "t": 24, "b": 48},
        font={"family": "system-ui, sans-serif", "size": 12, "color": INK},
        showlegend=False,
        hovermode="closest",
        hoverlabel={
            "bgcolor": "white",
            "bordercolor": STRANGE,
            "font": {"color": INK},
            "align": "left",
        },
    )
    axis = {"gridcolor": GRID, "zeroline": False, "automargin": True}
    return figure.update_xaxes(axis).update_yaxes(axis)


def _inert(text: str) -> str:
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%", "&#37;")
