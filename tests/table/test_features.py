from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import farout
from farout.table.display import describe_cell, describe_value, format_number
from farout.table.encoding import fit_encoding
from farout.table.features import Feature
from farout.table.load import load_table
from farout.table.model import Spelling

MONDAY = datetime(2026, 3, 2)


def office(rows=600, start=MONDAY, first_hour=8):
    random = np.random.default_rng(0)
    days = random.integers(0, 4, rows) * 7 + random.integers(0, 5, rows)
    hours = random.uniform(first_hour, first_hour + 9, rows)
    when = [start + timedelta(int(d), hours=h) for d, h in zip(days, hours, strict=True)]
    return pl.DataFrame(
        {"when": when, "a": random.normal(size=rows), "b": random.normal(size=rows)}
    )


def with_cell(frame, name, row, value):
    return frame.with_columns(frame[name].clone().scatter(row, value))


@pytest.mark.parametrize(
    "odd", [datetime(2026, 3, 8, 3, 12), datetime(2026, 3, 10, 1, 0), datetime(2062, 3, 7, 12)]
)
def test_an_odd_date_is_found(odd):
    assert farout.find(with_cell(office(), "when", 7, odd), n=1, method="knn").rows.tolist() == [7]


def test_ordinary_dates_do_not_drown_the_other_columns():
    frame = office()
    with_dates, without = (farout.score(f, method="knn") for f in (frame, frame.drop("when")))
    assert np.argmax(without) in np.argsort(-with_dates)[:3]


def test_midnight_is_no_cliff():
    encoding, _ = fit_encoding(load_table(office(first_hour=20).select("when")))
    pair = pl.DataFrame({"when": ["2026-03-03 23:59", "2026-03-04 00:01"]})
    matrix = encoding.encode(load_table(pair, like=encoding.columns))
    assert matrix.features[1].part == "hour"
    assert np.diff(matrix.numbers[:, 1]) == pytest.approx(2 / 60)


def test_next_month_is_not_strange_but_a_wrong_year_is():
    later = with_cell(office(start=MONDAY + timedelta(70)), "when", 7, datetime(2062, 3, 7, 12))
    scores = farout.score(later, reference=office(), method="knn")
    assert scores.argmax() == 7
    assert np.median(scores) < 2 * np.median(farout.score(office(), method="knn"))


def test_stray_words_are_strange_in_fitted_and_new_rows():
    frame = office().cast({"a": pl.String})
    wordy = with_cell(frame, "a", 7, "pending")
    assert farout.score(wordy, method="knn").argmax() == 7
    assert farout.score(wordy, reference=frame, method="knn").argmax() == 7


def test_values_are_described_as_the_user_writes_them():
    frame = with_cell(office(), "when", 0, datetime(2026, 3, 8, 3, 12)).with_columns(
        a=pl.Series(["$36,508.00", "soon"] + ["$5.50"] * 598), b=pl.Series([None] + ["x"] * 599)
    )
    _, matrix = fit_encoding(table := load_table(frame))
    stored = [*matrix.numbers[0], *matrix.codes[0]]
    assert list(map(describe_value, matrix.features, stored)) == [
        *("$36,508", "not text", "2026-03-08 03:12", "03:12", "blank", "Sunday")
    ]
    assert [describe_cell(table, "a", row) for row in (1, 2)] == ["soon", "$5.50"]
    assert describe_value(Feature("x", unit=2.0**-400), 3e120 * 2.0**-400) == "3e+120"


@pytest.mark.parametrize(
    ("value", "spelling", "text"),
    [
        (0.123, {"suffix": "%"}, "12.3%"),
        (-1234.5, {"suffix": " €", "decimal": ",", "thousands": "."}, "-1.234,50 €"),
        (10.2870394123, {}, "10.29"),
        (float(np.float32(27.7)), {}, "27.7"),
        (1234567.89, {}, "1234567.89"),
        (2026, {}, "2026"),
    ],
)
def test_format_number(value, spelling, text):
    assert format_number(value, Spelling(**spelling)) == text
