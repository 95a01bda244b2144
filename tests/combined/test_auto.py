import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import farout
from benchmarks import trades
from farout.methods.combined.sampled import nearest_in_samples


@given(st.integers(1, 200), st.integers(0, 5), st.integers(1, 40), st.integers(1, 6))
def test_sampled_distances_match_the_obvious_loop(count, width, size, samples):
    rng = np.random.default_rng(count)
    both = rng.integers(0, 4, (count + size * samples, width + 2)).astype(np.float32)
    both[:, :width][rng.random((len(both), width)) < 0.2] = np.nan
    rows, pool, charge = both[:count], both[count:], rng.random(width + 2)
    left, right = rows[None], pool[:, None]
    terms = np.abs(left - right)
    terms = np.where(np.isnan(terms), (np.isnan(left) != np.isnan(right)) * charge, terms)
    terms[..., width:] = (terms[..., width:] > 0) * charge[width:]
    expected = terms.sum(axis=2).reshape(samples, size, count).min(axis=1)
    np.testing.assert_allclose(nearest_in_samples(rows, pool, size, charge, width), expected, 1e-5)


def test_a_tight_clump_does_not_hide_itself():
    rng = np.random.default_rng(0)
    values = np.vstack([rng.normal(size=(1800, 6)), rng.normal(3.5, 0.05, (200, 6))])
    assert np.mean(farout.find(values, 200, "auto").rows >= 1800) > 0.95
    assert np.mean(farout.find(values, 200, "knn").rows >= 1800) == 0


def test_a_wrong_total_stands_out_among_numbers_alone():
    rng = np.random.default_rng(1)
    count, price = rng.integers(1, 20, 3000), rng.lognormal(2, 0.7, 3000).round(2)
    total = count * price
    total[77] *= 1.5
    findings = farout.find(
        pl.DataFrame({"count": count, "price": price, "total": total}), 3, "auto"
    )
    assert findings.rows[0] == 77
    assert findings.reasons[0][0].oddity == "broken relation"


def test_many_errors_of_one_kind_are_all_found():
    frame, _ = trades.freight(0, 3000)
    wrong = pl.int_range(pl.len()) % 50 == 7
    frame = frame.with_columns(pl.when(wrong).then(pl.col("gross_kg") * 1.3).otherwise("gross_kg"))
    assert np.count_nonzero(farout.find(frame, 80, "auto").rows % 50 == 7) >= 58


@pytest.mark.parametrize("make", [trades.freight, trades.clinic])
def test_planted_errors_are_found_and_a_wild_value_is_blamed_before_its_echoes(make):
    frame, planted = make(1)
    findings = farout.find(frame, 20, "auto")
    reasons = dict(zip(findings.rows.tolist(), findings.reasons, strict=True))
    found = [row for row in planted if row in reasons]
    assert len(found) >= 15
    wild = [row for row in found if planted[row] in ("pallets", "height_cm", "temperature")]
    assert wild
    for row in wild:
        assert (reasons[row][0].column, reasons[row][0].oddity) == (planted[row], "extreme value")


def test_the_similar_rows_are_the_nearest_others():
    values = np.append(np.arange(5000.0) % 2500, 9000)
    assert farout.find(values, 1, "auto", k=4).neighbors[0].tolist() == [2499, 4999, 2498, 4998]


@pytest.mark.parametrize("draw", ["normal", "lognormal", "poisson"])
def test_clean_tables_are_left_alone(draw):
    values = getattr(np.random.default_rng(2), draw)(size=(5000, 5))
    assert np.mean(farout.Auto().fit(values).labels_ == -1) < 0.002


@pytest.mark.parametrize("month", ["march", "april"])
def test_claims(data_folder, month):
    planted = set(pl.read_csv(data_folder / "claims" / "truth.csv")["claim_id"])
    findings = farout.find(data_folder / "claims" / f"{month}.csv", 20, "auto")
    assert len(planted.intersection(findings.ids)) >= 17


@pytest.mark.parametrize(
    ("method", "rows", "bad"),
    [(farout.Auto, 60, 1), (farout.Auto, 60, 5), (farout.Auto, 300, 3), (farout.KNN, 300, 5)],
)
def test_a_gross_value_is_labelled_in_a_small_table(method, rows, bad):
    for seed in range(5):
        values = np.random.default_rng(seed).normal(50, 5, (rows, 2))
        values[:bad, 0] = [50_000, 5000, 500, 900, 2000][:bad]
        assert method().fit(values).labels_[0] == -1


def test_a_minority_answer_is_no_outlier():
    answers = pl.DataFrame({"paid": ["yes"] * 970 + ["no"] * 30})
    assert set(farout.Auto().fit(answers).labels_) == {1}


def test_an_ordinary_row_is_not_called_unusual():
    values = np.random.default_rng(0).normal(size=(200, 3))
    assert "nothing much" in farout.find(values, 200).reasons[-1][0].text


def test_a_flag_that_mostly_follows_another_is_not_an_exact_relation():
    rng = np.random.default_rng(0)
    flag = rng.integers(1, 3, 150).astype(float)
    echo = np.where(np.arange(150) < 8, 3 - flag, flag)
    assert farout.score(np.column_stack([flag, echo, rng.normal(size=150)]), "regression").max() < 9


@pytest.mark.parametrize("share", [0.02, 0.06])
def test_a_yes_or_no_number_does_not_make_outliers(share):
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.normal(size=(2000, 3)), rng.random(2000) < share])
    values[7, 0] = 25
    assert np.flatnonzero(farout.Auto().fit(values).labels_ == -1).tolist() == [7]


def test_only_a_given_k_needs_enough_rows():
    values = np.array([[1.0], [2], [9]])
    assert len(farout.find(values, 1).neighbors[0]) == 2
    with pytest.raises(farout.FaroutError, match="k = 3 needs 4 rows"):
        farout.find(values, 1, k=3)


def test_one_gross_value_among_many_clean_columns_is_labelled():
    values = np.random.default_rng(0).normal(size=(2000, 20))
    values[7, 0] = 40
    assert np.flatnonzero(farout.Auto().fit(values).labels_ == -1).tolist() == [7]


def test_single_wild_cells_are_found_among_many_clean_columns():
    values = np.random.default_rng(3).normal(size=(3000, 30))
    values[np.arange(20), np.arange(20)] = 9
    assert np.count_nonzero(farout.find(values, 20).rows < 20) >= 18


def test_the_spelling_of_a_header_changes_no_score():
    frame, _ = trades.freight(0, 300)
    respelt = frame.rename({"net_kg": "Net Kg", "port": "PORT"})
    assert farout.score(respelt).tolist() == farout.score(frame).tolist()
