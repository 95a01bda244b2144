"""Streaming gives what memory gives."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import farout

SMALL = "400kB"
ROWS = 6000


def with_blanks(rng):
    values = rng.normal(size=(ROWS, 3))
    values[rng.random(values.shape) < 0.2] = np.nan
    return values


def one_row_mostly(rng):
    values = rng.normal(size=(ROWS, 3))
    values[rng.random(ROWS) < 0.95] = 0.25
    return values


SHAPES = {
    "sorted": lambda rng: np.sort(rng.normal(size=(ROWS, 3)), axis=0).astype(np.float32),
    "uniform": lambda rng: rng.random((ROWS, 3)),
    "duplicates": lambda rng: rng.normal(size=(ROWS // 20, 3))[rng.integers(0, ROWS // 20, ROWS)],
    "one row mostly": one_row_mostly,
    "blanks": with_blanks,
    "huge": lambda rng: rng.normal(size=(ROWS, 3)) * (1 + np.eye(ROWS, 3, -5000) * [1e200, 0, 0]),
}


def saved(values, folder):
    path = folder / "rows.parquet"
    pl.DataFrame(values, orient="row").write_parquet(path, row_group_size=1000)
    return path


@pytest.mark.parametrize("threads", [1, 2])
def test_a_mixed_csv_is_typed_and_searched_as_in_memory(orders_csv, same_findings, threads):
    whole = farout.find(orders_csv, method="knn")
    streamed = farout.find(orders_csv, method="knn", memory=SMALL, threads=threads)
    same_findings(streamed, whole)
    assert streamed.model.encoding.columns == whole.model.encoding.columns
    assert streamed.model.encoding.features == whole.model.encoding.features
    assert (
        streamed.to_frame()
        .drop("score", "reasons")
        .equals(whole.to_frame().drop("score", "reasons"))
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_top_n_of_hard_shapes(shape, tmp_path, same_findings):
    path = saved(SHAPES[shape](np.random.default_rng(0)), tmp_path)
    streamed = farout.find(path, method="knn", memory=SMALL)
    same_findings(streamed, farout.find(path, method="knn"))


@pytest.mark.parametrize("method", ["knn", "lof", "db"])
@pytest.mark.parametrize("shape", ["duplicates", "one row mostly", "blanks"])
def test_every_score(method, shape, tmp_path, monkeypatch):
    monkeypatch.setattr("farout.scale.every._SITES_IN_A_TASK", 500)
    path = saved(SHAPES[shape](np.random.default_rng(0)), tmp_path)
    settings = {"radius": 0.7} if method == "db" else {"k": 7}
    streamed = farout.score(path, method, memory=SMALL, **settings)
    np.testing.assert_allclose(streamed, farout.score(path, method, **settings), rtol=1e-9)


@pytest.mark.parametrize("metric", ["manhattan", "cosine"])
def test_other_metrics(metric, tmp_path, same_findings):
    path = saved(np.random.default_rng(0).normal(5, 1, (ROWS, 3)), tmp_path)
    settings = {"method": "knn", "metric": metric, "aggregate": "kth", "weights": {"column_0": 3}}
    same_findings(farout.find(path, memory=SMALL, **settings), farout.find(path, **settings))


def test_lof_findings(orders_csv, same_findings):
    settings = {"method": "lof", "k": 6, "n": 10}
    same_findings(
        farout.find(orders_csv, memory=SMALL, **settings), farout.find(orders_csv, **settings)
    )


@pytest.mark.parametrize("algorithm", ["auto", "block", "cell"])
def test_db_findings(algorithm, tmp_path):
    path = saved(np.random.default_rng(0).normal(size=(ROWS, 2)), tmp_path)
    settings = {"method": "db", "radius": 0.5, "fraction": 0.998, "n": 15}
    whole = farout.find(path, **settings)
    streamed = farout.find(path, memory="300kB", algorithm=algorithm, **settings)
    assert streamed.rows.tolist() == whole.rows.tolist()
    assert streamed.scores.tolist() == whole.scores.tolist()
    assert [each.summary for each in streamed] == [each.summary for each in whole]
    assert streamed.model.cut == whole.model.cut
    assert "reasons come from a random 2,000" in " ".join(streamed.notes)
    assert ("block reads" in " ".join(streamed.notes)) == (algorithm != "auto")


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(2, 40), st.integers(1, 9), st.sampled_from([1, 30, 400]))
def test_ties_go_by_row(tmp_path_factory, seed, levels, k, n):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "x": rng.integers(-levels, levels, 2000),
            "y": rng.integers(-3, 3, 2000),
            "c": rng.choice(list("abc"), 2000),
        }
    )
    frame.write_parquet(path := tmp_path_factory.mktemp("ties") / "grid.parquet")
    settings = {"n": n, "method": "knn", "k": k, "scale": "none"}
    whole, streamed = farout.find(path, **settings), farout.find(path, memory="100kB", **settings)
    assert streamed.excerpt is not None
    assert streamed.rows.tolist() == whole.rows.tolist()
    assert streamed.scores.tolist() == whole.scores.tolist()
    assert np.array_equal(streamed.neighbors, whole.neighbors)
