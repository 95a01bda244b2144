import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import farout
from farout.methods.proximity.db import DistanceBased
from farout.methods.proximity.db_blocks import most_within, outliers_in_blocks
from farout.table.blocks import MemoryBlocks, scratch_blocks
from farout.table.matrix import Matrix
from tests.naive import awkward_matrices, pairwise

ALGORITHMS = ["index", "nested", "block", "cell"]


def fitted(matrix, **settings):
    method = DistanceBased(**settings)
    method.fit(matrix)
    return method


def check_against_brute_force(matrix, radius, fraction, metric, algorithms):
    size = len(matrix)
    counts = (pairwise(matrix, matrix, metric) <= radius).sum(axis=1)
    outlying = counts <= most_within(size, fraction)
    for algorithm in algorithms:
        method = fitted(
            matrix, radius=radius, fraction=fraction, metric=metric, algorithm=algorithm
        )
        scores = method.score(matrix)
        assert scores.tolist() == ((size - counts) / size).tolist()
        assert (scores > method.default_cut(scores)).tolist() == outlying.tolist()
        if algorithm != "index":
            assert np.isfinite(method.outlier_scores).tolist() == outlying.tolist()
        top = [finding.row for finding in method.find(matrix, 7)]
        assert top == np.argsort(counts, kind="stable")[:7].tolist()


@given(
    awkward_matrices(), st.sampled_from(["euclidean", "manhattan"]), st.sampled_from([0.9, 0.99])
)
def test_every_algorithm_matches_brute_force(matrix, metric, fraction):
    radius = np.quantile(pairwise(matrix, matrix, metric), 0.15, method="lower") * (1 + 1e-9) + 1e-9
    plain = len(matrix.features) == matrix.number_count <= 4 and not matrix.summary.blanks.any()
    check_against_brute_force(matrix, radius, fraction, metric, ALGORITHMS[: 3 + plain])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("columns", [1, 2, 3, 4])
def test_rows_on_cell_walls_at_the_radius_and_far_away(columns, metric):
    values = np.random.default_rng(columns).normal(0, 12 / columns**1.5, (900, columns)).round()
    values[:40] = 1e13 * np.arange(1, 41)[:, None]
    check_against_brute_force(Matrix.from_arrays(values), 4, 0.98, metric, ALGORITHMS)


def test_the_limit_is_exact():
    assert [most_within(*case) for case in ((10, 0.9), (3, 2 / 3), (1000, 0.999))] == [1, 1, 1]
    assert all(most_within(n, 1 - 1 / n) == 1 for n in range(2, 100))


def scattered():
    values = np.random.default_rng(0).normal(size=(2000, 2))
    values[::100] *= 50
    return Matrix.from_arrays(values)


@pytest.mark.parametrize("count", [1, 2, 4, 10])
def test_blocks_on_disk_take_the_textbook_reads_with_two_in_memory(count, tmp_path):
    matrix, alive = scattered(), weakref.WeakSet()
    expected = outliers_in_blocks(MemoryBlocks(matrix, 2000), 1, 0.99)
    parts = (matrix.take(slice(start, start + 333)) for start in range(0, 2000, 333))
    with scratch_blocks(parts, 2000 // count, tmp_path) as blocks:
        read = blocks.read

        def watched(block):
            assert len(alive) < 2
            alive.add(page := read(block))
            return page

        blocks.read = watched
        by_blocks = outliers_in_blocks(blocks, 1, 0.99, algorithm="block")
        by_cells = outliers_in_blocks(blocks, 1, 0.99, algorithm="cell")
        cramped = outliers_in_blocks(blocks, 1, 0.99, room=5)
        assert not list(tmp_path.iterdir())
    assert by_blocks.reads == count**2 - 2 * count + 2
    assert (by_cells.passes, by_cells.reads, cramped.passes) == (3, 3 * count, None)
    for found in (by_blocks, by_cells, cramped):
        assert found.rows.tolist() == expected.rows.tolist()
        assert found.scores.tolist() == expected.scores.tolist()


def test_cells_skip_the_blocks_that_they_do_not_need():
    matrix = Matrix.from_arrays(np.append(np.linspace(0, 10, 999), 99)[:, None])
    found = outliers_in_blocks(MemoryBlocks(matrix, 100), 1, 0.99, algorithm="cell")
    assert (found.rows.tolist(), found.reads) == ([999], 12)


def test_the_radius_and_the_reads_are_reported():
    notes = " ".join(fitted(scattered(), algorithm="block").notes())
    assert "chosen from the data" in notes
    assert "10 block reads for 4 blocks" in notes


@pytest.mark.parametrize("values", [np.eye(5), np.array([[1.0], [np.nan]])])
def test_cells_refuse_what_they_cannot_grid(values):
    with pytest.raises(farout.FaroutError, match="cell algorithm needs"):
        fitted(Matrix.from_arrays(values), algorithm="cell", radius=1)


def test_elki(data_folder):
    lines = (data_folder / "elki" / "outlier-fire.ascii").read_text().splitlines()
    rows = [line.split() for line in lines if line.strip() and not line.startswith("#")]
    values, noise = np.array([row[:2] for row in rows], float), [r[-1] == "Noise" for r in rows]
    scores = farout.score(values, method="db", radius=0.175, scale="none")
    assert scores[1024] == pytest.approx(0.688780487804878)
    assert roc_auc_score(noise, scores) == pytest.approx(0.9926564102564103)
    for algorithm in ALGORITHMS:  # ELKI's "fewer than 20" is "at most 19".
        method = fitted(
            Matrix.from_arrays(values), radius=0.175, fraction=0.981, algorithm=algorithm
        )
        scores = method.score(method.index.data)
        labels = scores > method.default_cut(scores)
        assert roc_auc_score(noise, labels) == pytest.approx(0.97487179)


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_the_chosen_radius_spares_an_ordinary_tail(columns):
    values = np.random.default_rng(0).normal(size=(2000, columns))
    values[7] = 20
    flagged = np.flatnonzero(farout.DistanceBased().fit(values).labels_ == -1)
    assert 7 in flagged
    assert len(flagged) <= 3
