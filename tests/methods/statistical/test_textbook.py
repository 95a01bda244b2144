"""Published values, other libraries where the definition is the same, and slow twins."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import covariance, decomposition
from sklearn.metrics import roc_auc_score

import farout
from farout.api.request import Request
from farout.methods.statistical import ecod
from farout.methods.statistical.gaussian import Gaussian, moments


def gauss(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


def fitted(data, method, **settings):
    model = Request(method, settings).fit(data)[0]
    return model, (np.flatnonzero(model.is_outlier(model.fitted_scores)) + 1).tolist()


@pytest.mark.parametrize(("side", "critical"), [("upper", 2.031652), ("both", 2.126645)])
def test_grubbs(data_folder, side, critical):
    model, flagged = fitted(data_folder / "textbook/nist_grubbs.csv", "grubbs", side=side)
    assert flagged == [8]
    assert_allclose([model.fitted_scores[7], model.cut], [2.468765, critical], atol=1e-6)
    assert f"2.4688 against {critical:.4f}" in model.method.notes()[0]


def test_rosner(data_folder):
    model, flagged = fitted(data_folder / "textbook/nist_rosner_esd.csv", "grubbs", max_outliers=10)
    expected = pl.read_csv(data_folder / "textbook/nist_rosner_esd_expected.csv")
    assert flagged == [52, 53, 54]
    assert_allclose(model.method.trials[0].statistics, expected["R_recomputed"], atol=1e-5)
    assert_allclose(
        model.method.trials[0].critical_values, expected["lambda_recomputed"], atol=1e-5
    )


def test_robust_distances(data_folder):
    def flagged(name, columns, robust=True):
        frame = pl.read_csv(data_folder / f"textbook/{name}.csv")[:, :columns]
        return fitted(frame, "mahalanobis", robust=robust)[1]

    assert flagged("hbk", 3, robust=False) == [12, 14]
    assert flagged("hbk", 3) == list(range(1, 15))
    assert set(flagged("stackloss", 3)) >= {1, 2, 3, 21}
    assert flagged("starsCYG", 2) == [7, 9, 11, 14, 20, 30, 34]


def test_one_component_is_elkis_gaussian_model(data_folder):
    lines = (data_folder / "elki/outlier-fire.ascii").read_text().splitlines()
    cells = np.array([line.split() for line in lines if line and not line.startswith("#")])[
        :, [0, 1, -1]
    ]
    scores = farout.score(cells[:, :2].astype(float), "mixture", components=1, scale="none")
    assert roc_auc_score(cells[:, 2] == "Noise", scores) == pytest.approx(0.993764, abs=1e-4)
    assert np.exp(-scores[1024]) == pytest.approx(2.831247, abs=1e-4)


def test_distances_agree_with_scikit_learn():
    rows = gauss(300, 5) @ gauss(5, 5)
    theirs = covariance.EmpiricalCovariance().fit(rows).mahalanobis(rows)
    assert_allclose(farout.score(rows, "mahalanobis") ** 2, theirs)
    ours = farout.score(rows, "pca", components=2, scale="none") ** 2
    assert np.ptp(ours * 299 / 300 + 2 * decomposition.PCA(2).fit(rows).score_samples(rows)) < 1e-8


def test_a_blank_gives_the_distance_in_the_other_columns():
    rows = gauss(300, 3) @ gauss(3, 3)
    whole = farout.score(np.array([[1, np.nan, 2]]), "mahalanobis", reference=rows)
    assert_allclose(
        whole, farout.score(np.array([[1.0, 2]]), "mahalanobis", reference=rows[:, ::2])
    )


@given(st.integers(0, 999), st.integers(20, 200), st.integers(0, 3))
def test_column_methods_equal_their_formulas(seed, count, digits):
    x = np.random.default_rng(seed).gamma(4, size=(count, 3)).round(digits)
    lower, upper = np.quantile(x, [0.25, 0.75], axis=0)
    bins = np.minimum((x - x.min(0)) / np.ptp(x, axis=0) * 7 + 1e-6, 6).astype(int)
    tails = np.minimum((x <= x[:, None]).mean(1), (x >= x[:, None]).mean(1))
    assert_allclose(farout.score(x, "zscore"), np.abs((x - x.mean(0)) / x.std(0)).max(1), atol=1e-9)
    assert_allclose(farout.score(x, "chi2"), ((x - x.mean(0)) ** 2 / x.mean(0)).sum(1), atol=1e-9)
    assert_allclose(farout.score(x, "ecod"), -np.log(tails).sum(1))
    shares = (bins == bins[:, None]).mean(1)
    assert_allclose(farout.score(x, "histogram", bins=7), -np.log(shares).sum(1))
    if np.all(upper > lower):
        outside = np.maximum(lower - x, x - upper) / (upper - lower)
        assert_allclose(farout.score(x, "iqr"), outside.max(1), atol=1e-9)


@pytest.mark.parametrize("method", ["histogram", "ecod"])
def test_scores_rise_beyond_the_range_in_any_batch(method):
    rows = np.arange(100.0)
    new = farout.score(np.array([1000.0] * 100 + [1e9]), method, reference=rows)
    assert farout.score(rows, method).max() < new[0] < new[-1]
    assert farout.score(np.array([1000.0]), method, reference=rows)[0] == new[0]


@pytest.mark.parametrize("method", ["mahalanobis", "zscore"])
def test_robust_methods_where_most_values_tie(method):
    for values in ([0.0] * 8 + [1, 2, 90], [3.0] * 6 + [3.01, 900]):
        scores = farout.score(np.array(values), method, robust=True)
        assert scores[0] < scores[-2] < scores[-1] < 1e9
    rows = np.c_[gauss(100, 1), [5000] + [0] * 99]
    assert farout.score(rows, method, robust=True).argmax() == 0


@pytest.mark.parametrize("method", ["pca", "mahalanobis", "mixture"])
def test_a_disagreeing_pair_is_found_and_blamed(method):
    x, error, noise = gauss(200, 3).T
    rows = np.vstack([np.c_[x, x + error / 50, noise], [1.2, -1.2, 1.6]])
    found = farout.find(rows, 1, method)
    assert found.rows[0] == 200
    assert {reason.column for reason in found.reasons[0][:2]} == {"x0", "x1"}
    assert farout.score(np.vstack([rows[:40, :2], [1, -1]]), method).argmax() == 40


def test_a_tiny_component_does_not_hide_its_rows():
    rows = gauss(604, 2) + np.repeat([[0, 0], [12, 0], [6, 30]], [300, 300, 4], axis=0)
    for components in (None, 3):
        found = farout.find(rows, 4, "mixture", components=components)
        assert sorted(found.rows) == [600, 601, 602, 603]


@given(
    st.integers(0, 99), st.integers(1, 300), st.sampled_from([1, 2, 5, 8, 63, 70]), st.booleans()
)
def test_moments_and_distances_match_matrix_products(seed, count, width, has_rest):
    random = np.random.default_rng(seed)
    rows, weights = random.normal(3, 1, (count, width)), random.random(count)
    for given_weights in (None, weights):
        expected = np.cov(rows, rowvar=False, bias=True, aweights=given_weights)
        assert_allclose(moments(rows, given_weights)[1], np.atleast_2d(expected), atol=1e-12)
    kept = width // 2 if has_rest else width
    axes = np.linalg.qr(random.normal(size=(width, width)))[0][:, :kept]
    bell = Gaussian(random.normal(size=width), axes, random.random(kept) + 1, 0.5 * has_rest)
    offsets = rows - bell.mean
    assert_allclose(bell.squared_distances(rows), (offsets @ bell.precision * offsets).sum(axis=1))


@pytest.mark.parametrize("width", [100, 2500])
def test_a_component_does_not_hide_the_row_that_it_follows(width):
    values = np.random.default_rng(0).normal(size=(40, width))
    values[7] += 2
    assert farout.score(values, "pca").argmax() == 7


def test_pca_labels_a_far_row_that_inflates_the_variances():
    values = np.random.default_rng(0).normal(size=(100, 6))
    values[7] = 50
    assert np.flatnonzero(farout.PCA().fit(values).labels_ == -1).tolist() == [7]


def test_chi2_refuses_scores_that_would_overflow():
    with pytest.raises(farout.FaroutError, match="'x0' is too large"):
        farout.score(np.array([[1.0], [2], [1e308]]), "chi2")


@pytest.mark.parametrize("method", ["zscore", "iqr", "grubbs"])
def test_no_value_beyond_the_fitted_range_is_called_usual(method):
    frame = pl.DataFrame({"qty": [1, 2, 3, 4] * 10 + [90]})
    assert "qty is 90; 1 to " in str(farout.find(frame, n=1, method=method))


def test_a_value_inside_the_usual_range_is_given_its_share():
    frame = pl.DataFrame({"qty": [1, 2, 2, 2, 2, 2, 2, 3, 3, 3] * 5})
    assert "10% of rows are as far out" in str(farout.find(frame, n=1, method="ecod"))


def test_ecod_gives_the_same_scores_when_it_searches_in_order(monkeypatch):
    values = np.random.default_rng(0).normal(size=(300, 3)).round(1)
    values[::7, 1] = np.nan
    expected = farout.score(values, "ecod", weights={"x2": 3})
    monkeypatch.setattr(ecod, "_CACHED_LEVELS", 0)
    monkeypatch.setattr(ecod, "_SORTED_ROWS", 128)
    assert np.array_equal(farout.score(values, "ecod", weights={"x2": 3}), expected)
