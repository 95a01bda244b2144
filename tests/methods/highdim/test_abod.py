import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import farout
from farout.methods.highdim.abod import ABOD
from farout.table.matrix import Matrix
from tests.neighbors.slow_graph import mixed_rows, slow_distances, slow_neighborhoods


def slow_abod(fitted, data, k):
    def vectors(rows):
        blank = np.isnan(rows.numbers)
        corners = (rows.codes[:, :, None] == np.arange(-1, 1000)).reshape(len(rows), -1)
        filled = np.where(blank, fitted.summary.mean, rows.numbers)
        return np.hstack([filled, blank, corners * 0.5**0.5])

    among, across = slow_distances(fitted, fitted), slow_distances(data, fitted)
    _, neighborhoods = slow_neighborhoods(among, across, k or len(fitted), False)
    scores, others = [], vectors(fitted)
    for point, near in zip(vectors(data), neighborhoods, strict=True):
        offsets = others[near] - point
        offsets = offsets[offsets.any(axis=1)]
        products, (b, c) = offsets @ offsets.T, np.triu_indices(len(offsets), 1)
        squares = products[b, b] * products[c, c]
        values, weights = products[b, c] / squares, squares**-0.5
        scores.append(-np.cov(values, aweights=weights, ddof=0) if len(b) else -1)
    return scores


@given(seed=st.integers(0, 10**6), k=st.sampled_from([None, None, 3, 10]), foreign=st.booleans())
def test_agrees_with_the_slow_version(seed, k, foreign):
    data, new = mixed_rows(seed, 40, foreign)
    method = ABOD(k=k)
    method.fit(data)
    for rows in (data, new):
        np.testing.assert_allclose(method.score(rows), slow_abod(data, rows, k), 1e-6, 1e-10)


@pytest.mark.parametrize("k", [None, 5, 20])
def test_copies_are_skipped(k):
    values = np.vstack([np.zeros((12, 2)), np.random.default_rng(0).normal(size=(20, 2)), [40, 40]])
    scores = farout.score(values, method="abod", k=k)
    assert np.isfinite(scores).all()
    assert scores.argmax() == 32


def test_very_many_ties_do_not_depend_on_row_order():
    rng = np.random.default_rng(0)
    codes = np.column_stack([np.arange(300), rng.integers(0, 2, 300)])
    data, order = Matrix.from_arrays(np.zeros((300, 1)), codes), rng.permutation(300)

    def scores(rows):
        method = ABOD(k=5)
        method.fit(rows)
        return method.score(rows)

    np.testing.assert_allclose(scores(data.take(order)), scores(data)[order], atol=1e-12)


def test_all_pairs_of_a_million_rows_are_refused():
    values = np.random.default_rng(0).random((1_000_000, 2))
    with pytest.raises(farout.FaroutError, match="Set k=20"):
        farout.score(values, method="abod", k=None)
