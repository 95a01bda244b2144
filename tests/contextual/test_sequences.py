from collections import Counter

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import farout
from benchmarks.suites.contextual import refunds, sessions, share_on_top
from farout.api.request import Request


def test_planted_steps_come_first():
    assert share_on_top(sessions, 0, "markov") >= 0.9
    assert share_on_top(sessions, 0, "automaton") >= 0.9
    assert share_on_top(refunds, 0, "automaton") >= 0.9


def test_markov_needs_a_long_order_for_a_distant_cause():
    assert share_on_top(refunds, 0, "markov") < 0.2
    assert share_on_top(refunds, 0, "markov", order=6) >= 0.9


def test_markov_against_counting():
    rng = np.random.default_rng(0)
    events, cases = rng.choice(["go", "stop", None], 200).tolist(), rng.integers(0, 9, 200)
    times = rng.integers(0, 20, 200)
    frame = pl.DataFrame({"step": events, "case": cases, "at": times})
    model = Request("markov", {"event": "step", "by": "case", "time": "at"}).fit(frame)[0]
    before, last = {}, {}
    for row in np.argsort(times, kind="stable"):
        before[row], last[cases[row]] = last.get(cases[row], "start"), events[row]
    pairs, states = Counter((before[row], events[row]) for row in before), Counter(before.values())
    wide, narrow = (table.prior_steps for table in model.method.tables)
    expected = []
    for row, event in enumerate(events):
        prior = (events.count(event) - 1 + wide / 5) / (199 + wide)
        own, total = pairs[before[row], event] - 1, states[before[row]] - 1
        went_on, ended = total + 0.25, list(last.values()).count(before[row])
        chance = (own + narrow * prior) / (total + narrow) * went_on / (went_on + ended)
        expected.append(-np.log(chance))
    assert_allclose(model.fitted_scores, expected)


@pytest.mark.parametrize("method", ["markov", "automaton"])
def test_new_sequences(method):
    frame = refunds(0, 300)[0]
    new = frame.sort("case", "at")[:3].with_columns(step=pl.Series(["open", "pay card", "melt"]))
    findings = farout.find(new, 1, method, reference=frame, context="case")
    assert findings.rows[0] == 2
    assert "step is melt; pack is usual" in findings.reasons[0][0].text


def test_doubt_is_asked_about():
    frame = refunds(0, 100)[0]
    with pytest.raises(farout.FaroutError, match="event=COLUMN"):
        farout.score(frame.with_columns(other=pl.col("step") + " x"), "markov")
    with pytest.raises(farout.FaroutError, match="time=COLUMN"):
        farout.score(frame.with_columns(later=pl.col("at").reverse()), "markov")


@pytest.mark.parametrize("method", [farout.Markov, farout.Automaton])
def test_a_step_after_the_usual_end(method):
    steps = ["open", "work", "close"] * 400 + ["work"]
    tickets = [f"T{min(row // 3, 399)}" for row in range(len(steps))]
    model = method(event="step", by="ticket").fit(pl.DataFrame({"ticket": tickets, "step": steps}))
    assert np.flatnonzero(model.labels_ == -1).tolist() == [1200]
    findings = model.explain([1200])
    assert findings[0].summary == "ticket = T399"
    assert "no further step is usual" in findings.reasons[0][0].text
