import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from sklearn.neighbors import KernelDensity

import farout
from farout.api.request import Request
from farout.methods.statistical import kde
from farout.neighbors.gaussian import GaussianSum
from farout.table.matrix import Matrix


def squared_distances(left, right):
    gaps = (left.numbers[:, None] - right.numbers) ** 2
    one_blank = np.isnan(left.numbers[:, None]) != np.isnan(right.numbers)
    differing = (left.codes[:, None] != right.codes).sum(axis=2)
    return np.where(np.isnan(gaps), one_blank, gaps).sum(axis=2) + differing


def awkward_rows(random, rows, far):
    """Blanks, copies, categories, and a group so far out that float32 blurs it."""
    numbers = np.round(random.normal(size=(rows, 2)), 1)
    numbers[random.random(numbers.shape) < 0.05] = np.nan
    numbers[: rows // 4, 0] += far
    return Matrix.from_arrays(numbers, random.integers(2, size=(rows, 1)))


@given(
    st.integers(0, 1000),
    st.integers(2, 400),
    st.sampled_from([1e-6, 0.3, 50, 1e9]),
    st.sampled_from([0, 30, 1e8]),
)
def test_sums_match_the_obvious_way(seed, rows, gamma, far):
    random = np.random.default_rng(seed)
    data, new = awkward_rows(random, rows, far), awkward_rows(random, 70, far * 2)
    exponents = -gamma * squared_distances(data, data)
    np.fill_diagonal(exponents, -np.inf)
    logs = GaussianSum.over(data, gamma, np.ones(rows), np.ones(rows)).logarithms(data)
    assert_allclose(logs, logsumexp(exponents, axis=1), rtol=1e-4, atol=1e-4)
    weights = random.normal(size=rows)
    expected = np.exp(-gamma * squared_distances(new, data)) @ weights
    assert_allclose(GaussianSum.over(data, gamma, weights).values(new), expected, atol=1e-4)


def test_new_rows_agree_with_scikit_learn():
    fitted, new = np.split(np.random.default_rng(0).normal(size=(5100, 3)), [5000])
    expected = -KernelDensity(bandwidth=0.4, leaf_size=5000).fit(fitted).score_samples(new)
    settings = {"bandwidth": 0.4, "scale": "none"}
    assert_allclose(farout.score(new, "kde", reference=fitted, **settings), expected, atol=1e-5)
    model = farout.KDE(**settings).fit(fitted)
    assert_allclose(farout.score(new, model=model), expected, atol=1e-5)


def test_a_row_is_left_out_but_its_copy_is_not():
    scores = farout.score(np.array([0.0, 0.0, 100.0]), "kde", bandwidth=1, scale="none")
    assert_allclose(scores, np.log(2 * np.pi) / 2 + np.array([np.log(2), np.log(2), 5000]))


def test_a_large_table_is_sampled_and_says_so(monkeypatch):
    values = np.random.default_rng(0).standard_t(4, size=(12_000, 3))
    exact = farout.score(values, "kde")
    monkeypatch.setattr(kde, "_WORK", 1)
    model, _ = Request("kde").fit(values)
    errors = np.abs(model.fitted_scores - exact)
    assert len(model.method.bell_rows) < 3000
    assert "approximate" in model.method.notes()[-1]
    assert np.median(errors) < 0.1
    assert errors[np.argsort(-exact)[:20]].max() < 0.05
    assert_allclose(farout.score(values, "kde", exact=True), exact)


def test_one_row_is_refused():
    with pytest.raises(farout.FaroutError):
        farout.score(pl.DataFrame({"a": [1.5]}), "kde")
