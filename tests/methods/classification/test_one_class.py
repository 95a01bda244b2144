import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import OneClassSVM

import farout
from farout.methods.classification import one_class


def gauss(rows, columns=2):
    return np.random.default_rng(0).normal(size=(rows, columns))


@pytest.mark.parametrize("rows", [150, 1500])
@pytest.mark.parametrize(
    "settings",
    [
        {"nu": 0.5, "gamma": 0.3},
        {"nu": 0.05, "gamma": 2.0},
        {"nu": 0.211, "kernel": "linear"},
        {"nu": 0.211, "kernel": "poly", "gamma": 0.1, "degree": 2, "coef0": 1.0},
    ],
)
def test_agrees_with_scikit_learn(rows, settings):
    values = np.round(gauss(rows, 3) + 4, 1)
    peer = OneClassSVM(tol=1e-7, **settings).fit(values)
    scores = farout.score(values, "ocsvm", scale="none", **settings)
    assert_allclose(scores, -peer.decision_function(values), atol=1e-4 * peer.offset_[0])


def test_svdd_equals_ocsvm_under_the_rbf_kernel():
    assert_array_equal(*(farout.score(gauss(500), name, nu=0.1) for name in ("svdd", "ocsvm")))


@pytest.mark.parametrize("rows", [20, 2000])
def test_linear_svdd_is_the_smallest_enclosing_ball(rows):
    angles = np.array([0.3, 2.2, 4.4])
    offsets = np.vstack(
        [5 * np.column_stack([np.cos(angles), np.sin(angles)]), gauss(rows) / 2 + 1]
    )
    scores = farout.score(offsets + 1e6, "svdd", kernel="linear", nu=1e-6, scale="none")
    assert_allclose(scores, np.sum(offsets**2, axis=1) - 25, atol=1e-4)


@pytest.mark.parametrize("nu", [1e-6, 0.03, 0.5, 1])
@pytest.mark.parametrize("values", [gauss(200), gauss(900), gauss(1)[[0] * 10]])
def test_at_most_a_share_nu_is_flagged(values, nu):
    flagged = np.sum(farout.OneClassSVM(nu=nu).fit(values).labels_ == -1)
    assert flagged <= nu * len(values)
    assert len(values) == 10 or flagged >= nu * len(values) - 20


def test_a_row_between_classes_is_accepted_by_none(tmp_path):
    values = gauss(300) + np.repeat([-6, 6], 150)[:, None]
    frame = pl.DataFrame(values, ["a", "b"]).with_columns(kind=np.repeat(["cat", "dog"], 150))
    new = pl.DataFrame({"a": [-6.0, 6, 0], "b": [-6.0, 6, 0]})
    for kernel in ("rbf", "linear"):
        farout.SVDD(nu=0.2, kernel=kernel, classes="kind").fit(frame).save(tmp_path / kernel)
        assert farout.load(tmp_path / kernel).predict(new).tolist() == [1, 1, -1]


def test_a_plane_cannot_separate_rows_from_their_own_middle():
    with pytest.raises(farout.FaroutError, match="surround the origin"):
        farout.score(gauss(600), "ocsvm", kernel="linear", scale="none")


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_scaled_rows_are_separated_from_their_least_values(kernel):
    values = gauss(300)
    values[7] = -5
    moved = (values - values.min(axis=0)) / values.std(axis=0)
    scores = farout.score(values, "ocsvm", kernel=kernel)
    assert scores.argmax() == 7
    expected = farout.score(moved, "ocsvm", kernel=kernel, scale="none")
    assert_allclose(scores, expected, atol=1e-4 * np.abs(expected).max())


def test_very_far_rows_rank_by_distance():
    values = gauss(400)
    far = np.outer([30.0, -50, 80, -1e6], np.ones(values.shape[1]))
    settings = {"scale": "none", "gamma": 0.5}
    assert np.all(np.diff(farout.score(far, "ocsvm", reference=values, **settings)) > 0)
    fitted = farout.score(np.vstack([values, far]), "ocsvm", **settings)
    assert np.all(np.diff([fitted[:-4].max(), *fitted[-4:]]) > 0)


def test_a_large_table_is_sampled_and_says_so(monkeypatch):
    values = gauss(6000)
    exact = farout.score(values, "ocsvm", nu=0.2)
    monkeypatch.setattr(one_class, "_MOST_ROWS", 1500)
    model = farout.OneClassSVM(nu=0.2).fit(values)
    assert "approximate" in model.model_.method.notes()[0]
    assert np.mean((model.labels_ == -1) != (exact > 0)) < 0.03
    assert np.mean(model.labels_ == -1) <= 0.2
