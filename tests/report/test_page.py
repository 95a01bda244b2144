import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

import farout
from farout.report.survey import take_survey

NAME = "<b>x</b> %{y} $a$ &amp;"
CELL = "</script><img src=x id=planted>"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --virtual-time-budget=5000 --dump-dom"
)

# Uses the page as a reader would, and leaves what it saw in the page for the test.
READER = """
const errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => errors.push(event.blockedURI));
addEventListener("load", () => setTimeout(() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const listed = () => all("#findings > tbody:not([hidden])").map((body) => body.id);
  const seen = { errors, planted: all("#planted, img, td b, th b").length, listed: listed() };
  seen.charts = all(".js-plotly-plot").map((chart) => chart.id);
  seen.buttons = all("#map .modebar-btn").map((button) => button.dataset.title);
  seen.titles = all("#map .xtitle, #map .ytitle").map((title) => title.textContent);
  Plotly.Fx.hover("map", [{ curveNumber: 1, pointNumber: 0 }]);
  seen.tooltip = all("#map .hovertext tspan.line").map((line) => line.textContent).join(" ");
  seen.firstRow = document.getElementById("finding-1").textContent;
  all("#findings thead button")[1].click();
  seen.byScore = listed();
  const search = document.getElementById("search");
  search.value = "PLANTED";
  search.dispatchEvent(new Event("input"));
  seen.searched = listed();
  const detail = document.querySelector("#finding-3 .detail");
  seen.wasOpen = detail.offsetHeight > 0;
  document.getElementById("map").emit("plotly_click", { points: [{ customdata: 3 }] });
  seen.isOpen = detail.offsetHeight > 0;
  document.body.replaceChildren();
  document.body.dataset.seen = JSON.stringify(seen);
}, 500));
"""


@pytest.fixture(scope="module")
def findings():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "key": [f"<b>{i}</b>" for i in range(201)],
            NAME: [*rng.normal(size=200), 40.0],
            "tag": ["a", "b"] * 100 + [CELL],
            "private": ["hush-1", "hush-2", "hush-3"] * 67,
        }
    )
    return farout.find(frame, n=4, method="knn", id="key", ignore="private")


@pytest.fixture(scope="module")
def page(findings, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    findings.report(path)
    return path.read_text("utf-8")


@pytest.fixture(scope="module")
def seen(page, tmp_path_factory):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("Chromium is not on PATH")
    folder = tmp_path_factory.mktemp("browser")
    path = folder / "used.html"
    path.write_text(page.replace("</head>", f"<script>{READER}</script></head>", 1), "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *FLAGS.split(), *as_root, f"--user-data-dir={folder}/data", path.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300).stdout
    return json.loads(html.unescape(re.search(r'<body data-seen="([^"]*)"', dom)[1]))


def test_the_page_draws_without_errors_or_requests(seen):
    assert (seen["errors"], seen["charts"]) == ([], ["scores", "map"])
    assert [title.split()[0] for title in seen["buttons"]] == ["Download", "Reset"]


def test_markup_shows_as_text_in_tables_labels_and_tooltips(seen):
    assert seen["planted"] == 0
    assert NAME in seen["firstRow"]
    assert CELL in seen["firstRow"]
    assert any(NAME in title for title in seen["titles"])
    assert "<b>200</b>" in seen["tooltip"]
    assert NAME in seen["tooltip"]


def test_the_table_sorts_searches_and_opens(seen):
    assert seen["byScore"][-1] == seen["listed"][0] == "finding-1"
    assert seen["searched"] == ["finding-1"]
    assert (seen["wasOpen"], seen["isOpen"]) == (False, True)


def test_an_ignored_column_stays_out_of_the_page(page):
    assert "hush" not in page


def test_the_notebook_display_escapes_markup(findings):
    shown = findings._repr_html_()
    assert html.escape(NAME) in shown
    assert "<img" not in shown


def test_plots_show_the_findings_and_the_cut(findings):
    _, marks, cut = findings.plot("scores").data
    assert list(marks.x) == findings.scores.tolist()
    assert cut.x[0] == findings.model.cut
    assert list(findings.plot().data[-1].customdata) == [1, 2, 3, 4]
    with pytest.raises(farout.FaroutError, match="no series plot"):
        findings.plot("series")


def test_a_large_table_is_sampled_and_its_page_stays_small(tmp_path):
    values = np.random.default_rng(0).normal(size=(60_000, 3))
    findings = farout.find(values, n=500, method="knn")
    survey = take_survey(findings.model, findings.data, findings.found)
    assert survey.is_sample
    assert survey.cut == pytest.approx(findings.model.cut, rel=0.25)
    findings.report(tmp_path / "large.html")
    assert (tmp_path / "large.html").stat().st_size < 7e6


@pytest.mark.parametrize(
    "data",
    [
        np.array([1.0, 2.0, 3.0, 50.0]),
        np.array([[1.0, 1e300], [2.0, -1e300], [np.nan, 0.0], [3.0, np.nan]]),
        pl.DataFrame({"kind": ["a", "a", "b", "b"], "yes": [True, True, False, False]}),
    ],
    ids=["one column", "huge and blank", "equal scores"],
)
def test_odd_tables_get_a_page(data, tmp_path):
    farout.find(data, method="knn", k=1).report(tmp_path / "odd.html")
    assert (tmp_path / "odd.html").read_text("utf-8").count('<tbody id="finding-') == 4


def test_depth_is_drawn_with_its_contours():
    points = np.array([[0, 0], [4, 0], [4, 4], [0, 4], [1, 1], [3, 1], [2, 3], [2, 2]], float)
    outermost = next(t for t in farout.find(points, method="depth").plot().data if t.name)
    assert set(zip(outermost.x, outermost.y, strict=True)) == {(0, 0), (4, 0), (4, 4), (0, 4)}
