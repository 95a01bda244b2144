import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, KMeans

import farout
from farout.methods.clustering.embedding import Embedding
from farout.methods.clustering.kmeans import k_means
from farout.table.matrix import Matrix
from tests.methods.tables import FAR_ROW, mixed


def blobs(*sizes, spreads=1.0):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(size=(len(groups), 2))
    return noise * np.broadcast_to(spreads, len(sizes))[groups, None] + 40 * groups[:, None], groups


@given(st.integers(0, 1000), st.integers(1, 600), st.integers(1, 6))
def test_k_means_measures_as_a_dense_array_does(seed, rows, count):
    random = np.random.default_rng(seed)
    numbers, codes = random.normal(size=(rows, 5)), random.integers(3, size=(rows, 1))
    data = Matrix.from_arrays(numbers, codes)
    embedding = Embedding.of(data, np.zeros(5))
    centres, groups = k_means(embedding, embedding.vectors(data), count, seed)
    dense = np.hstack([numbers, np.eye(4)[codes[:, 0] + 1] / np.sqrt(2)])
    shares = np.pad(centres.shares, [(0, 0), (0, 4 - centres.shares.shape[1])])
    distances = cdist(dense, np.hstack([centres.means, shares / np.sqrt(2)]))
    assert_array_equal(groups, distances.argmin(axis=1))
    assert_allclose(centres.nearest(embedding.vectors(data))[1], distances.min(axis=1), atol=1e-7)


def test_k_means_is_as_tight_as_scikit_learns():
    values = np.random.default_rng(0).normal(size=(20_000, 3))
    scores = farout.score(values, "cblof", clusters=8, alpha=1, scale="none")
    assert np.sum(scores**2) < 1.02 * KMeans(8, random_state=0).fit(values).inertia_


def test_cblof_with_equal_clusters():
    near = np.linspace(-0.5, 0.5, 10)
    values = np.concatenate([near, near + 10, near + 20, [26]])
    assert farout.find(values, 1, "cblof", clusters=3).rows[0] == 30


@pytest.mark.parametrize("clusters", [None, 1, 2, 8])
def test_weighted_cblof_puts_a_lone_row_first(clusters):
    values = np.append(np.linspace(-1, 1, 100), 30)
    assert farout.find(values, 1, "cblof", weighted=True, clusters=clusters).rows[0] == 100


def test_cblof_by_its_definition_from_any_clusters(tmp_path):
    values, groups = blobs(60, 35, 5)
    centres = np.array([values[groups == group].mean(axis=0) for group in range(3)])
    expected = cdist(values, centres[:2]).min(axis=1)
    for clusters in (3, groups, [f"group {each}" for each in groups], DBSCAN(5, min_samples=3)):
        model = farout.CBLOF(clusters=clusters, scale="none").fit(values)
        assert_allclose(model.scores_, expected)
    model.save(tmp_path / "model")
    assert_allclose(farout.score(values, model=tmp_path / "model"), expected)
    frame = pl.DataFrame(values).with_columns(group=groups)
    weighted = farout.score(frame, "cblof", clusters="group", weighted=True, scale="none")
    assert_allclose(weighted, -np.bincount(groups)[groups] / (1 + expected))
    model = farout.CBLOF(clusters="group", scale="none").fit(frame)
    assert_allclose(farout.score(frame.drop("group"), model=model), expected)


def test_a_given_cluster_holds_even_if_another_is_nearer():
    values, groups = blobs(50, 50)
    groups[0], groups[1] = 1, -1
    model = farout.CBLOF(clusters=groups, scale="none").fit(values)
    assert model.scores_[0] > 50 > 5 > model.scores_[1]
    assert_allclose(farout.score(values[:2], model=model), model.scores_[:2])


@given(st.integers(0, 1000), st.integers(2, 8), st.floats(0.11, 0.9))
def test_noise_is_what_dbscan_calls_noise(seed, min_rows, radius):
    values = np.round(np.random.default_rng(seed).normal(size=(80, 2)), 1)
    radius = round(radius, 2) + 1e-5
    settings = {"rule": "noise", "radius": radius, "min_rows": min_rows, "scale": "none"}
    expected = DBSCAN(radius, min_samples=min_rows).fit_predict(values) == -1
    assert_array_equal(farout.Cluster(**settings).fit(values).labels_ == -1, expected)


def test_distance_rule_is_relative_to_the_cluster():
    values, groups = blobs(80, 80, spreads=[0.1, 3])
    scores = farout.score(values, "cluster", clusters=2, scale="none")
    for rows in (groups == 0, groups == 1):
        distances = np.linalg.norm(values[rows] - values[rows].mean(axis=0), axis=1)
        assert_allclose(scores[rows], distances / distances.mean())


def test_small_rule_flags_small_and_sparse_clusters():
    values, groups = blobs(200, 200, 6, 100, spreads=[1, 1, 1, 5])
    model = farout.Cluster(rule="small", clusters=groups).fit(values)
    assert_array_equal(model.labels_ == -1, groups >= 2)
    assert farout.score(values[:1] - 1000, model=model)[0] > model.scores_.max()


def test_many_categories():
    frame = pl.DataFrame({"kind": np.arange(60_000) // 2, "a": np.append(np.zeros(59_999), 9)})
    assert farout.find(frame, 1, "cblof", kinds={"kind": "category"}).rows[0] == 59_999


@pytest.mark.parametrize("rule", ["distance", "small", "noise"])
def test_each_rule_labels_a_far_row(rule):
    values = np.random.default_rng(2).normal(size=(1000, 6))
    values[FAR_ROW] = 6
    for table in (values, mixed(60)):
        assert farout.Cluster(rule=rule).fit(table).labels_[FAR_ROW] == -1


def test_weighted_cblof_labels_a_far_row_and_not_a_skewed_tail():
    values = np.random.default_rng(0).exponential(size=(2000, 2))
    values[FAR_ROW] = 100
    assert np.flatnonzero(farout.CBLOF(weighted=True).fit(values).labels_ == -1).tolist() == [
        FAR_ROW
    ]
