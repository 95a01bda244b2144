"""Numbers, dates and durations that can be read in more than one way."""

from datetime import date

import pytest

import farout
from farout.runtime.errors import FaroutError
from farout.table.load import load_table


def column(name, cells):
    return f"{name}\tk\n" + "".join(f"{cell}\t{n % 3}\n" for n, cell in enumerate(cells))


def folder(path, **files):
    for name, text in files.items():
        (path / f"{name}.csv").write_text(text)
    return load_table(path)


def test_each_file_keeps_its_decimal_mark(tmp_path):
    table = folder(
        tmp_path,
        a="qty;price\n1.823;19,21\n1.894;10,44\n",
        b='qty,price\n"1,877",14.21\n1200,17.69\n1.5,3.5\n',
        c="qty;price\n2.500;7\n",
    )
    assert table.series("qty").to_list() == [1823, 1894, 1877, 1200, 1.5, 2500]
    assert table.series("price").to_list() == [19.21, 10.44, 14.21, 17.69, 3.5, 7]
    assert "Assumed" not in table.notes[1]


def test_files_with_one_separator_may_differ_too(tmp_path):
    table = folder(tmp_path, a="n\tp\n1.823\t19,21\n", b="n\tp\n1.877\t14.21\n")
    assert table.values.rows() == [(1823, 19.21), (1.877, 14.21)]


def test_each_file_keeps_its_order_of_day_and_month(tmp_path):
    uk, us = "day,v\n01/03/2026,1\n14/03/2026,5\n", "day,v\n04/01/2026,2\n04/27/2026,2\n"
    days = [date(2026, 3, 1), date(2026, 3, 14), date(2026, 4, 1), date(2026, 4, 27)]
    assert folder(tmp_path, a=uk, b=us).series("day").to_list() == days
    assert "c.csv has the" in folder(tmp_path, c="day,v\n05/06/2026,3\n").notes[1]
    table = folder(tmp_path, b=uk)
    assert table.series("day")[-1] == date(2026, 6, 5)
    assert "Assumed" not in table.notes[1]


def test_a_list_of_files_is_one_table(tmp_path):
    folder(tmp_path, a="x,y\n1.5,2\n", b="x,y\n4.5,7\n")
    a, b = str(tmp_path / "a.csv"), str(tmp_path / "b.csv")
    assert farout.read([b, a]).rows() == [(4.5, 7), (1.5, 2)]
    assert farout.read(["no.csv", "none.csv"]).rows() == [("no.csv",), ("none.csv",)]
    with pytest.raises(FaroutError, match="no file"):
        farout.read([a, "none.csv"])


@pytest.mark.parametrize(
    ("cells", "values", "is_noted"),
    [
        ("876€ 1.137€ 836€ 1.193€", [876, 1137, 836, 1193], True),
        ("1.315 1.398 999 1.228", [1.315, 1.398, 999, 1.228], True),
        ("1.315 2 3 1.228", [1.315, 2, 3, 1.228], False),
        ("1.315 876 836 1.25", [1.315, 876, 836, 1.25], False),
        ("$564K $1.2M -$3k $2bn $950", [564e3, 1.2e6, -3e3, 2e9, 950], False),
        ("$5m $7m $900k", [5e6, 7e6, 9e5], False),
        ("5m 7m 9m", [5, 7, 9], False),
        ("1,5M€ 300K€ 20€", [1.5e6, 3e5, 20], False),
        ("10% 16% 15 0.15 13%", [0.1, 0.16, 0.15, 0.15, 0.13], True),
        ("0.5% 0.3% 0.4 0.2%", [0.005, 0.003, 0.004, 0.002], True),
        ("31:27 02:27 240:30 1:00:05", [1887, 147, 14430, 3605], False),
    ],
)
def test_numbers(read, cells, values, is_noted):
    table = read(column("x", cells.split()))
    assert table.series("x").to_list() == pytest.approx(values)
    assert ("Assumed" in table.notes[-1]) == is_noted


def test_points_are_thousands_in_a_large_file_too(read):
    amounts = [700 + n * 37 % 701 for n in range(150_000)]
    table = read("x,k\n" + "".join(f"{x:,}".replace(",", ".") + ",0.25\n" for x in amounts))
    assert table.series("x").to_list() == amounts


def test_new_rows_saved_another_way(read):
    like = read("w,q\n1.418,8\n1.435,7\n1.573,4\n").columns
    table = read("w;q\n1,512;3\n1,498;4\n", like=like)
    assert table.series("w").to_list() == [1.512, 1.498]
    assert "1,512 in w is 1.512" in table.notes[1]


@pytest.mark.parametrize(
    ("name", "years", "first"),
    [("dob", "48 01 53", 1948), ("x", "48 78 95", 1948), ("due", "48 26 30", 2048)],
)
def test_two_digit_years(read, name, years, first):
    table = read(column(name, [f"25/09/{year}" for year in years.split()]))
    assert table.series(name)[0] == date(first, 9, 25)
    assert str(first) in table.notes[1]
    new = read(column(name, ["26/09/48"]), like=table.columns)
    assert new.series(name)[0] == date(first, 9, 26)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("lines_of_code", "number"), ("callsPerPhone", "number"), ("area_code", "id")],
)
def test_a_count_of_codes_is_no_code(read, name, kind):
    assert read(column(name, [4432, 291, 5417, 823])).column(name).kind == kind


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ("$45.79 $52.46 $51.93 ¥5000", "x is ¥5000; its neighbour has $52.46"),
        ("31:27 32:05 30:10 240:30", "x is 240:30; its neighbour has 32:05"),
        ("2019 2024 2021 36508", "x is 36,508; its neighbour has 2024"),
    ],
)
def test_reasons_quote_values_as_people_write_them(cells, reason):
    assert farout.find({"x": cells.split()}, 1, "knn", k=1)[0].why == reason


@pytest.mark.parametrize(
    ("name", "step", "first"),
    [("shipped", 3, date(2026, 3, 2)), ("shipped", 900, 46083), ("speed", 3, 46083)],
)
def test_serial_days_under_the_name_of_an_event(read, name, step, first):
    assert read(column(name, [46083 + step * n for n in range(12)])).series(name)[0] == first


def test_another_currency_in_new_rows_is_said():
    found = farout.find({"x": ["£90.00"]}, 1, "knn", k=1, reference={"x": ["$45.79", "$52.46"]})
    assert found[0].why == "x is £90.00; its neighbour has $52.46"
    assert "£ in x" in " ".join(found.notes)
