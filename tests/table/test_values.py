from datetime import date, datetime, time

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from farout.runtime.errors import FaroutError
from farout.table.categories import dictionary_encode
from farout.table.load import load_table
from farout.table.model import ReadOptions


def typed(cells, name="x", **options):
    return load_table(pl.DataFrame({name: cells}), ReadOptions(**options))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.50", "7", "-2.5"], [1234.5, 7, -2.5]),
        (["1.234,50", "7", "1.000"], [1234.5, 7, 1000]),
        (["1 234,5", "1\xa0000", "0,5"], [1234.5, 1000, 0.5]),
        (["1'234.5", "12", "3"], [1234.5, 12, 3]),
        (["1,23,456", "987", "1,000"], [123456, 987, 1000]),
        (["$5.00", "-$1,200", "($3.50)", "$(4)", "$ 7"], [5, -1200, -3.5, -4, 7]),
        (["12,50 €", "3,- €", "EUR 4", "-1.000,00 €"], [12.5, 3, 4, -1000]),
        (["12.3%", "-5 %", "100%", "(2%)"], [0.123, -0.05, 1, -0.02]),
        (["5-", "\u22123", "+2", "1e3", "\uff11\uff12"], [-5, -3, 2, 1000, 12]),
        (["5 kg", "7.5 kg", "2 kg", "3"], [5, 7.5, 2, 3]),
        (["1.5", "2,5", "3.25", "4.5"], [1.5, 2.5, 3.25, 4.5]),
        (["1", "NA", "n/a", "", "-", "NULL", "?", "#N/A", "nan", "2"], [1, *[None] * 8, 2]),
    ],
)
def test_numbers(cells, values):
    table = typed(cells)
    assert table.series("x").to_list() == values
    assert table.words("x") is None


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from([("", "."), (",", "."), (".", ","), (" ", ","), ("", ","), ("'", ".")]),
    st.sampled_from(["{}", "${}", "{} €", "CHF {}"]),
    st.sampled_from(["-{}", "({})", "{}-"]),
)
def test_any_spelling_of_money_reads_back(cents, marks, money, negative):
    def spell(amount):
        text = money.format(f"{abs(amount):,.2f}".translate({44: marks[0], 46: marks[1]}))
        return negative.format(text) if amount < 0 else text

    amounts = [amount / 100 for amount in cents]
    assert typed(list(map(spell, amounts)), "amount").series("amount").to_list() == amounts


def test_an_ambiguous_number_follows_the_table_or_is_declared(read):
    assert read("a;b\n1.234;0,5\n2.500;1,5\n").series("a").to_list() == [1234, 2500]
    assert read("a;b\n1.234;0.5\n2.500;1.5\n").series("a").to_list() == [1.234, 2.5]
    assert "1,234 in x is 1234" in typed(["1,234", "2,500"]).notes[1]
    assert typed(["1,234", "2,500"], decimal=",").series("x").to_list() == [1.234, 2.5]
    assert typed(["1,234"] * 5000 + ["1,25"] * 200).series("x")[0] == 1.234


def test_stray_words_stay_in_a_column_of_numbers():
    table = typed([*map(str, np.arange(30) * 1.5), "pending", "12 lb", "inf"])
    assert table.columns[0].kind == "number"
    assert table.words("x").to_list() == [None] * 30 + ["pending", "12 lb", "inf"]
    assert "'pending'" in table.notes[1]
    assert typed(["2", "3", "4", "5more"] * 10).columns[0].kind == "category"


MOMENT = datetime(2026, 3, 14, 16, 5)


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-14T16:05:00.000", "2026/03/14 16:05", "14/03/2026 16:05", "3/14/26 4:05 PM"),
        *("14.03.2026 16:05:00", "14 Mar 2026 16:05", "March 14th, 2026 at 4:05pm"),
        *("14-MAR-26 16:05", "Sat, 14 Mar 2026 16:05:00 GMT", " 2026-03-14  16:05 "),
    ],
)
def test_dates_in_mixed_spellings(cell):
    assert typed(["2026-03-14 16:05"] * 3 + [cell]).series("x").to_list() == [MOMENT] * 4


def test_dates_times_and_numbers_that_are_dates():
    assert typed(["2026-03", "Apr 2026"]).series("x")[1] == date(2026, 4, 1)
    assert typed(["09:30", "4:05 pm"]).series("x").to_list() == [time(9, 30), time(16, 5)]
    assert typed([20260314, 20260401], "order_date").series("order_date")[0] == MOMENT.date()
    assert typed([1773504300, 1773504999], "timestamp").series("timestamp")[0] == MOMENT
    assert typed([46095.67013889, 46096], kinds={"x": "datetime"}).series("x")[0] == MOMENT
    assert typed(["1.2.10", "1.3.11", "1.2.10"]).columns[0].kind == "category"
    assert typed(["2026-02-27"] * 5 + ["2026-02-30"]).words("x")[5] == "2026-02-30"


def test_zones_are_brought_to_the_usual_clock():
    cells = ["2026-03-14T16:05:00+01:00", "2026-03-14T16:05:00+0100", "2026-03-14T15:05:00Z"]
    assert typed(cells).series("x").to_list() == [MOMENT] * 3


def test_day_and_month_are_never_swapped_silently(read):
    late = typed(["01/02/2026"] * 3000 + ["01/13/2026"] + ["01/02/2026"] * 3000)
    assert (late.series("x")[0], len(late.notes)) == (date(2026, 1, 2), 1)
    assert read("a,b\n01/02/2026,25/02/2026\n").series("a")[0] == date(2026, 2, 1)
    guessed = typed(["01/03/2026", "02/03/2026", "03/03/2026"])
    assert guessed.series("x")[0] == date(2026, 3, 1)
    assert "x has the day first" in guessed.notes[1]
    assert "x ends with the year" in typed([f"26-03-{day}" for day in range(10, 20)]).notes[1]
    assert typed(["01/03/2026"], day_first=False).series("x")[0] == date(2026, 1, 3)
    with pytest.raises(FaroutError, match=r"row 2.*'03/25/2026' with the month first"):
        typed(["25/03/2026", "03/25/2026", "01/02/2026"])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (
            ["New York", "new york ", "New  York", "Leeds", "N/A"],
            [*["New York"] * 3, "Leeds", None],
        ),
        (["yes", "Y", "TRUE", "no", "yes", "n", "no"], ["yes"] * 3 + ["no", "yes", "no", "no"]),
        (["DE", "NA", "US", "DE", ""], ["DE", "NA", "US", "DE", None]),
        (["M", "NA", "F", "M"], ["M", None, "F", "M"]),
        (["f", "y", "n", "y"], ["f", "y", "n", "y"]),
        (["none", "some", "none", "?"], ["none", "some", "none", None]),
        (["Zu\u0308rich", "Zürich"], ["Zürich", "Zürich"]),
    ],
)
@pytest.mark.parametrize("copies", [2, 200])
def test_categories(cells, values, copies):
    assert typed(cells * copies).series("x").to_list() == values * copies


@pytest.mark.parametrize("last", ["b", "B "])
def test_a_long_category_is_merged_only_if_it_must_be(last):
    table = typed(["a", "b"] * 110_000 + [last])
    assert table.series("x")[-1] == "b"
    coded = table.coded("x")
    assert dict(zip(coded.labels, coded.counts, strict=True)) == {"a": 110_000, "b": 110_001}


@given(st.lists(st.sampled_from(["a", "b", "c", None]), min_size=1), st.sampled_from([1, 301]))
def test_dictionary_encoding_loses_nothing(cells, copies):
    cells = cells * copies
    for dtype in (pl.String, pl.Categorical, pl.Enum(["z", "c", "b", "a"])):
        coded = dictionary_encode(pl.Series(cells, dtype=dtype))
        assert [coded.labels[position] for position in coded.positions] == cells
        assert coded.counts == [cells.count(label) for label in coded.labels]


def test_kinds():
    random, rows = np.random.default_rng(0), range(200)
    columns = {
        "counter": (random.permutation(200) + 1, "id", "id"),
        "ref": ([f"R-{n}" for n in rows], "id", "id"),
        "card": (random.integers(4 * 10**15, 5 * 10**15, 200), "id", "id"),
        "padded": ([f"{n * 37:06}" for n in rows], "id", "id"),
        "area": (["01234", "90210"] * 100, "category", ""),
        "store_id": ([1, 2, 3, 4] * 50, "category", ""),
        "salary": (random.choice(10**6, 200, replace=False), "number", ""),
        "revenue": (random.integers(10**9, 9 * 10**9, 200), "number", ""),
        "month": ([f"{n % 12 + 1:02}" for n in rows], "number", ""),
        "remark": ([f"The parcel {n} came late again" for n in rows], "text", "text"),
        "same": ([7] * 200, "number", "constant"),
        "flag": (["x", None] * 100, "category", ""),
        "nothing": ([None] * 200, "category", "empty"),
    }
    table = load_table(pl.DataFrame({name: cells for name, (cells, *_) in columns.items()}))
    assert [(c.kind, c.left_out) for c in table.columns] == [c[1:] for c in columns.values()]
    assert table.id_column == "ref"
    assert table.series("padded")[1] == "000037"
    assert "Left out: counter (id)" in table.notes[0]


def test_a_lone_counter_is_still_measured():
    assert typed(list(range(100))).columns[0].used


def test_options_override(read):
    text = "a,b,c\n007,1.0,5\n8,2.0,6\n9,1.0,9\n"
    table = read(text, id="a", ignore=("c",), kinds={"b": "category"})
    assert table.values.row(0) == ("007", "1.0", 5)
    assert (table.id_column, [c.left_out for c in table.columns]) == ("a", ["id", "", "ignored"])
    with pytest.raises(FaroutError, match="Did you mean 'amount'"):
        typed([1.5], "amount", ignore=("ammount",))
    with pytest.raises(FaroutError, match="Did you mean 'category'"):
        typed([1.5], kinds={"x": "categry"})
    with pytest.raises(FaroutError, match="should hold numbers"):
        typed(["a", "b"], kinds={"x": "number"})


@pytest.mark.parametrize("month", ["march", "april"])
def test_claims(data_folder, month):
    table = load_table(data_folder / "claims" / f"{month}.csv")
    kinds = [table.column(name).kind for name in ("amount", "tax", "submitted")]
    assert kinds == ["number", "number", "datetime"]
    assert (table.id_column, table.strays, table.series("submitted").count()) == (
        "claim_id",
        {},
        3000,
    )
