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
from farout.neighbors.radius import RadiusCounter, radius_counts
from farout.table.matrix import Matrix
from tests.naive import awkward_matrices, pairwise


def index_of(matrix, metric="euclidean"):
    return Index(matrix, Distance.of(matrix, metric))


@settings(max_examples=100)
@given(
    awkward_matrices(),
    st.sampled_from(["euclidean", "manhattan"]),
    st.sampled_from([0, 0.01, 0.3, 0.9, 1]),
    st.booleans(),
)
def test_counts_match_brute_force(matrix, metric, share, own):
    fitted = matrix if own else matrix.take(slice(len(matrix) // 2))
    distances, index = pairwise(matrix, fitted, metric), index_of(fitted, metric)
    at = np.quantile(distances, share, method="nearest")
    for radius in (at * (1 - 1e-10), at * (1 + 1e-10)):  # Far closer than float32 can tell.
        counts = radius_counts(index, matrix, radius)
        assert np.all((distances <= radius * (1 - 1e-13)).sum(axis=1) <= counts)
        assert np.all((distances <= radius * (1 + 1e-13)).sum(axis=1) >= counts)
        for enough in (4, np.arange(len(matrix))):
            stopped = radius_counts(index, matrix, radius, enough)
            assert stopped.tolist() == np.minimum(counts, enough).tolist()


@pytest.mark.parametrize("radius", [0, 1, 2**0.5, 3**0.5, 13**0.5, 5, np.nextafter(5, 0), 1e300])
def test_a_row_exactly_at_the_radius_is_inside(radius):
    matrix = Matrix.from_arrays(np.random.default_rng(0).integers(0, 9, (900, 3)) + 1.7e9)
    expected = (pairwise(matrix, matrix) <= radius).sum(axis=1)
    assert radius_counts(index_of(matrix), matrix, radius).tolist() == expected.tolist()


@pytest.mark.parametrize("radius", [0.01, 0.7, 20])
def test_a_tall_tree_with_many_copies(radius):
    values = np.random.default_rng(1).normal(size=(400_000, 2))
    values[::4] = values[::4].round(1)
    index, queries = index_of(Matrix.from_arrays(values)), values[:150] * 1.01
    assert index.built.tree.height > 2
    expected = KDTree(values, 200, balanced_tree=False).query_ball_point(
        queries, radius, return_length=True
    )
    assert radius_counts(index, Matrix.from_arrays(queries), radius).tolist() == expected.tolist()


def test_whole_boxes_are_counted_without_measuring_their_rows():
    matrix = Matrix.from_arrays(np.random.default_rng(2).random((50_000, 2)))
    counter, some = RadiusCounter(index_of(matrix)), matrix.take(slice(100))
    assert counter.counts(some, 0.8).mean() > 0.75 * len(matrix)
    assert counter.effort(some, 0.8) < 0.1 * matrix.numbers.size


@pytest.mark.parametrize("radius", [1, 1.5, 2e20, 1e120])
def test_new_rows_may_be_blank_or_vast_where_no_fitted_row_is(radius):
    fitted = Matrix.from_arrays(np.random.default_rng(3).normal(size=(500, 2)))
    new = Matrix.from_arrays(np.array([[np.nan, 0.3], [1e100, 0], [-1e20, np.nan], [np.nan] * 2]))
    counts = radius_counts(index_of(fitted), replace(new, foreign=True), radius)
    assert counts.tolist() == (pairwise(new, fitted) <= radius).sum(axis=1).tolist()


@pytest.mark.parametrize("share", [0.02, 0.6, 1.1])
def test_cosine_and_haversine(share):
    places = np.random.default_rng(4).uniform([-90, -180], [90, 180], (700, 2))
    matrix = Matrix.from_arrays(places)
    for metric, distances in (
        ("cosine", cosine_distances(places)),
        ("haversine", haversine_distances(np.radians(places)) * EARTH_RADIUS_KM),
    ):
        radius = share * distances.max()
        counts = radius_counts(index_of(matrix, metric), matrix, radius)
        assert counts.tolist() == (distances <= radius).sum(axis=1).tolist()
