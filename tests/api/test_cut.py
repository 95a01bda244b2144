import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import farout
from farout.methods.cut import calibrated_cut, contamination_cut

CLEAN = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.random(shape),
    "exponential": lambda rng, shape: rng.exponential(size=shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "categories": lambda rng, shape: pl.DataFrame(
        rng.choice(list("pqrst"), shape, p=[0.5, 0.25, 0.15, 0.07, 0.03])
    ),
}
SCORES = st.lists(
    st.floats(-1e300, 1e300, allow_subnormal=False) | st.sampled_from([0.0, 1.0]), min_size=1
).map(np.array)


def flagged(scores):
    return np.flatnonzero(scores > calibrated_cut(scores)).tolist()


@pytest.mark.parametrize("kind", CLEAN)
@pytest.mark.parametrize("columns", [1, 3, 10])
def test_clean_tables(kind, columns):
    rng = np.random.default_rng(columns)
    scores = [farout.score(CLEAN[kind](rng, (2000, columns)), "knn") for _ in range(3)]
    assert sum(len(flagged(each)) for each in scores) < 0.002 * 6000


@pytest.mark.parametrize("law", ["normal", "exponential", "gumbel", "lognormal", "uniform"])
@pytest.mark.parametrize("rows", [100, 50_000])
def test_clean_scores(law, rows):
    draw = getattr(np.random.default_rng(rows), law)
    assert sum(len(flagged(draw(size=rows))) for _ in range(20)) < 0.002 * 20 * rows


@pytest.mark.parametrize(("rows", "outliers"), [(30, 1), (1000, 1), (1000, 100), (50_000, 500)])
def test_clear_outliers_do_not_hide_each_other(rows, outliers):
    rng = np.random.default_rng(0)
    scores = np.abs(rng.normal(size=rows))
    scores[:outliers] = rng.uniform(15, 40, outliers)
    assert flagged(scores) == list(range(outliers))


def test_ties():
    assert flagged(np.zeros(50)) == flagged(np.repeat([0.0, 1.0], [90, 10])) == []
    assert flagged(np.repeat([0.0, 1.0], [49, 1])) == [49]
    steps = np.repeat([0, 0.2, 0.4, 0.6, 0.8, 1.0], [900, 50, 20, 15, 10, 5])
    assert flagged(steps) == []
    assert flagged(np.append(steps, 50)) == [1000]


def test_the_scale_of_scores_does_not_matter():
    scores = np.random.default_rng(0).exponential(size=500)
    assert calibrated_cut(scores * 1e6 - 3) == pytest.approx(calibrated_cut(scores) * 1e6 - 3)


@given(SCORES)
def test_any_scores_get_a_finite_cut_that_spares_most(scores):
    assert np.isfinite(calibrated_cut(scores))
    assert len(flagged(scores)) <= (len(scores) + 3) // 4


@given(st.lists(st.integers(-5, 30), min_size=1), st.floats(0.01, 0.5))
def test_contamination_flags_the_share_and_its_ties(values, share):
    last = sorted(values)[-max(round(share * len(values)), 1)]
    expected = [value >= last and value > min(values) for value in values]
    scores = np.array(values, float)
    assert (scores > contamination_cut(scores, share)).tolist() == expected
