import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

import farout
from farout.methods.proximity.depth import Depth
from farout.table.matrix import Matrix


def fitted(values, **settings):
    method = Depth(**settings)
    method.fit(Matrix.from_arrays(values))
    return method


def slow_layers(points):
    layers, left = np.zeros(len(points), int), np.arange(len(points))
    while len(left):
        layers[left] = layers.max() + 1
        if np.linalg.matrix_rank(points[left] - points[left[0]]) < points.shape[1]:
            break
        faces = ConvexHull(points[left]).equations
        left = left[(points[left] @ faces[:, :-1].T + faces[:, -1]).max(axis=1) < -1e-12]
    return layers


def slow_tukey(points, query):
    """For whole numbers below 10: tip the line through the query and each point both ways."""
    offsets = points - query
    normals = offsets[offsets.any(axis=1)] @ [[0, 1], [-1, 0]]
    tipped = np.vstack([normals @ [[1, tip], [-tip, 1]] for tip in (1e-4, -1e-4)] + [[1, 0.001]])
    return min((offsets @ normal >= 0).sum() for normal in np.vstack([tipped, -tipped]))


@given(st.integers(0, 10**6), st.sampled_from([12, 150, 900]), st.integers(2, 3), st.booleans())
def test_peeling_agrees_with_the_slow_version(seed, count, width, on_grid):
    values = np.random.default_rng(seed).normal(size=(count, width)) * 6
    values = values.round() if on_grid else values
    method = fitted(values, kind="peeling")
    np.testing.assert_array_equal(method.fitted_depths, slow_layers(values))
    np.testing.assert_array_equal(method.depths(Matrix.from_arrays(values)), method.fitted_depths)


@given(st.integers(0, 10**6), st.integers(1, 40))
def test_halfspace_depth_agrees_with_the_slow_version(seed, count):
    rng = np.random.default_rng(seed)
    values, new = rng.integers(0, 7, (count, 2)), rng.integers(-1, 8, (15, 2))
    method, units = fitted(values * [0.1, 2.54], kind="halfspace"), [0.1, 2.54]
    assert method.fitted_depths.tolist() == [slow_tukey(values, row) for row in values]
    depths = method.depths(Matrix.from_arrays(new * units))
    assert depths.tolist() == [slow_tukey(values, row) for row in new]


def test_directions_give_a_close_upper_bound():
    values = np.random.default_rng(0).normal(size=(400, 2)) @ [[1, 1], [0, 0.01]]
    exact = fitted(values, kind="halfspace").fitted_depths
    excess = fitted(values, kind="halfspace", directions=500).fitted_depths - exact
    assert excess.min() == 0
    assert excess.mean() < 0.5


@pytest.mark.parametrize(
    ("kind", "depths"), [("peeling", [1, 2, 2, 2, 1]), ("halfspace", [1, 3, 3, 2, 1])]
)
def test_rows_on_a_line(kind, depths):
    line = np.array([1.0, 2, 2, 5, 9])
    for values in (line[:, None], np.column_stack([line, 3 * line + 1, np.ones(5)])):
        assert (-farout.score(values, method="depth", kind=kind, scale="none")).tolist() == depths


def test_the_farthest_of_the_outermost_rows_comes_first():
    values = np.random.default_rng(0).normal(size=(300, 2))
    values[[7, 9]] = [-12, 0], [0, 30]
    findings = farout.find(values, 2, method="depth")
    assert findings.rows.tolist() == [9, 7]
    textbook = farout.score(values, method="depth", scale="none")
    np.testing.assert_array_equal(np.floor(farout.score(values, method="depth")), textbook)


def test_contours_outline_the_layers():
    values = np.random.default_rng(0).normal(size=(500, 2)) * [1, 100]
    contours, layers = fitted(values).contours(), slow_layers(values)
    assert contours[0].depth == 1
    assert len(contours) > 4
    for contour in contours:
        assert sorted(contour.corners.tolist()) == sorted(values[layers == contour.depth].tolist())


def test_refusals_name_the_setting_that_works():
    rng = np.random.default_rng(0)
    with pytest.raises(farout.FaroutError, match="kind=halfspace"):
        fitted(rng.random((20, 4)), kind="peeling")
    with pytest.raises(farout.FaroutError, match="directions=500"):
        fitted(rng.random((300_000, 2)), kind="halfspace")


@pytest.mark.parametrize("rest", [0, np.nan])
def test_a_mostly_zero_or_blank_column_does_not_make_outliers(rest):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 3))
    values[:, 2] = np.where(rng.random(1000) < 0.2, 1 if rest == 0 else values[:, 2], rest)
    values[7, 0] = 30
    flagged = np.flatnonzero(farout.Depth().fit(values).labels_ == -1)
    assert 7 in flagged
    assert len(flagged) <= (1 if rest == 0 else 10)
