"""What all charts share: colours, layout, and the user's text made safe for Plotly."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from farout.report.markup import shortened
from farout.report.outlier import Outlier
from farout.runtime.arrays import Floats

CROWD, STRANGE, INK, GRID = "#8fa6bf", "#d9480f", "#1f2933", "#e8ecf1"

_MOST_NUMBERED = 10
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


def markers(x: Any, y: Any, outliers: Sequence[Outlier], ranks: Sequence[str] = ()) -> go.Scatter:
    """One point for each of `outliers`, in which one may come several times."""
    tips = {outlier: tooltip(outlier) for outlier in set(outliers)}
    return go.Scatter(
        x=x,
        y=y,
        mode="markers+text",
        marker={"color": STRANGE, "size": 8, "line": {"color": "white", "width": 0.5}},
        text=list(ranks),
        textposition="top center",
        textfont={"color": INK, "size": 11},
        hovertext=[tips[outlier] for outlier in outliers],
        hoverinfo="text",
        customdata=[outlier.rank for outlier in outliers],
        cliponaxis=False,
    )


def legible_ranks(outliers: Sequence[Outlier], spots: Floats, room: Floats) -> list[str]:
    """The first findings' ranks, once each, but none within `room` across and up of another."""
    written: dict[int, Floats] = {}
    ranks = []
    for outlier, spot in zip(outliers, spots, strict=True):
        fits = outlier.rank <= _MOST_NUMBERED and outlier.rank not in written
        if fits := fits and not any((abs(spot - at) <= room).all() for at in written.values()):
            written[outlier.rank] = spot
        ranks.append(str(outlier.rank) if fits else "")
    return ranks


def extent(values: Floats) -> Floats:
    """The range of each column, blanks aside."""
    return np.nan_to_num(np.fmax.reduce(values) - np.fmin.reduce(values))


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
