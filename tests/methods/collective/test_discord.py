import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import farout
from benchmarks.planted_sets import heartbeat, odd_stretches
from farout.cli import run
from farout.methods.collective.period import period_of, seconds_in


def shapes_of(values, length, normalize):
    windows = sliding_window_view(values.reshape(len(values), -1), length, axis=0)
    if normalize:
        windows = windows - windows[..., :1]
        deviation = windows.std(axis=2, keepdims=True)
        windows = (windows - windows.mean(axis=2, keepdims=True)) / np.where(
            deviation, deviation, 1
        )
    return windows.reshape(len(windows), -1)


def slow_profile(values, length, normalize=True, others=None):
    """Each window's distance to its nearest match, or -1."""
    own = shapes_of(values, length, normalize)
    theirs = own if others is None else shapes_of(others, length, normalize)
    profile = np.empty(len(own))
    for i, window in enumerate(own):
        squares = ((theirs - window) ** 2).sum(axis=1)
        if others is None:
            squares[max(i - length + 1, 0) : i + length] = np.inf
        profile[i] = np.sqrt(np.fmin.reduce(squares))
    return np.where(np.isfinite(profile), profile, -1)


def slow_scores(profile, length):
    padded = np.pad(np.maximum(profile, 0), length - 1)
    return sliding_window_view(padded, length).max(axis=1)


def assert_discords(findings, profile, length, n):
    """Each finding is the farthest window that is clear of those before it."""
    profile = profile.copy()
    for start, score, members in zip(findings.rows, findings.scores, findings.members, strict=True):
        assert_allclose([score, profile[start]], profile.max(), rtol=1e-7, atol=1e-5)
        assert_array_equal(members, np.arange(start, start + length))
        profile[max(start - length + 1, 0) : start + length] = -1
    assert len(findings) == n or profile.max() < 0


def wave(steps=2000, seed=0, at=1200):
    random = np.random.default_rng(seed)
    values = heartbeat(steps, random, 24) + random.normal(0, 0.05, steps)
    values[at : at + 12] = values[at : at + 12][::-1].copy()
    return values


def hourly(values):
    hours = np.datetime64("2025-01-01", "ms") + np.arange(len(values)) * np.timedelta64(1, "h")
    return pl.DataFrame({"at": hours, "load": values})


@given(
    st.integers(0, 999),
    st.integers(3, 40),
    st.integers(1, 3),
    st.booleans(),
    st.sets(st.sampled_from(["blanks", "flat", "spike", "offset", "walk", "whole"])),
)
def test_equals_brute_force(seed, length, columns, normalize, quirks):
    random = np.random.default_rng(seed)
    values = random.normal(size=(random.integers(6 * length, 400), columns))
    at = random.integers(len(values))
    values = values.cumsum(axis=0) if "walk" in quirks else values
    values = values.round() if "whole" in quirks else values
    if "flat" in quirks:
        values[at : at + 3 * length, 0] = 0.1
    if "spike" in quirks:
        values[at // 2, -1] = 1e12
    if "blanks" in quirks:
        values[at // 3 : at // 3 + 2, 0] = np.nan
    values += 1e6 * ("offset" in quirks)
    settings = {"window": length, "normalize": normalize, "fill": 0, "scale": "none"}
    profile = slow_profile(values, length, normalize)
    scores = farout.score(values, "discord", **settings)
    assert_allclose(scores, slow_scores(profile, length), rtol=1e-7, atol=1e-5)
    assert_discords(farout.find(values, 5, "discord", **settings), profile, length, 5)


@pytest.mark.parametrize("length", [8, 150])
@pytest.mark.parametrize("kind", ["noise", "walk", "periodic", "spiked"])
def test_pruning_loses_nothing(kind, length):
    """Long enough for several tiles and bands. The full profile is checked against brute force."""
    random, steps = np.random.default_rng(length), 5000 if length == 8 else 9000
    noise = random.normal(size=steps)
    values = {
        "noise": noise,
        "walk": noise.cumsum(),
        "periodic": heartbeat(steps, random) + noise / 10,
        "spiked": np.where(random.random(steps) < 0.001, 1e10, noise),
    }[kind][:, None]
    findings = farout.find(values, 12, "discord", window=length)
    profile = findings.model.method._matcher(findings.data)[1].distances
    assert_discords(findings, profile, length, 12)
    shapes = shapes_of(values, length, True)
    for i in [*random.integers(len(shapes), size=20), *findings.rows]:
        apart = np.abs(np.arange(len(shapes)) - i) >= length
        nearest = np.linalg.norm(shapes[apart] - shapes[i], axis=1).min()
        assert_allclose(profile[i], nearest, atol=1e-5)
    alone = farout.find(values, 12, "discord", window=length, threads=1)
    assert_array_equal(alone.rows, findings.rows)


def test_new_series_is_matched_with_the_reference():
    usual, new = wave(1500, at=0)[24:, None], wave(700, at=300)[:, None]
    profile = slow_profile(new, 24, others=usual)
    assert_discords(farout.find(new, 4, "discord", window=24, reference=usual), profile, 24, 4)
    scores = farout.score(new, "discord", window=24, reference=usual)
    assert_allclose(scores, slow_scores(profile, 24), atol=1e-6)
    with pytest.raises(farout.FaroutError, match="no stretch of 24"):
        farout.score(new[:9], "discord", window=24, reference=usual)


@pytest.mark.parametrize("pooled", [False, True])
def test_series_match_within_themselves_unless_short_or_pooled(pooled):
    parts = [np.random.default_rng(size).normal(size=size) for size in (1500, 30, 200, 25)]
    names = np.repeat(list("abcd"), [len(part) for part in parts])
    frame = pl.DataFrame({"unit": names, "x": np.concatenate(parts)})
    together = slow_profile(np.concatenate([np.append(part, np.nan) for part in parts]), 10)
    profile, start = np.full(len(frame), -1.0), 0
    for holes, part in enumerate(parts):
        own = together[start + holes :][: len(part) - 9]
        profile[start:][: len(own)] = own if pooled or len(part) < 40 else slow_profile(part, 10)
        start += len(part)
    settings = {"window": 10, "by": "unit", "pooled": pooled}
    assert_allclose(farout.score(frame, "discord", **settings), slow_scores(profile[:-9], 10))
    assert_discords(farout.find(frame, 9, "discord", **settings), profile, 10, 9)


def test_order_and_repeats_change_nothing():
    frame = hourly(wave())
    rows = np.random.default_rng(0).permutation(np.append(np.arange(2000), [5, 5, 1205, 1900]))
    scores = farout.score(frame, "discord")
    assert_allclose(farout.score(frame[rows], "discord"), scores[rows])
    (members,) = farout.find(frame[rows], 1, "discord").members
    assert np.all(np.diff(rows[members]) >= 0)
    assert np.count_nonzero(rows[members] == 1205) == 2


def test_gaps_are_not_discords():
    frame = hourly(wave()).with_row_index()
    frame = frame.filter(~pl.col("index").is_between(500, 636), pl.col("index") % 97 != 0)
    findings = farout.find(frame, 3, "discord", window="1d", ignore="index")
    assert 1176 < frame["index"][int(findings.rows[0])] < 1212
    assert not any({499, 637} <= set(frame["index"][rows]) for rows in findings.members)


def test_opening_hours_are_closed_up():
    hours = np.arange(2000) // 8 * 24 + np.arange(2000) % 8 + 9
    frame = hourly(np.zeros(hours[-1] + 1))[hours].with_columns(load=wave())
    findings = farout.find(frame, 1, "discord", window=24)
    assert 1176 < findings.rows[0] < 1212
    assert any("closed up" in note for note in findings.notes)
    assert len(farout.find(frame, 1, "discord", window="3d").members[0]) == 24


def test_dates_coarser_than_the_rows_keep_their_order():
    frame = hourly(wave()).with_columns(pl.col("at").dt.date())
    expected = farout.score(wave()[:, None], "discord", window=24)
    assert_allclose(farout.score(frame, "discord", window="1d"), expected)


def test_messy_table_of_many_series_needs_no_settings():
    frame, planted = odd_stretches(0, cycles=30, planted=4)
    findings = farout.find(frame, 12, "discord")
    assert (findings.model.method.by, findings.model.method.length) == (("sensor",), 96)
    assert all(np.isin(rows, np.concatenate(findings.members)).any() for rows in planted)
    assert all(frame["sensor"][rows].n_unique() == 1 for rows in findings.members)


def test_blames_the_column_and_labels_the_stretch():
    frame = pl.DataFrame({"calm": wave(6000, 1, at=0)[24:], "odd": wave(6000)[:-24]})
    detector = farout.Discord().fit(frame)
    flagged = np.flatnonzero(detector.labels_ == -1)
    assert set(range(1200, 1212)) <= set(flagged) <= set(range(1170, 1240))
    assert detector.explain([1205]).reasons[0][0].column == "odd"


def test_exact_repeats_score_zero():
    assert not farout.score(np.tile([1.0, 5, 2, 2, 7], 900)[:, None], "discord").any()


@pytest.mark.parametrize("period", [7, 24, 100, 365])
def test_period(period):
    random = np.random.default_rng(period)
    cycle, noise = heartbeat(6000, random, period), random.normal(size=6000)
    for values in (cycle, cycle + noise / 2, cycle + np.arange(6000) / 100):
        assert period_of(values[None]) == pytest.approx(period, rel=0.01)
    assert period_of(noise[None]) is period_of(noise.cumsum()[None]) is None


def test_durations():
    assert [seconds_in(text) for text in ("1d", "90 min", "1h30m", "2 Weeks", "250ms")] == [
        *(86_400, 5400, 5400, 1_209_600, 0.25)
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window": "soon"}, "duration such as"),
        ({"window": "2"}, "3 or more"),
        ({"window": "1h"}, "holds 1 row"),
        ({"window": 1500}, "need 3,000 rows"),
        ({"window": "1d", "ignore": "at"}, "needs a column of dates"),
        ({"time": "when"}, "no column 'when'"),
        ({"ignore": "load"}, "column of numbers"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(farout.FaroutError, match=message):
        farout.find(hourly(wave()), 1, "discord", **settings)


def test_command(tmp_path, capsys):
    hourly(wave()).write_csv(tmp_path / "load.csv")
    asked = [str(tmp_path / "load.csv"), "--method", "discord", "-n", "2", "--format", "json"]
    assert run([*asked, "--report", str(tmp_path / "report.html")]) == 0
    first = json.loads(capsys.readouterr().out)["outliers"][0]
    assert first["rows"] == list(range(first["row"], first["row"] + 24))
    assert 1206 in first["rows"]
    assert "the closest match starts at 2025-" in (tmp_path / "report.html").read_text()


def test_public_series(data_folder):
    events = pl.read_csv(data_folder / "series" / "windows.csv")

    def touched(name, n, **settings):
        findings = farout.find(data_folder / "series" / name, n, "discord", **settings)
        rows = np.concatenate(findings.members)
        spans = events.filter(file=name).rows()
        return sum(((rows >= first) & (rows <= last)).any() for _, first, last, *_ in spans)

    assert touched("ucr_136_internal_bleeding17.csv", 1, ignore="outlier") == 1
    assert touched("nab_nyc_taxi.csv", 6, window="1d", ignore="outlier") >= 4


def test_levels_count_where_no_shape_recurs():
    values = np.random.default_rng(0).normal(size=(2000, 1))
    values[900:940] += 4
    findings = farout.find(values, 1, "discord")
    assert 920 in findings.members[0]
    assert any("Levels count" in note for note in findings.notes)
    assert not any("Levels" in note for note in farout.find(wave()[:, None], 1, "discord").notes)


@pytest.mark.parametrize("method", ["discord", "collective"])
def test_context_is_the_same_as_by(method):
    frame = pl.DataFrame({"load": wave()}).with_columns(meter=pl.int_range(pl.len()) // 200)
    expected = farout.score(frame, method, by="meter")
    assert_array_equal(farout.score(frame, method, context="meter"), expected)
