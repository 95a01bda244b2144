from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from sklearn.metrics.pairwise import cosine_distances, haversine_distances

from farout.neighbors.distance import Distance
from farout.neighbors.exact import EARTH_RADIUS_KM
from farout.neighbors.index import Index
from farout.neighbors.top import farthest_rows
from farout.runtime.blocks import using_threads
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix
from tests.naive import awkward_matrices, knn_scores, pairwise, without_self

metrics = st.sampled_from(["euclidean", "euclidean", "manhattan"])
ks = st.sampled_from([1, 2, 5, 11, 32, 70])
ns = st.sampled_from([1, 3, 30, 5000])


def index_of(matrix, metric="euclidean"):
    return Index(matrix, Distance.of(matrix, metric))


def check_search(index, data, distances, n, k, mean, atol=0.0):
    expected = knn_scores(distances, k, mean)
    scores = index.scores(data, k, mean)
    np.testing.assert_allclose(scores, expected, rtol=1e-11, atol=atol)
    top = farthest_rows(index, data, n, k, mean)
    # Pruning must change nothing, not even the order of equal scores.
    assert top.rows.tolist() == np.argsort(-scores, kind="stable")[:n].tolist()
    assert top.scores.tolist() == scores[top.rows].tolist()
    to_neighbors = np.take_along_axis(distances[top.rows], top.neighbors, axis=1)
    np.testing.assert_allclose(
        to_neighbors, np.sort(distances[top.rows], axis=1)[:, :k], rtol=1e-11, atol=atol
    )
    assert all(len(set(near)) == k for near in top.neighbors.tolist())
    return top


@settings(max_examples=150)
@given(awkward_matrices(), metrics, ns, ks, st.booleans())
def test_own_rows_match_brute_force(matrix, metric, n, k, mean):
    k = min(k, len(matrix) - 1)
    index = index_of(matrix, metric)
    top = check_search(index, matrix, without_self(pairwise(matrix, matrix, metric)), n, k, mean)
    assert index.nearest_rows(matrix, top.rows, k).tolist() == top.neighbors.tolist()


@settings(max_examples=80)
@given(awkward_matrices(), metrics, ns, ks, st.booleans())
def test_rows_against_a_reference_match_brute_force(matrix, metric, n, k, mean):
    half = len(matrix) // 2
    reference, data = matrix.take(slice(half)), replace(matrix.take(slice(3, None)), foreign=True)
    distances = pairwise(data, reference, metric)
    check_search(index_of(reference, metric), data, distances, n, min(k, half), mean)


@given(awkward_matrices(), ks)
def test_a_fitted_row_scores_the_same_when_it_comes_again(matrix, k):
    index, k = index_of(matrix), min(k, len(matrix) - 1)
    assert index.scores(replace(matrix), k).tolist() == index.scores(matrix, k).tolist()


def test_new_rows_may_be_blank_or_vast_where_no_fitted_row_is():
    fitted = Matrix.from_arrays(np.random.default_rng(0).normal(size=(500, 2)))
    new = Matrix.from_arrays(np.array([[np.nan, 0.3], [1e100, 0], [-1e20, np.nan], [0.1, 0.2]]))
    new.foreign = True
    check_search(index_of(fitted), new, pairwise(new, fitted), 3, 4, True)


@pytest.mark.parametrize("mean", [True, False])
def test_cosine(mean):
    values = np.random.default_rng(1).normal(size=(700, 4))
    values[5] = 0
    matrix = Matrix.from_arrays(values)
    distances = without_self(cosine_distances(values))
    check_search(index_of(matrix, "cosine"), matrix, distances, 10, 5, mean, atol=1e-14)


@pytest.mark.parametrize("mean", [True, False])
def test_haversine(mean):
    places = np.random.default_rng(2).uniform([-90, -180], [90, 180], (700, 2))
    matrix = Matrix.from_arrays(places)
    distances = without_self(haversine_distances(np.radians(places)) * EARTH_RADIUS_KM)
    check_search(index_of(matrix, "haversine"), matrix, distances, 10, 5, mean, atol=1e-8)


@pytest.mark.parametrize("shape", ["normal", "sorted", "lattice", "mostly one row"])
def test_a_tree_of_several_levels(shape):
    rng = np.random.default_rng(3)
    values = rng.normal(size=(300_000, 2))
    if shape == "sorted":
        values = np.sort(values, axis=0)
    elif shape == "lattice":
        values = np.indices((600, 500), float).reshape(2, -1).T
    elif shape == "mostly one row":
        values[rng.random(len(values)) < 0.95] = 0.5
    distinct, site, copies = np.unique(values @ [1, 1j], return_inverse=True, return_counts=True)
    places = np.column_stack([distinct.real, distinct.imag])
    nearest = KDTree(np.repeat(places, np.minimum(copies, 6), axis=0)).query(places, 6)[0]
    expected = nearest[:, 1:].mean(axis=1)[site]
    matrix = Matrix.from_arrays(values)
    index = index_of(matrix)
    assert len(index.sites.rows) == len(distinct)
    np.testing.assert_allclose(index.scores(matrix, 5), expected, rtol=1e-12)
    top = farthest_rows(index, matrix, 30, 5)
    assert top.rows.tolist() == np.argsort(-expected, kind="stable")[:30].tolist()


def test_rows_that_are_all_equally_far_apart_come_in_order():
    matrix = Matrix.from_arrays(np.empty((30_000, 0)), np.arange(30_000)[::-1, None])
    top = farthest_rows(index_of(matrix), matrix, 10, 3)
    assert top.rows.tolist() == list(range(10))
    assert top.neighbors[2].tolist() == [0, 1, 3]


def test_threads_change_nothing():
    matrix = Matrix.from_arrays(np.random.default_rng(4).integers(0, 9, (20_000, 5)).astype(float))
    results = []
    for threads in (1, 2, 7):
        with using_threads(threads):
            results.append(
                [part.tolist() for part in farthest_rows(index_of(matrix), matrix, 50, 5)]
            )
    assert results[0] == results[1] == results[2]


def test_nothing_below_the_floor_is_found():
    matrix = Matrix.from_arrays(np.array([[0.0], [1], [3], [7], [15], [31]]))
    assert farthest_rows(index_of(matrix), matrix, 6, 1, floor=4).scores.tolist() == [16, 8, 4]
    assert not len(farthest_rows(index_of(matrix), matrix, 6, 1, floor=99).rows)


def test_too_few_rows_for_k():
    matrix = Matrix.from_arrays(np.eye(3))
    with pytest.raises(FaroutError, match="Set k to 2 or less"):
        farthest_rows(index_of(matrix), matrix, 1, 3)
