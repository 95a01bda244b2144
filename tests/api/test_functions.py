import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import farout
from farout.api.scored import score_table
from farout.methods.proximity.knn import KNN
from tests.methods.tables import FAR_ROW, gaussian, mixed, planted


def knn(data, **settings):
    return farout.score(data, "knn", **settings)


def test_import_loads_no_library():
    code = (
        "import sys, farout; assert {'find', 'LOF', 'load'} <= set(dir(farout)); "
        "assert not {'numpy', 'polars', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_kind_of_data_gives_the_same_scores(tmp_path):
    frame = planted()
    frame.write_csv(tmp_path / "table.csv")
    array = frame.to_numpy()
    for data in (
        frame.to_pandas(),
        frame.to_arrow(),
        tmp_path / "table.csv",
        array,
        array.tolist(),
    ):
        assert_allclose(knn(data), knn(frame))


def test_frames_come_back_in_the_callers_library():
    data = planted().to_pandas().rename(index=lambda row: f"r{row}")
    assert farout.find(data, 1, "knn").to_frame().index.tolist() == [f"r{FAR_ROW}"]


@pytest.mark.parametrize("n", [0, -1, 2.5, "3", True, None])
def test_bad_n(n):
    with pytest.raises(farout.FaroutError, match="n must be a whole number"):
        farout.find(planted(), n)


def test_n_beyond_the_rows_gives_them_all():
    assert len(farout.find(gaussian(20), 10**30, "knn")) == 20


def test_find_does_not_score_every_row_for_the_cut(monkeypatch):
    monkeypatch.setattr(KNN, "score", None)
    findings = farout.find(planted(), 3, "knn")
    assert findings.to_dict()["outliers"][0]["row"] == FAR_ROW + 1


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_columns_by_position(convert):
    values = planted().to_numpy()
    data, without = convert(values), knn(values[:, [0, 2]])
    assert_allclose(knn(data, ignore=1), without)
    assert_allclose(knn(data, ignore=np.array([-2])), without)
    assert_allclose(knn(data, weights={1: 0}), without)
    with pytest.raises(farout.FaroutError, match="no column"):
        knn(data, ignore=[3])


def test_a_weight_multiplies_the_squared_difference():
    values = planted().to_numpy()
    expected = knn(values * [2, 1, 1], scale="none")
    assert_allclose(knn(values, weights={0: 4}, scale="none"), expected)


def test_a_reference_row_is_never_left_out():
    frame = planted()
    assert not knn(frame, k=1, reference=frame.clone()).any()


def test_the_data_as_its_own_reference_is_no_reference(tmp_path):
    frame, path = planted(), tmp_path / "table.csv"
    frame.write_csv(path)
    (tmp_path / "link.csv").symlink_to(path)
    assert_array_equal(knn(frame, reference=frame), knn(frame))
    assert_array_equal(knn(path, reference=tmp_path / "link.csv"), knn(path))


def test_a_column_that_only_the_data_has_can_be_ignored():
    data, reference = planted().with_columns(checked=pl.lit("no")), gaussian(seed=1)
    expected = knn(planted(), reference=reference)
    assert_array_equal(knn(data, reference=reference, ignore="checked"), expected)
    with pytest.raises(farout.FaroutError, match="chequed"):
        knn(data, reference=reference, ignore="chequed")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "kmn"}, "Did you mean 'knn'"),
        ({"method": "knn", "metrics": "cosine"}, "Did you mean 'metric'"),
        ({"method": "knn", "k": 0}, "k must be a whole number"),
        ({"contamination": 0.9}, "contamination must be"),
        ({"weights": [1, 2, 3]}, "weights must be a dict"),
        ({"weights": {"a": -1}}, "weight of 'a'"),
        ({"ignore": "z"}, "no column 'z'"),
        ({"ignore": ["a", "b", "c"]}, "no column left"),
        ({"scale": "log"}, "no scale"),
        ({"seed": -1}, "seed must be"),
        ({"threads": 0}, "threads must be"),
        ({"model": 5}, "model must be"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(farout.FaroutError, match=message):
        farout.score(planted(), **settings)


def test_read(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("day,amount,zip\n03/04/2025,1.5,10115\n05/06/2025,,20095\n")
    frame = farout.read(path, day_first=True, kinds={"zip": "category"})
    assert frame["day"].dt.month().to_list() == [4, 6]
    assert frame["amount"].to_list() == [1.5, None]
    assert frame["zip"].to_list() == ["10115", "20095"]


def test_scored_table_keeps_every_cell(tmp_path):
    path = tmp_path / "table.csv"
    rows = [f"00{row},{row % 7}.50,x,y" for row in range(30)]
    path.write_text("\n".join(["code,Score,OUTLIER,farout_score", *rows, "0099,900.0,x,y"]))
    scored = score_table(path, method="knn")
    assert scored.frame[:, :4].equals(pl.read_csv(path, infer_schema=False))
    assert scored.frame.columns[4:] == [scored.score_column, scored.outlier_column]
    assert len({name.casefold() for name in scored.frame.columns}) == 6
    assert_array_equal(scored.frame[scored.score_column], knn(path))
    assert scored.frame[scored.outlier_column].arg_true().to_list() == [30]
    assert any(scored.outlier_column in note for note in scored.notes)


def test_scored_table_takes_a_cut():
    frame = mixed()
    assert score_table(frame, method="knn", contamination=0.1).outlier_count == 12
    assert score_table(frame, method="knn", threshold=1).outlier_count == (knn(frame) > 1).sum()


def test_context_runs_the_method_within_each_context():
    frame = mixed(300)
    expected = farout.score(frame, "group", context="kind", detector="knn", k=3)
    assert_array_equal(knn(frame, context="kind", k=3), expected)
    assert farout.find(frame, 1, context=["kind"]).method == "group"


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999"])
def test_an_infinity_in_a_text_file_is_refused_by_line(tmp_path, cell):
    rows = [f"{row % 7},{cell if row == 20 else row * 1.5}" for row in range(40)]
    (tmp_path / "a.csv").write_text("\n".join(["a,b", *rows]))
    with pytest.raises(farout.FaroutError, match=r"line 22\): 'b' is infinite"):
        farout.find(tmp_path / "a.csv")


def test_values_too_small_to_square_are_refused_unscaled():
    values = np.random.default_rng(0).normal(size=(30, 2))
    with pytest.raises(farout.FaroutError, match="too small to use unscaled"):
        farout.score(values * 1e-300, "knn", scale="none")
    assert farout.score(values * [1, 1e-300], "knn", scale="none").min() > 0
