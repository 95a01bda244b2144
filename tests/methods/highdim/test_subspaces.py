from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2_contingency
from sklearn.metrics import roc_auc_score

import farout
from benchmarks.planted_subspaces import empty_corner, hidden_parity, hidden_plane
from farout.methods.highdim import grid
from farout.methods.highdim.dependence import all_subsets, search_levels
from farout.methods.highdim.ranges import Ranges
from farout.table.matrix import Matrix


def cells_by_rank(values, bins):
    return values.argsort(axis=0).argsort(axis=0) * bins // len(values)


@given(st.integers(0, 999), st.integers(30, 200), st.integers(2, 6), st.integers(2, 4))
def test_grid_equals_its_formula(seed, rows, bins, dimensions):
    values = np.random.default_rng(seed).normal(size=(rows, 5)).cumsum(axis=1)
    cells, share, least = cells_by_rank(values, bins), bins**-dimensions, np.zeros(rows)
    for subset in combinations(range(5), dimensions):
        counts = (cells[:, None, subset] == cells[:, subset]).all(axis=2).sum(axis=1)
        least = np.minimum(least, (counts - rows * share) / np.sqrt(rows * share * (1 - share)))
    scores = farout.score(values, "grid", bins=bins, dimensions=dimensions)
    assert_allclose(scores, -least, atol=1e-9)


def test_grid_equals_elki(data_folder):
    lines = (data_folder / "elki" / "outlier-3d-3clusters.ascii").read_text().splitlines()
    rows = np.array([line.split() for line in lines if line.strip() and line[0] != "#"])
    scores = farout.score(rows[:, :3].astype(float), "grid", bins=8, dimensions=2)
    assert_allclose(scores[944], 2.862640213982)
    assert_allclose(roc_auc_score(rows[:, 3] == "Noise", scores), 0.9007777777777)


def test_ranges_keep_equal_values_together():
    data = Matrix.from_arrays(np.array([[0.0]] * 90 + [[1], [2], [3], [4], [np.nan]]))
    ranges = Ranges.of(data, 0, 4, 8)
    assert ranges.counts.tolist() == [90, 4, 1]
    new = Matrix.from_arrays(np.array([[0.5], [7], [9], [np.nan]]))
    assert ranges.cells(new, 0).tolist() == [0, 1, -1, 2]


def test_grid_sees_a_rare_pair_of_common_categories():
    cities = ["Paris"] * 300 + ["Rome"] * 301
    frame = pl.DataFrame({"city": cities, "country": ["FR"] * 301 + ["IT"] * 300})
    (found,) = farout.find(frame, 1, "grid")
    assert found.row == 300
    assert found.summary == "its cube in city, country holds 1 row; chance gives 150.8"


@pytest.mark.parametrize("visits", [2e9, 1e6])
def test_grid_finds_the_corner_with_or_without_a_full_search(visits, monkeypatch):
    monkeypatch.setattr(grid, "_MOST_VISITS", visits)
    frame, rows, columns = empty_corner(0, columns=30, planted=10)
    findings = farout.find(frame, 10, "grid")
    assert np.isin(findings.rows, rows).sum() >= 9
    assert {reason.column for reason in findings.reasons[0]} == columns
    assert ("all sets" in findings.notes[-1]) == (visits == 2e9)


def test_grid_refuses_too_many_cubes():
    with pytest.raises(farout.FaroutError, match="fewer bins"):
        farout.score(np.random.default_rng(0).random((900, 5)), "grid", bins=99, dimensions=5)


@given(st.integers(1, 8), st.integers(1, 4))
def test_all_subsets(count, size):
    features, size = np.arange(count) * 3, min(size, count)
    assert_array_equal(all_subsets(features, size), list(combinations(features, size)))


def test_dependence_is_the_weakest_g_test():
    values = np.random.default_rng(0).normal(size=(2000, 3)).cumsum(axis=1) % 4
    cells, expected = cells_by_rank(values, 4), []
    table = np.histogramdd(cells, 4)[0]
    for axis in range(3):
        test = chi2_contingency(
            np.moveaxis(table, axis, 0).reshape(4, 16), lambda_="log-likelihood"
        )
        expected.append((test.statistic / (1 + 5 * 17 / 12_000) - test.dof) / 4000)
    *_, triples = search_levels(Matrix.from_arrays(values), 3, 0)
    assert_allclose(triples.information, min(expected))


@pytest.mark.parametrize("case", [hidden_plane, hidden_parity])
def test_three_columns_among_a_hundred(case):
    frame, rows, columns = case(0, rows=2000, planted=6)
    findings = farout.find(frame, 6, "subspace")
    assert np.isin(findings.rows, rows).sum() >= 5
    assert findings[0].summary == "stands out most in " + ", ".join(sorted(columns))
    assert {reason.column for reason in findings.reasons[0]} <= columns


def test_a_block_of_related_columns_hides_no_other_subspace():
    frame, rows, _ = hidden_plane(1, rows=2000, columns=10, planted=5)
    random = np.random.default_rng(0)
    block = random.random((2000, 1)) + random.normal(0, 0.01, (2000, 15))
    findings = farout.find(np.hstack([frame.to_numpy(), block]), 5, "subspace", subspaces=20)
    assert set(findings.rows) == set(rows)


def test_independent_columns_make_no_subspace_but_are_still_judged():
    values = np.random.default_rng(0).normal(size=(1000, 30))
    values[7, 11] = 30
    findings = farout.find(values, 1, "subspace", detector="knn")
    assert (findings.rows[0], findings.reasons[0][0].column) == (7, "x11")
    assert "No columns were found" in " ".join(findings.notes)


@pytest.mark.parametrize("settings", [{"detector": "discord"}, {"detector": "iforest", "k": 3}])
def test_unsuitable_detectors(settings):
    with pytest.raises(farout.FaroutError, match=settings["detector"]):
        farout.score(np.eye(5), "subspace", **settings)


def test_subspace_sees_a_city_in_the_wrong_country():
    random = np.random.default_rng(0)
    city = random.integers(30, size=3000)
    country = city // 5 + (np.arange(3000) == 7)
    places = {"city": [f"city {n}" for n in city], "country": [f"land {n % 6}" for n in country]}
    frame = pl.DataFrame({**places, "size": random.normal(size=3000)})
    (found,) = farout.find(frame, 1, "subspace")
    assert (found.row, found.summary) == (7, "stands out most in city, country")


def test_one_change_among_copies_is_seen():
    values = np.ones((200, 2))
    values[7, 0] = 5
    assert farout.find(values, 1, "subspace").rows[0] == 7
