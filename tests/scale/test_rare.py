"""A fit on a sample allows for what the sample lacks."""

import numpy as np
import polars as pl
import pytest

import farout

ROWS, FEE, KIND, SPARSE = 8000, 7001, 7002, 7003


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    x = np.random.default_rng(0).normal(size=ROWS)
    frame = pl.DataFrame(
        {"x": x, "fee": 0.0, "kind": "ok", "z": pl.Series([None] * ROWS, dtype=float)}
    )
    frame[FEE, "fee"], frame[KIND, "kind"], frame[SPARSE, "z"] = 0.01, "odd", 900.0
    for row in range(1, 9):
        frame[row * 700, "z"] = 1.0 + row % 2
    frame.write_parquet(path := tmp_path_factory.mktemp("rare") / "rows.parquet")
    return path


@pytest.mark.parametrize("method", ["zscore", "histogram"])
def test_sums_and_counts_are_those_of_all_rows(method, path):
    streamed = farout.score(path, method, memory="400kB")
    np.testing.assert_allclose(streamed, farout.score(path, method), atol=1e-9)


def test_ecod_ranks_the_tails_among_all_rows(path):
    whole, streamed = farout.score(path, "ecod"), farout.score(path, "ecod", memory="400kB")
    top = np.argsort(-whole)[:30]
    assert {FEE, KIND, SPARSE} <= set(top.tolist())
    np.testing.assert_allclose(streamed[top], whole[top], atol=0.3)


def test_the_sample_gains_the_rare_rows(path):
    findings = farout.find(path, method="zscore", robust=True, n=2, memory="400kB")
    assert {FEE, KIND, SPARSE} <= set(findings.excerpt.near[1].tolist())
    whole = farout.find(path, method="zscore", robust=True, n=2)
    assert set(findings.rows.tolist()) == set(whole.rows.tolist()) == {FEE, SPARSE}
    np.testing.assert_allclose(np.sort(findings.scores), np.sort(whole.scores), rtol=0.8)
