from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl

import farout
from farout.methods.parameters import parameter
from farout.methods.proximity.knn import KNN
from farout.report.findings import Findings

START = datetime(2026, 1, 1)


@dataclass(kw_only=True, eq=False)
class Windows(KNN):
    """Has the parameters that the chart reads, so that a test can choose the stretches."""

    window: int = parameter(10, "")
    time: str | None = parameter(None, "")
    by: tuple[str, ...] = parameter((), "")


def with_stretches(frame, stretches, **settings):
    plain = farout.find(frame, n=1, method="knn")
    found = [replace(plain.found[0], row=int(rows[0]), members=rows) for rows in stretches]
    model = replace(plain.model, method=Windows(**settings))
    return Findings(model, plain.data, plain.fitted, found)


def test_a_long_series_is_thinned_but_keeps_its_spike_and_stretch():
    level = np.sin(np.arange(30_000) / 9)
    level[12_345] = 7
    figure = with_stretches(pl.DataFrame({"level": level}), [np.arange(12_340, 12_350)]).plot()
    series, stretch, marks = figure.data
    assert (len(series.x) <= 4000, max(series.y)) == (True, 7)
    assert list(stretch.x) == list(range(12_341, 12_351))
    assert (figure.layout.shapes[0].x0, figure.layout.shapes[0].x1) == (12_341, 12_350)
    assert (marks.x, marks.text) == ((12_346,), ("1",))


def test_each_group_gets_a_panel_in_order_of_time():
    times = [START + timedelta(hours=hour) for hour in range(40, 0, -1) for _ in "ab"]
    level = np.sin(np.arange(80.0))
    level[11] = 30
    frame = pl.DataFrame({"at": times, "pump": ["<b>a", "b"] * 40, "level": level})
    stretches = [np.arange(9, 15, 2), np.arange(40, 46, 2)]
    figure = with_stretches(frame, stretches, time="at", by=("pump",)).plot("series")
    titles = [axis.title.text for axis in figure.select_yaxes()]
    assert titles == ["level<br>b", "level<br>&lt;b&gt;a"]
    assert list(figure.data[0].x) == sorted(set(times))
    assert list(figure.data[0].y) == list(level[::-2])
    assert (figure.layout.shapes[0].x0, figure.layout.shapes[0].x1) == (times[13], times[9])
