import csv
import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import farout
from farout.report.findings import Findings, explain_chosen

ORDERS = """Orders in March

order_id,score,city,placed
A-1,10,Austin,2026-03-02
A-2,11,Austin,2026-03-03
A-3,,Austin,2026-03-04
A-4,12,Austin,2026-03-05
A-5,900,=cmd(),2026-03-06
A-6,11,Austin,2026-03-07
"""


@pytest.fixture
def findings(tmp_path):
    (tmp_path / "orders.csv").write_text(ORDERS)
    return farout.find(tmp_path / "orders.csv", n=6, method="knn", k=2, id="order_id")


def test_it_is_a_sequence_of_outliers(findings):
    first = findings[0]
    assert (len(findings), first.rank, first.row, first.line, first.id) == (6, 1, 4, 8, "A-5")
    assert [each.row for each in findings] == findings.rows.tolist()
    assert findings[:2].ids == findings.ids[:2]
    assert first.reasons[0].text.startswith("score is 900; its neighbours have ")
    assert set(first.contributions) == {"score", "city", "placed"}
    assert all(r.contribution == first.contributions[r.column] for r in first.reasons)
    assert "1. row 4 (A-5), score" in repr(findings)


def test_json_is_strict_and_counts_rows_from_one(findings):
    result = json.loads(findings.to_json(), parse_constant=pytest.fail)
    assert (result["method"], result["rows_read"]) == ("knn", 6)
    assert [(each["name"], each["kind"], each["used"]) for each in result["columns"]] == [
        ("order_id", "id", False),
        ("score", "number", True),
        ("city", "category", True),
        ("placed", "datetime", True),
    ]
    first = result["outliers"][0]
    assert (first["rank"], first["row"], first["line"], first["id"]) == (1, 5, 8, "A-5")
    assert first["neighbors"] == (findings.neighbors[0] + 1).tolist()
    assert first["values"] == {
        "order_id": "A-5",
        "score": 900,
        "city": "=cmd()",
        "placed": "2026-03-06",
    }
    assert "rows" not in first
    assert next(o for o in result["outliers"] if o["row"] == 3)["values"]["score"] is None


def test_csv_keeps_the_users_score_column_and_runs_no_formula(findings):
    first = next(csv.DictReader(io.StringIO(findings.to_csv())))
    assert (first["row"], first["line"], first["city"]) == ("5", "8", "'=cmd()")
    assert (float(first["score"]), float(first["farout_score"])) == (900, findings.scores[0])


def test_a_set_of_rows_appears_in_every_form(findings):
    sets = [np.arange(1, 4), np.array([0, 2, 3, 5])]
    found = [replace(findings.found[0], row=int(rows[0]), members=rows) for rows in sets]
    groups = Findings(findings.model, findings.data, findings.fitted, found)
    assert [each.place() for each in groups] == ["rows 2 to 4", "rows 1, 3, 4 and 1 more"]
    assert groups.to_dict()["outliers"][0]["rows"] == [2, 3, 4]
    assert groups.to_frame()["rows"].to_list() == [[1, 2, 3], [0, 2, 3, 5]]
    assert next(csv.DictReader(io.StringIO(groups.to_csv())))["rows"] == "2 3 4"


def test_no_findings_is_not_an_error(findings):
    nothing = findings[:0]
    assert (nothing.to_dict()["outliers"], len(nothing.to_frame())) == ([], 0)
    assert len(nothing.to_csv().splitlines()) == 1


def test_frames_come_back_in_the_callers_library():
    columns = {"x": [1.5, 2.5, 90.5, 3.5], "kind": ["a", "a", "b", "a"]}

    def top(data):
        return farout.find(data, n=1, method="knn", k=1).to_frame()

    labelled = top(pd.DataFrame(columns, index=list("pqrs")))
    assert (labelled.loc["r", "x"], labelled.loc["r", "row"]) == (90.5, 2)
    assert isinstance(top(pa.table(columns)), pa.Table)
    assert top(pl.DataFrame(columns))["kind"].to_list() == ["b"]
    assert isinstance(top(np.array(columns["x"])), pl.DataFrame)


def test_any_rows_can_be_explained(findings):
    rows, model = np.array([0, 4]), findings.model
    chosen = explain_chosen(model, findings.data, findings.fitted, rows, model.fitted_scores[rows])
    assert chosen.ids == ["A-1", "A-5"]
    assert chosen[1].why == findings[0].why
