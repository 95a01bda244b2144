import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtri, rel_entr

import farout
from benchmarks.planted_sets import odd_cards, tight_clumps
from farout.cli import run
from farout.methods.collective.tallies import chi_squares, oddest_cells


def cards(seed=0, count=150, most=300):
    random = np.random.default_rng(seed)
    sizes = np.exp(random.uniform(np.log(3), np.log(most), count)).astype(int)
    card = np.repeat(np.arange(count), sizes)
    amounts = random.lognormal(3, 1, len(card))
    shops = random.choice(list("abcde"), len(card))
    return pl.DataFrame({"card_id": card + 1000, "amount": amounts, "shop": shops})


def with_card(frame, amounts, card=9999):
    shops = np.resize(list("abcde"), len(amounts))
    return pl.concat(
        [frame, pl.DataFrame({"card_id": [card] * len(amounts), "amount": amounts, "shop": shops})]
    )


@given(st.integers(0, 999), st.integers(2, 30), st.floats(0, 0.5))
def test_tallies_equal_their_formulas(seed, count, likeness):
    random = np.random.default_rng(seed)
    shares, starts = random.dirichlet(np.full(count, 5)), np.array([0, 4, 30, 200])
    cells = random.integers(-1, count, 200, np.int32)
    (squares, sizes, surprises), which = np.empty((3, 3)), np.empty(3, np.int32)
    chi_squares(cells, starts, shares, squares, sizes)
    oddest_cells(cells, starts, shares, likeness, surprises, which)
    for group, own in enumerate(np.split(cells, starts[1:-1])):
        counts = np.bincount(own + 1, minlength=count + 1)[1:]
        if (size := counts.sum()) > 1:
            seen = counts / size
            assert_allclose(squares[group], size * ((seen - shares) ** 2 / shares).sum())
            divergence = rel_entr(seen, shares) + rel_entr(1 - seen, 1 - shares)
            each = size / (1 + (size - 1) * likeness) * divergence + np.log(shares)
            assert_allclose(surprises[group], max(each.max(), 0), atol=1e-8)


def test_planted_cards_come_first():
    frame, planted = odd_cards(1, cards=150, planted=6)
    findings = farout.find(frame, 6, "collective", by="card")
    assert {tuple(rows) for rows in findings.members} == {tuple(rows) for rows in planted}
    assert_array_equal(farout.score(frame, "collective", by="card")[findings.rows], findings.scores)


def test_no_size_wins_by_noise():
    sizes = []
    for seed in range(3):
        detector = farout.Collective(by="card_id").fit(frame := cards(seed, 400, 3000))
        assert (detector.labels_ == 1).all()
        sizes += map(len, farout.find(frame, 20, model=detector).members)
    assert np.mean(np.array(sizes) < 10) < 0.25  # Their share of the groups is 0.17.
    assert np.mean(np.array(sizes) > 1000) < 0.4


def test_three_rows_can_be_enough():
    frame = with_card(cards(), [49.0, 49.0, 49.01])
    (found,) = farout.find(frame, 1, "collective", by="card_id")
    assert found.summary == "card_id = 9999: 3 rows"
    assert "3 of the group's 3 rows" in found.reasons[0].text


def test_ordinary_differences_between_groups_are_allowed_for():
    frame = cards(2, 200, 3000)
    levels = np.random.default_rng(0).lognormal(0, 0.5, 200)[frame["card_id"] - 1000]
    frame = with_card(frame.with_columns(pl.col("amount") * levels), np.linspace(48, 50, 15))
    assert len(farout.find(frame, 1, "collective", by="card_id").members[0]) == 15


def test_one_far_row_makes_no_strange_group():
    frame = with_card(cards(), [1e9])
    assert farout.score(frame, "collective", by="card_id")[-1] == 0


def test_burst_in_time_and_a_later_month():
    def month(seed, start):
        frame = cards(seed)
        seconds = np.random.default_rng(seed).integers(30 * 86_400, size=len(frame))
        seconds[frame["card_id"] == frame["card_id"].mode().min()] //= 2000
        return frame.with_columns(at=np.datetime64(start, "ms") + seconds * np.timedelta64(1, "s"))

    march, april = month(0, "2025-03-01"), month(1, "2025-04-01")
    assert farout.find(march, 1, "collective", by="card_id")[0].reasons[0].column == "at"
    later = farout.Collective(by="card_id").fit(march).predict(april)
    assert april.filter(later == -1)["card_id"].n_unique() <= 1


def test_groups_ignore_order_units_threads_and_saving(tmp_path):
    frame = with_card(cards(), np.linspace(48, 50, 15))
    frame = frame.with_columns(frame["amount"].clone().scatter([3, 90], None))
    detector = farout.Collective(by="card_id").fit(frame)
    order = np.random.default_rng(0).permutation(len(frame))
    other = frame[order].with_columns(pl.col("amount") * 1000 + 5)
    scores = farout.score(other, "collective", by="card_id", threads=1)
    assert_allclose(scores, detector.scores_[order], atol=1e-9)
    detector.save(tmp_path / "model")
    loaded = farout.load(tmp_path / "model")
    assert_array_equal(-loaded.score_samples(frame), detector.scores_)
    assert_array_equal(-loaded.score_samples(frame[-15:]), detector.scores_[-15:])
    assert (loaded.predict(frame[:40].with_columns(card_id=1, shop=pl.lit("new"))) == -1).all()


def test_rows_without_a_group_score_zero():
    frame = with_card(cards(), np.linspace(48, 50, 15))
    frame = frame.with_columns(pl.col("card_id").replace(9999, None))
    assert not farout.score(frame, "collective", by="card_id")[-15:].any()


@pytest.mark.parametrize(("by", "message"), [("amount", "different in"), ("cart", "no column")])
def test_refusals(by, message):
    with pytest.raises(farout.FaroutError, match=message):
        farout.find(cards(), 1, "collective", by=by)


def test_planted_clumps_come_first():
    frame, planted = tight_clumps(0, 6000, (3, 8, 40, 400))
    findings = farout.find(frame, 4, "collective")
    for rows in planted:
        (members,) = [each for each in findings.members if rows[0] in each]
        assert set(rows) <= set(members)
        assert len(members) <= len(rows) + 2


def test_copies_are_a_clump_only_where_values_seldom_repeat():
    random = np.random.default_rng(0)
    values = random.normal(size=(3000, 4))
    values[:6] = values[0]
    assert farout.find(values, 1, "collective").members[0].tolist() == list(range(6))
    coarse = pl.DataFrame(values.round()).with_columns(kind=random.choice(list("abc"), 3000))
    assert (farout.Collective().fit(coarse).labels_ == 1).all()


def test_new_row_joins_a_clump_only_from_inside():
    frame, (rows,) = tight_clumps(0, 3000, (30,))
    detector, member = farout.Collective().fit(frame), frame[int(rows[0])]
    new = pl.concat([member.with_columns(pl.col("b") + step) for step in (1e-3, 1)])
    assert detector.predict(new).tolist() == [-1, 1]


@pytest.mark.parametrize("settings", [[], ["--set", "by=card_id"]])
def test_command(settings, tmp_path, capsys):
    frame = cards()
    odd = pl.DataFrame({"card_id": 9999, "amount": np.linspace(149, 149.001, 15), "shop": "a"})
    pl.concat([frame, odd], how="vertical_relaxed").write_csv(tmp_path / "cards.csv")
    asked = [str(tmp_path / "cards.csv"), "--method", "collective", "--format", "json", *settings]
    assert run([*asked, "--report", str(tmp_path / "report.html")]) == 0
    first = json.loads(capsys.readouterr().out)["outliers"][0]
    assert first["rows"] == list(range(len(frame) + 1, len(frame) + 16))
    assert "15 rows" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("shift", "stretch"), [(0.7, 1), (0, 1.7)])
def test_a_group_that_is_a_little_off_throughout(shift, stretch):
    deviates = ndtri(np.linspace(0.02, 0.98, 50))
    frame = with_card(cards(), np.exp(3 + shift + stretch * deviates))
    (found,) = farout.find(frame, 1, "collective", by="card_id")
    assert len(found.members) == 50
    assert "the middle half of the group's rows" in found.reasons[0].text
