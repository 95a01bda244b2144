import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble

import farout
from farout.methods.isolation import forest
from farout.methods.isolation.growing import expected_paths
from farout.methods.isolation.iforest import IsolationForest
from farout.table.matrix import Matrix


@pytest.mark.parametrize("categories", [2, 9, 300])
def test_a_sweep_equals_following_each_path(categories, monkeypatch):
    random = np.random.default_rng(categories)
    numbers = np.where(random.random((700, 3)) < 0.1, np.nan, random.normal(size=(700, 3)))
    data = Matrix.from_arrays(numbers, random.zipf(1.5, (700, 2)) % categories)
    method = IsolationForest(trees=20)
    method.fit(data)
    swept = method.score(data)
    parts = method.forest.savings_by_feature(data.numbers, method._groups(data))
    assert_allclose(2 ** (parts.sum(axis=1) / expected_paths(256)[-1] - 1), swept)
    monkeypatch.setattr(forest, "_MOST_NODES_SWEPT", 0)
    assert_allclose(method.score(data), swept, rtol=1e-14)


def test_scores_agree_with_scikit_learn():
    rows = np.random.default_rng(0).lognormal(size=(500, 3))
    theirs = (
        -ensemble.IsolationForest(n_estimators=300, random_state=0).fit(rows).score_samples(rows)
    )
    assert np.abs(farout.score(rows, "iforest", trees=2000) - theirs).mean() < 0.01


def test_values_that_fitting_never_met_isolate_soonest():
    rows = np.c_[np.random.default_rng(0).normal(size=300), np.zeros(300)]
    top = rows[:, 0].max()
    new = farout.score([[top, 0], [top + 1, 0], [top + 9, 0], [0, 1e6]], "iforest", reference=rows)
    assert new[0] < new[1] < new[2]
    assert new[3] > farout.score(rows, "iforest").max()


def test_a_lone_category_is_found_though_few_samples_hold_it():
    random = np.random.default_rng(0)
    pay = np.append("voucher", random.choice(["card", "cash", "bank"], 4999))
    found = farout.find(pl.DataFrame({"pay": pay, "x": random.normal(size=5000)}), 1, "iforest")
    assert (found.rows[0], found.reasons[0][0].column) == (0, "pay")


def test_an_extreme_value_in_a_tiny_table_is_set_beside_the_usual_range():
    method, data = IsolationForest(), Matrix.from_arrays(np.c_[[10.0, 11, 12, 13, 14, 950]])
    method.fit(data)
    assert method.explain(data, np.array([5]))[0].evidence[0].usual.high == 14


@pytest.mark.filterwarnings("error")
def test_tiny_unscaled_values_do_not_overflow():
    values = np.random.default_rng(0).normal(size=(200, 3))
    values[7] = 9
    assert farout.score(values * [1e-308, 1e-308, 1], "iforest", scale="none").argmax() == 7


@pytest.mark.filterwarnings("error")
def test_a_narrow_column_far_from_zero_does_not_overflow():
    values = np.random.default_rng(0).normal(size=(200, 1))
    values[7] = 9
    assert farout.score(values + 1e12, "iforest").argmax() == 7
