import math
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from farout.methods.evidence import (
    Between,
    Evidence,
    Explanation,
    NeighborsHave,
    OneOf,
    Remark,
    Share,
    stored_value,
)
from farout.report.reasons import Wording
from farout.report.values import percentage, tell_apart
from farout.table.encoding import fit_encoding
from farout.table.features import Feature
from farout.table.load import load_table
from farout.table.matrix import Matrix

NAN = math.nan
ODD, BLANK, WORD = 60, 61, 62


def claims():
    days = [datetime(2026, 3, 2, 9) + timedelta(days=i // 2, hours=i % 7) for i in range(90)]
    sent = [day for day in days if day.weekday() < 5][:60]
    return pl.DataFrame(
        {
            "amount": [f"${1000 + 7 * i:,}.50" for i in range(60)] + ["$36,508", None, "tbc"],
            "units": [1 + i % 4 for i in range(60)] + [9, None, 1],
            "city": ["Austin", "Austin", "Boston"] * 20 + ["Berlin", None, "Austin"],
            "sent": [*sent, datetime(2026, 3, 8, 3, 12), sent[0], sent[1]],
        }
    )


@pytest.fixture(scope="module")
def matrix():
    return fit_encoding(load_table(claims()))[1]


def position(matrix, column, part="value"):
    return [(each.column, each.part) for each in matrix.features].index((column, part))


def explanation(matrix, row, *facts, **more):
    """Each fact is a feature's position, its contribution and what is usual."""
    sizes = np.zeros(len(matrix.features))
    evidence = []
    for at, size, usual in facts:
        sizes[at] = size
        value = stored_value(matrix, row, at)
        evidence.append(Evidence(matrix.features[at], value, size, usual, **more))
    return Explanation(sizes, evidence)


def text(matrix, row, column, usual, part="value", **more):
    fact = (position(matrix, column, part), 1.0, usual)
    (reason,) = Wording(matrix).reasons(row, explanation(matrix, row, fact, **more))
    return reason.text


@pytest.mark.parametrize(
    ("row", "column", "usual", "expected"),
    [
        (ODD, "amount", NeighborsHave([980, 410]), "$36,508; its neighbours have $410 to $980"),
        (ODD, "amount", Between(10.287039, 3336.4097), "$36,508; $10.29 to $3,336 is usual"),
        (ODD, "units", Between(2, 2), "9; 2 is usual"),
        (ODD, "units", Between(-1810.79999999998, -1810.799999999977), "9; -1810.8 is usual"),
        (ODD, "units", Between(-math.inf, 4), "9; at most 4 is usual"),
        (ODD, "units", NeighborsHave([3]), "9; its neighbour has 3"),
        (ODD, "units", NeighborsHave([9, 1, 2]), "9; 2 of its 3 neighbours have 1 to 2"),
        (ODD, "units", NeighborsHave([1, NAN, 4]), "9; its neighbours have 1 to 4 or blanks"),
        (ODD, "units", NeighborsHave([NAN, NAN]), "9; its neighbours have blanks"),
        (ODD, "units", NeighborsHave([9, NAN]), "9; 1 of its 2 neighbours has blanks"),
        (ODD, "units", Remark("7 deviations out"), "9; 7 deviations out"),
        (BLANK, "units", NeighborsHave([1, 4]), "blank; its neighbours have 1 to 4"),
        (BLANK, "units", Share(0.016), "blank, as in 2% of rows"),
        (ODD, "city", OneOf((0, 1)), "Berlin; Austin or Boston is usual"),
        (ODD, "city", Share(0.0012), "Berlin, as in 0.1% of rows"),
        (ODD, "city", Share(0), "Berlin, as in no other row"),
        (ODD, "city", NeighborsHave([0, 1, 1]), "Berlin; its neighbours have Boston or Austin"),
        (0, "city", NeighborsHave([0, 1, 1]), "Austin; 2 of its 3 neighbours have Boston"),
        (BLANK, "city", OneOf((0,)), "blank; Austin is usual"),
        (WORD, "amount", Between(1, 2), '"tbc", which is text among numbers'),
    ],
)
def test_every_kind_of_usual(matrix, row, column, usual, expected):
    assert text(matrix, row, column, usual) == f"{column} is {expected}"


def test_context_and_oddity(matrix):
    city = ((matrix.features[position(matrix, "city")], 1),)
    said = text(matrix, ODD, "units", Between(1, 4), given=city, oddity="broken relation")
    assert said == "units is 9; 1 to 4 is usual for city = Boston (broken relation)"
    said = text(matrix, ODD, "units", Share(0.05), given=city)
    assert said == "units is 9, as in 5% of rows with city = Boston"


def test_the_parts_of_a_date_make_one_reason_and_one_contribution(matrix):
    facts = [
        (position(matrix, "units"), 4.0, Between(1, 4)),
        (position(matrix, "sent", "hour"), 3.0, Between(9, 15.5)),
        (position(matrix, "sent", "weekday"), 2.0, OneOf((0,))),
    ]
    why, wording = explanation(matrix, ODD, *facts), Wording(matrix)
    first, second = wording.reasons(ODD, why)
    assert (
        first.text == "sent is on a Sunday at 03:12; Monday to Friday and 09:00 to 15:30 is usual"
    )
    assert (first.contribution, second.column) == (5, "units")
    assert wording.contributions(why) == {"sent": 5, "units": 4, "amount": 0, "city": 0}


def test_a_new_row_is_quoted_from_its_own_cells():
    encoding, _ = fit_encoding(load_table(claims()))
    new = claims()[:1].with_columns(city=pl.lit("Oslo"), sent=datetime(2026, 9, 1, 10, 30))
    matrix = encoding.encode(load_table(new, like=encoding.columns))
    assert text(matrix, 0, "city", OneOf((0,))) == "city is Oslo; Austin is usual"
    assert text(matrix, 0, "sent", Remark("late"), "time") == "sent is 2026-09-01 10:30; late"


def test_a_summary_stands_in_where_no_column_is_to_blame(matrix):
    why = Explanation(np.zeros(len(matrix.features)), [], summary="a tight clump")
    (reason,) = Wording(matrix).reasons(0, why)
    assert (reason.column, reason.text) == (None, "a tight clump")


close_values = st.builds(
    lambda base, gap, steps: [base * (1 + gap * step) for step in steps],
    st.floats(-1e18, 1e18),
    st.sampled_from([1, 1e-3, 1e-5, 1e-9, 3e-16]),
    st.lists(st.integers(-3, 3), min_size=3, max_size=5),
)


@given(close_values, st.sampled_from([{}, {"prefix": "$", "thousands": ","}, {"decimal": ","}]))
def test_values_that_differ_never_look_alike(values, spelling):
    assert len(set(tell_apart(Feature("x", **spelling), values))) == len(set(values))


def test_close_times_are_told_apart():
    moments = tell_apart(Feature("t", "time", timed=True), [60.0, 75.0])
    assert moments == ["1970-01-01 00:01:00", "1970-01-01 00:01:15"]
    assert tell_apart(Feature("t", "hour"), [3.2, 3.205]) == ["03:12:00", "03:12:18"]


@given(close_values)
def test_the_short_cut_for_bare_numbers_says_the_same(values):
    matrix = Matrix.from_arrays(np.array([values[:1]]))
    why, wording = explanation(matrix, 0, (0, 1.0, NeighborsHave(values[1:]))), Wording(matrix)
    assert wording.reasons(0, why)[0].text == wording._sentence(0, why.evidence)


def test_a_share_is_never_rounded_to_nothing_or_to_all():
    shares = [0, 0.00002, 0.25, 0.9996, 1]
    assert list(map(percentage, shares)) == ["0%", "0.002%", "25%", "99.96%", "100%"]


def test_a_share_is_said_only_of_the_part_that_it_counts(matrix):
    facts = [
        (position(matrix, "sent", "weekday"), 3.0, Share(0.02)),
        (position(matrix, "sent", "hour"), 2.0, Between(9, 15.5)),
    ]
    (reason,) = Wording(matrix).reasons(ODD, explanation(matrix, ODD, *facts))
    said = "sent is on a Sunday, as in 2% of rows, and at 03:12; 09:00 to 15:30 is usual"
    assert reason.text == said
