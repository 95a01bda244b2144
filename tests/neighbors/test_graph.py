import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from farout.neighbors.balls import balls_around_sites, links_within
from farout.neighbors.distance import Distance
from farout.neighbors.graph import Graph
from farout.neighbors.index import Index
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix
from tests.neighbors.slow_graph import mixed_rows, slow_distances, slow_neighborhoods


@given(
    seed=st.integers(0, 10**6),
    count=st.sampled_from([4, 40, 400]),
    k=st.sampled_from([1, 3, 20, 45]),
    metric=st.sampled_from(["euclidean", "manhattan"]),
    foreign=st.booleans(),
)
def test_agrees_with_the_distance_matrix(seed, count, k, metric, foreign):
    data, new = mixed_rows(seed, count, foreign)
    index, among = Index(data, Distance.of(data, metric)), slow_distances(data, data, metric)
    for rows in (data, new):
        across, graph = slow_distances(rows, data, metric), Graph(index, k, rows)
        k_distance, near = slow_neighborhoods(among, across, k, not rows.foreign)
        np.testing.assert_allclose(graph.k_distance, k_distance)
        # Each visit must see the same links, whether they were kept or are found again.
        sizes = graph.collect(lambda links: np.add.reduceat(links.counts, links.starts[:-1]))
        assert sizes.tolist() == [len(each) for each in near]
        means = graph.collect(lambda links: links.mean(links.distances))
        np.testing.assert_allclose(means, [across[i, each].mean() for i, each in enumerate(near)])
        firsts = graph.collect(lambda links: links.mean(links.neighbors))
        np.testing.assert_allclose(firsts, [among[each].argmin(axis=1).mean() for each in near])


def test_finds_the_balls_that_hold_a_row_in_a_tall_tree():
    rng = np.random.default_rng(0)
    data, new = (Matrix.from_arrays(rng.normal(size=(count, 2))) for count in (12_000, 40))
    index, radii = Index(data, Distance.of(data)), rng.pareto(1, len(data)) * 1e-3
    balls = balls_around_sites(index, radii[index.sites.rows])
    points, layout, rows, _ = index.route_of(new)
    found = np.zeros((len(new), len(data)), bool)
    for links in links_within(index, points, layout, rows, np.zeros(len(rows)), False, balls):
        found[links.for_links(links.sources), links.neighbors] = True
    assert index.built.tree.height > 1
    np.testing.assert_array_equal(found, slow_distances(new, data) ** 2 <= radii)


def test_refuses_ties_that_would_take_hours():
    data = Matrix.from_arrays(np.zeros((300_000, 1)), np.arange(300_000)[:, None])
    with pytest.raises(FaroutError, match="different category in nearly every row"):
        Graph(Index(data, Distance.of(data)), 5)
