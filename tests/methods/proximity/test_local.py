"""lof, loop, cof and odin against slow versions that keep the whole distance matrix."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import farout
from farout.methods.registry import make_method
from farout.runtime.blocks import using_threads
from farout.table.matrix import Matrix
from tests.neighbors.slow_graph import mixed_rows, slow_distances, slow_neighborhoods

LOCAL = ["lof", "loop", "cof", "odin"]


def slow_chaining(to_rows, among, near, k):
    gaps = {q: to_rows[q] for q in near if to_rows[q] > 0 and among[q, :q].all()}
    steps = []
    while gaps and len(steps) < k:
        step = min(gaps.values())
        joined = [q for q in gaps if gaps[q] <= step * (1 + 1e-9)]
        steps += [step] * len(joined)
        gaps = {q: min(gap, *among[joined, q]) for q, gap in gaps.items() if q not in joined}
    return np.average(steps[:k], weights=np.arange(k, 0, -1))


def slow_scores(name, among, across, k, leave_out):
    """The scores of rows at distances `across` from fitted rows that are `among` apart."""
    k_distance, fitted_near = slow_neighborhoods(among, among, k, True)
    _, new_near = slow_neighborhoods(among, across, k, leave_out)
    if name == "odin":
        inside = (across <= k_distance * (1 + 1e-10)).sum(axis=1)
        return -(inside - (leave_out & (across == 0).any(axis=1))) / k

    def measure(to_rows, near):
        if name == "lof":
            return 1 / np.maximum(k_distance[near], to_rows[near]).mean()
        if name == "loop":
            return np.sqrt(np.mean(to_rows[near] ** 2))
        return slow_chaining(to_rows, among, near, k)

    fitted = np.array([measure(*each) for each in zip(among, fitted_near, strict=True)])

    def ratios(distances, neighborhoods):
        pairs = zip(distances, neighborhoods, strict=True)
        return np.array([measure(to_rows, near) / fitted[near].mean() for to_rows, near in pairs])

    ratio = ratios(across, new_near)
    if name != "loop":
        return 1 / ratio if name == "lof" else ratio
    usual = np.sqrt(np.mean(np.maximum(ratios(among, fitted_near) - 1, 0).round(12) ** 2)) or 1
    return np.array([max(math.erf((each - 1) / (2 * usual * 2**0.5)), 0) for each in ratio])


@pytest.mark.parametrize("name", LOCAL)
@given(
    seed=st.integers(0, 10**6),
    k=st.integers(1, 12),
    metric=st.sampled_from(["euclidean", "manhattan"]),
    foreign=st.booleans(),
)
def test_agrees_with_the_slow_version(name, seed, k, metric, foreign):
    data, new = mixed_rows(seed, 70, foreign)
    method = make_method(name, {"k": k, "metric": metric})
    method.fit(data)
    among = slow_distances(data, data, metric)
    for rows in (data, new):
        across = slow_distances(rows, data, metric)
        expected = slow_scores(name, among, across, method.used_k, not rows.foreign)
        np.testing.assert_allclose(method.score(rows), expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", LOCAL)
@pytest.mark.parametrize("metric", ["cosine", "haversine"])
def test_metrics_on_a_sphere(name, metric):
    from sklearn.metrics.pairwise import cosine_distances, haversine_distances

    values = np.random.default_rng(0).uniform(-80, 80, (90, 2))
    among = (
        cosine_distances(values) if metric == "cosine" else haversine_distances(np.radians(values))
    )
    scores = farout.score(values, method=name, k=6, metric=metric, scale="none")
    np.testing.assert_allclose(scores, slow_scores(name, among, among, 6, True), rtol=1e-5)


def test_lof_counts_distinct_locations():
    values = np.array([5, 5, 5, 5, 5.1, 5.3, 5.6, 6, 50])
    scores = farout.score(values, method="lof", k=3, scale="none")
    assert scores[-1] == pytest.approx(73.32, abs=0.005)
    assert scores[:-1].max() <= 1.28


@given(st.permutations([-1.0, 0, 4, 8, 10]))
def test_lof_keeps_ties_in_any_order(values):
    scores = farout.score(np.array(values), method="lof", k=1, scale="none")
    assert scores[values.index(4)] == pytest.approx(3)


@pytest.mark.parametrize("name", [*LOCAL, "abod"])
def test_ties_survive_a_change_of_units_and_order(name):
    rng = np.random.default_rng(1)
    values, order = rng.integers(0, 9, (400, 3)).astype(float), rng.permutation(400)
    changed = farout.score(values[order] * [0.1, 2.54, 1e-7] + [3, -40, 0], method=name, k=5)
    np.testing.assert_allclose(changed, farout.score(values, method=name, k=5)[order], atol=1e-7)


@pytest.mark.parametrize("name", [*LOCAL, "abod"])
def test_a_fitted_row_scores_the_same_when_it_comes_again(name):
    for seed in range(6):
        data, _ = mixed_rows(seed, 300)
        method = make_method(name, {"k": 4})
        method.fit(data)
        np.testing.assert_array_equal(method.score(data.take(slice(None))), method.score(data))


@pytest.mark.parametrize("name", LOCAL)
def test_fewer_distinct_rows_than_k_still_show_the_outlier(name):
    data = Matrix.from_arrays(np.append(np.arange(200) % 9, 1000.0)[:, None])
    method = make_method(name, {})
    method.fit(data)
    assert method.find(data, 1)[0].row == 200
    assert method.notes() == ["k is 5 instead of 20, because only 10 rows are distinct."]


@pytest.mark.parametrize("name", LOCAL)
def test_a_change_from_identical_rows_is_strange(name):
    method = make_method(name, {})
    method.fit(Matrix.from_arrays(np.ones((30, 2))))
    same, changed = method.score(Matrix.from_arrays(np.array([[1.0, 1], [1, 1.5]])))
    assert same == method.fitted_scores[0] < changed < np.inf


@pytest.mark.parametrize("name", [*LOCAL, "abod"])
def test_reasons_name_the_column_that_differs(name):
    values = np.random.default_rng(2).normal(size=(200, 3))
    values[:2] = 0, 9, 0
    data, method = Matrix.from_arrays(values), make_method(name, {})
    method.fit(data)
    (explanation,) = method.explain(data, np.array([1]))
    assert explanation.evidence[0].feature.column == "x1"
    assert 1 not in explanation.neighbors


@pytest.mark.parametrize("name", [*LOCAL, "abod"])
@pytest.mark.parametrize("crowd", ["identical", "tied"])
def test_memory_grows_with_rows_not_their_square(name, crowd):
    def peak(rows):
        numbers = np.random.default_rng(0).normal(size=(rows, 2))
        codes = np.zeros((rows, 1), np.int32)
        numbers[: rows // 2] = 9
        codes[: rows // 2, 0] = np.arange(rows // 2) * (crowd == "tied")
        tracemalloc.start()
        with using_threads(1):
            make_method(name, {}).fit(Matrix.from_arrays(numbers, codes))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(200)  # Loads the kernels.
    assert peak(3000) < 2.5 * peak(1500)


@pytest.mark.parametrize(("name", "k", "most"), [("lof", 50_000, "10,000"), ("cof", 5000, "3,015")])
def test_an_impractical_k_is_refused(name, k, most):
    with pytest.raises(farout.FaroutError, match=f"Set k to {most} or less"):
        farout.score(np.arange(100_000.0) ** 2, method=name, k=k)
