import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import farout
from benchmarks.suites.contextual import orders, share_on_top, shops, weather
from farout.api.request import Request
from farout.methods.contextual.kernels import stepwise
from farout.methods.contextual.pooling import medians_of, pooled_shifts
from farout.methods.contextual.tails import Tails

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(
    ("case", "method", "settings"),
    [
        (shops, "regression", {"context": "shop"}),
        (shops, "group", {"context": "shop"}),
        (weather, "group", {"context": "date"}),
        (orders, "regression", {}),
    ],
)
def test_planted_rows_come_first(case, method, settings):
    assert share_on_top(case, 0, method, **settings) >= 0.9


@pytest.mark.parametrize("month", ["march", "april"])
def test_claims(data_folder, month):
    path = data_folder / "claims" / f"{month}.csv"
    truth = dict(pl.read_csv(data_folder / "claims" / "truth.csv").rows())
    kinds = [truth.get(name) for name in pl.read_csv(path, infer_schema=False)["claim_id"]]
    found = farout.find(path, 30, "regression").found
    blamed = {
        "tax_mismatch": {"tax", "amount"},
        "meal_at_flight_price": {"amount", "category"},
        "city_country": {"city", "country"},
    }
    for kind, columns in blamed.items():
        reasons = [each.explanation.evidence[:2] for each in found if kinds[each.row] == kind]
        assert len(reasons) == 2
        assert all(columns & {item.feature.column for item in each} for each in reasons)


@pytest.mark.parametrize("share", [0.001, 0.02, 0.05])
def test_a_batch_of_wrong_sums(share):
    parts = np.random.default_rng(0).lognormal(3, 0.5, (3000, 4)).round(2)
    total, wrong = parts.sum(axis=1), int(3000 * share)
    total[:wrong] *= 1.3
    scores = farout.score(np.column_stack([parts, total]), "regression")
    assert scores[:wrong].min() > max(scores[wrong:].max(), 13)


def test_odd_blanks():
    rng = np.random.default_rng(0)
    is_open = rng.random(2000) < 0.3
    days = np.where(is_open, np.nan, rng.normal(9, 2, 2000))
    is_open[:2], days[:2] = [True, False], [9, np.nan]
    frame = pl.DataFrame({"status": np.where(is_open, "open", "closed"), "days": days})
    findings = farout.find(frame.fill_nan(None), 2, "regression", context="status")
    assert set(findings.rows) == {0, 1}
    assert {each[0].oddity for each in findings.reasons} == {"odd blank"}


def test_surprises_are_calibrated():
    rng, rows = np.random.default_rng(0), 20_000
    frame = pl.DataFrame(
        {
            "bell": rng.normal(size=rows),
            "skewed": rng.lognormal(size=rows),
            "count": rng.poisson(2, rows),
            "kind": [f"kind {code}" for code in np.minimum(rng.zipf(2, rows), 40)],
        }
    )
    model = Request("regression", {}).fit(frame)[0]
    surprises = model.method.surprises(model.fitted)
    for level in (2, 4, 6):
        assert ((surprises > level).mean(axis=0) < 2 * np.exp(-level)).all()
    assert model.is_outlier(model.fitted_scores).mean() < 0.002


def test_next_july_is_judged_as_july():
    dates = pl.Series(["2020-07-15", "2020-01-15"]).str.to_date()
    new = pl.DataFrame({"date": dates, "degrees": 1.0})
    findings = farout.find(new, 2, "regression", context="date", reference=weather(0)[0])
    assert findings.scores[0] > 8 > 2 > findings.scores[1]
    assert "July" in findings.reasons[0][0].text


@pytest.mark.parametrize("detector", ["regression", "knn", "iforest"])
def test_group_with_a_detector(detector, tmp_path):
    rng = np.random.default_rng(0)
    site = np.repeat([0, 1, 2], [300, 100, 3])
    x, y = rng.normal(size=(2, 403)) * (1 + 9 * site) + 100 * site
    x[0] = y[0] = 100
    frame = pl.DataFrame({"site": np.array(["north", "south", "west"])[site], "x": x, "y": y})
    model = farout.Group(context="site", detector=detector).fit(frame)
    assert model.scores_.argmax() == 0
    assert "site = north" in model.explain([0]).reasons[0][0].text
    model.save(tmp_path / "model")
    new = frame.with_columns(pl.col("site").replace("west", "east"))
    assert_array_equal(farout.load(tmp_path / "model").score_samples(new), model.score_samples(new))


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(-9, 9)), min_size=1))
def test_medians(pairs):
    cells, values = np.array(pairs).T.copy()
    counts = np.bincount(cells)
    expected = [np.median(values[cells == at]) if size else 0 for at, size in enumerate(counts)]
    assert_array_equal(medians_of(values.astype(float), cells, counts), expected)


@given(st.integers(0, 1000))
def test_stepwise_is_least_squares_on_the_chosen_columns(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 6))
    y = x[:, 0] - 2 * x[:, 3] + rng.normal(0, 0.1, 200)
    both, slopes = np.column_stack([x, y]), np.zeros(6)
    stepwise(both.T @ both, 0.1, 5, slopes)
    assert np.flatnonzero(slopes).tolist() == [0, 3]
    assert_allclose(slopes[[0, 3]], np.linalg.lstsq(x[:, [0, 3]], y)[0])


@given(st.integers(0, 1000))
def test_tails_interpolate(seed):
    residuals = np.random.default_rng(seed).standard_t(3, 300)
    tails = Tails.of(residuals)
    expected = np.interp(3 * residuals, tails.knots, tails.levels)
    assert_allclose(tails.surprise(3 * residuals), expected, atol=1e-9)


def test_a_range_has_the_columns_decimals_and_never_holds_the_value():
    frame = weather(0)[0][::10]
    findings = farout.find(frame, len(frame), "regression", behavior="degrees")
    texts = [reason.text for reasons in findings.reasons for reason in reasons]
    ranges = [re.match(r"degrees is (\S+); (\S+) to (\S+) is usual", text) for text in texts]
    values = np.array([found.groups() for found in ranges if found], float)
    assert len(values) > 5
    assert_array_equal(values, values.round(1))
    assert np.all((values[:, 0] < values[:, 1]) | (values[:, 0] > values[:, 2]))
    assert texts[-1].endswith("that is not unusual")


def test_a_context_of_one_row_is_not_cited():
    frame = shops(0)[0].vstack(pl.DataFrame({"shop": ["new"], "amount": [1e9]}))
    findings = farout.Group(context="shop").fit(frame).explain([len(frame) - 1])
    assert findings.reasons[0][0].text.endswith("is usual (extreme value)")


def test_of_two_rows_that_disagree_the_more_usual_is_believed():
    values = np.append(np.repeat([-3.0, 0, 3], 50), [2.0, -20])
    values[:150] += np.random.default_rng(0).normal(0, 0.01, 150)
    cells = np.repeat(np.arange(4), [50, 50, 50, 2])
    assert pooled_shifts(values, cells, np.bincount(cells))[0][3] == pytest.approx(2, abs=0.01)


def test_a_detector_finds_skewed_amounts_and_speaks_in_their_units():
    assert share_on_top(shops, 0, "group", context="shop", detector="knn") >= 0.85
    frame = shops(0)[0]
    findings = farout.find(frame, 20, "knn", context="shop")
    texts = [reasons[0].text for reasons in findings.reasons]
    shown = [re.match(r"amount is (\S+);", text)[1].replace(",", "") for text in texts]
    assert any("neighbours" in text for text in texts)
    assert_array_equal(np.array(shown, float), frame["amount"][findings.rows])


def test_a_detector_takes_its_own_parameters(tmp_path):
    frame = shops(0)[0][:2000]
    scores = farout.score(frame, "knn", context="shop", aggregate="kth")
    assert not np.array_equal(scores, farout.score(frame, "knn", context="shop"))
    model = farout.Group(context="shop", detector="knn", detector_settings={"aggregate": "kth"})
    model.fit(frame).save(tmp_path / "model")
    assert_array_equal(farout.score(frame, model=tmp_path / "model"), scores)
    with pytest.raises(farout.FaroutError, match="aggregate must be"):
        farout.score(frame, "knn", context="shop", aggregate="most")
