import csv
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from farout.runtime.errors import FaroutError
from farout.table import records
from farout.table.load import load_table

HEADER = "city,qty,price"
LINES = ["Leeds,3,1.5", "York,8,20.25", "Leeds,2,7.0", "Hull,8,3.75", "York,1,9.5", "Leeds,5,4.0"]
BODY = "\n".join(LINES) + "\n"
CLEAN = f"{HEADER}\n{BODY}"
ROWS = [(city, int(qty), float(price)) for city, qty, price in (x.split(",") for x in LINES)]

SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "".join("{:<8}{:>5}{:>9}\n".format(*x.split(",")) for x in [HEADER, *LINES]),
    "padded": CLEAN.replace(",", " , "),
    "spaced quotes": "".join(
        ", ".join(f'"{c}"' for c in x.split(",")) + "\n" for x in [HEADER, *LINES]
    ),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last break": CLEAN.strip(),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Sales, March\n\n" + CLEAN,
    "padded title": "Sales,,\nMade,2026-03-04,\n,,\n" + CLEAN,
    "settings": "Owner:,Accounts\nRows:,6\n" + CLEAN,
    "comments": '# made by "export, v2\n' + CLEAN.replace("Hull", "# half, way, there, now\nHull"),
    "commented header": "# notes\n# " + CLEAN,
    "units": f"{HEADER}\n,(boxes),(GBP)\n{BODY}",
    "ruled": f"{HEADER}\n-----,---,---\n{BODY}",
    "fenced": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("Hull", "\n,,\n  \nHull") + "\n\n",
    "separators after rows": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("Hull", f"{HEADER}\nHull"),
    "total": CLEAN + "Total,27,46.0\n",
    "total with a gap": CLEAN + "\nGrand total:,,46\n",
    "unlabelled total": CLEAN + ",27,46.0\n",
    "statistics": CLEAN + "Min,1,1.5\nMax,8,20.25\nStd dev,3.0,6.7\n",
    "total at the top": f"{HEADER}\nTotal,27,46\n{BODY}",
    "subtotals": CLEAN.replace("Hull", "North total,13,28.75\nHull")
    + "South total,14,17.25\nGrand total,27,46\n",
    "footnote with a date": CLEAN + "\nGenerated on March 3, 2026",
    "footnote with a comma": CLEAN + "Source: Finance, internal ledger\n",
    "footnote as wide as a row": CLEAN + "\nSource: tills, ledger, bank\n",
    "footnote wider than a row": CLEAN + "\nSource: tills, ledger, bank, and 1,200 slips\n",
    "total and footnotes": CLEAN + "TOTAL,27,46\n\nSource: the tills\n(6 rows)\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_is_the_same_however_it_is_saved(read, way):
    table = read(SAVED[way])
    assert table.names == ["city", "qty", "price"]
    assert table.values.rows() == ROWS


def test_notes_account_for_every_skipped_row(read):
    table = read("Sales\n\n" + CLEAN.replace("Hull", "\n# late\nHull") + "Total,27,46\n")
    assert table.notes[1] == (
        "Skipped 2 lines above the table, 1 empty row, 1 comment (line 8), 1 totals row (line 12)."
    )
    assert table.lines([0, 3, 5]) == [4, 9, 11]


@pytest.mark.parametrize(
    "last",
    [
        "Max,8,",
        "SD,,2.5",
        "New York City, 4, 2.5",
        "Total,4,2.5",
        "Total Energies,,9.0",
        "Hull,,",
        "#7,4,2.5",
        "Hull,27,46.0",
        ",4,2.5",
    ],
)
def test_a_last_row_that_is_data_stays(read, last):
    assert len(read(f"{CLEAN}{last}\n")) == 7


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (BODY, ["column_1", "column_2", "column_3"], 6),
        ("Leeds,n/a,2\n" + BODY, ["column_1", "column_2", "column_3"], 7),
        ("Leeds,few,2\n" + BODY, ["column_1", "column_2", "column_3"], 7),
        ("Leeds,,\n" + BODY, ["column_1", "column_2", "column_3"], 7),
        ("city,2025,2026\n" + BODY, ["city", "2025", "2026"], 6),
        (",n,n\n" + BODY, ["column_1", "n", "n_2"], 6),
        ("0,1\n0.5,2.5\n1.5,0.1\n2.5,0.7\n", ["0", "1"], 3),
        ("a,x\nb,y\na,y\nb,x\na,x\n", ["column_1", "column_2"], 5),
        ("p,q\nb,y\na,y\nb,x\na,x\n", ["p", "q"], 4),
        (
            "left,,right,\nx,y,x,y\n1,2,3,4\n5,6,7,9\n",
            ["left x", "left y", "right x", "right y"],
            2,
        ),
        ('"x","y"\n"r1",1.5,2\n"r2",2.5,4\n"r3",0.5,1\n', ["column_1", "x", "y"], 3),
        ("weight\n1,5\n2,25\n3\n", ["weight"], 3),
        ("when\n2026-03-04 10:00\n2026-03-05 11:00\n", ["when"], 2),
        ("full name\nAda King\nAda King\nMary Ann Day\n", ["full name"], 3),
        ("5\n7\n9\n", ["column_1"], 3),
        ("k,2023,2024\na,2010,871\nb,95,4000\nc,310,77\n", ["k", "2023", "2024"], 3),
        (
            "k,2021,2020,2019\na,2010,1999,1950\nb,1980,2044,2003\n",
            ["k", "2021", "2020", "2019"],
            2,
        ),
        ("a,2010,1987\nb,1980,2044\nc,1999,1950\n", ["column_1", "column_2", "column_3"], 3),
        ("Weights in March\nkg\n1.5\n2.5\n4\n", ["kg"], 3),
        ("Weights\n\nnet kg\n1.5\n2.5\n4\n", ["net kg"], 3),
        ("kg\npending\n1.5\n2.5\n4\n", ["kg"], 4),
        ("Counts\n\n1,5\n2,7\n3,4\n", ["column_1", "column_2"], 3),
        ("Counts\n1,50\n2,7\n3,120\n", ["column_1", "column_2"], 3),
        ("a,b\n1,2\n", ["a", "b"], 1),
        ("Sales\nx,y\n1,5\n2,25\n3,7\n", ["x", "y"], 3),
        ("x y\n0,5 1,5\n2,25 3,5\n4,5 1,25\n", ["x", "y"], 3),
        ("# x y\n0.5 1.5\n2.25 3.5\n", ["x", "y"], 2),
        ("Run,12\nSite,Leeds\nt,v\n" + "0.5,1.5\n2.5,4\n" * 5, ["t", "v"], 10),
        ("order,sum\n#1017,1.5\n#1018,4\n#1019,2\n", ["order", "sum"], 3),
        ("*,^a$\nx,$1\ny,$4\n", ["*_", "^a$_"], 2),
    ],
)
def test_headers(read, text, names, rows):
    table = read(text)
    assert (table.names, len(table)) == (names, rows)


def test_the_user_can_say_whether_there_is_a_header(read):
    assert read("5,9\n1,2\n7,3\n", header=True).names == ["5", "9"]
    table = read("Colours\n\nred,big\nblue,small\nblue,wide\n", header=False)
    assert table.values.rows() == [("red", "big"), ("blue", "small"), ("blue", "wide")]


def test_one_number_or_two(read):
    lines = "22,07\n17,16\n20,31\n"
    assert read(lines, decimal=",").values.rows() == [(22.07,), (17.16,), (20.31,)]
    assert read("Counts\n" + lines, decimal=".").values.rows() == [(22, 7), (17, 16), (20, 31)]
    assert "22,07 is taken as two numbers" in read(lines).notes[1]
    assert "22,07 is taken as one number" in read("Counts\n" + lines).notes[1]


def test_a_total_that_does_not_add_up_is_data(read):
    assert len(read(CLEAN.replace("Hull", "Total,14,28.5\nHull"))) == 7


def test_aligned_cells_may_hold_spaces_or_be_empty(read):
    table = read(
        "city      when              qty\n"
        "New York  2026-03-04 10:00    3\n"
        "Leeds     2026-03-05 11:30\n"
        "New York                     12\n"
    )
    assert table.cells().rows() == [
        ("New York", "2026-03-04 10:00", "3"),
        ("Leeds", "2026-03-05 11:30", None),
        ("New York", None, "12"),
    ]


@pytest.mark.parametrize("inches", ["5 in", '5" pipe'])
def test_lines_allow_for_quoted_breaks(read, inches):
    table = read(f'note,n\n"one\ntwo",1\n\n{inches},2\n"a ""b""",3\n')
    assert table.cells()["note"].to_list() == ["one\ntwo", inches, 'a "b"']
    assert table.lines(np.arange(3)) == [2, 5, 6]
    assert table.place(1).endswith("row 2 (line 5)")


def test_two_spaces_together_can_be_an_empty_cell(read):
    table = read("a b c\n" + "1 2.5 3\n40 5 6\n" * 3 + "7  9\n")
    assert table.values.row(6) == (7, None, 9)


def test_a_short_row_is_kept_and_reported(read):
    table = read(CLEAN.replace("Hull,8,3.75", "Hull,8"))
    assert table.values.row(3) == ("Hull", 8, None)
    assert "line 5" in table.notes[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n,,\n", "is empty"),
        (HEADER + "\n", "no rows"),
        (CLEAN.replace("3.75", "3,75"), "line 5 has 4 cells"),
        (CLEAN.replace("Leeds,3,1.5", "Leeds,3,1,5"), "line 2 has 4 cells"),
        (CLEAN.replace("Hull", '"Hull') + '"York",4,2\n', "never closed, on or just after line 5"),
        (CLEAN + "York,4", "middle of line 8"),
        (CLEAN.replace("Hull", '"Hull'), "never closed, on or just after line 5"),
        (
            "n,city,qty\n" + "4,Leeds,3\n7,York,5\n" * 3 + "York,5\n2,York,1\n",
            r"line 8\) has too few",
        ),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01", "not a table"),
        ("<!DOCTYPE html>\n<p>Sign in</p>\n", "not a table"),
        ("x" * (9 << 20), "line of over 8 MB"),
        ("a," * 30_000 + "\n" + "1," * 30_000, "the limit is 20,000"),
    ],
    ids=range(13),
)
def test_bad_files_get_a_message(read, text, message):
    with pytest.raises(FaroutError, match=message):
        read(text)


@pytest.mark.parametrize("late", ["12", "1.5", "pending", "inf", ""])
def test_a_large_file_is_typed_from_all_its_rows(read, late):
    counts = [str(n % 97) for n in range(150_000)]
    zips = [str(10_000 + n % 40) for n in range(150_000)]
    counts[77_777], zips[88_888] = late, "01234"
    table = read("area,n\n" + "".join(f"{z},{n}\n" for z, n in zip(zips, counts, strict=True)))
    expected = pl.Series(counts).replace("inf", None).cast(pl.Float64, strict=False)
    assert table.series("n").cast(pl.Float64).equals(expected)
    assert (table.words("n") is not None) == late.isalpha()
    assert table.series("area")[88_888] == table.cells()["area"][88_888] == "01234"
    assert table.lines([149_999]) == [150_001]


CELLS = st.text(alphabet='a,"\n ', max_size=30)


@given(st.lists(st.lists(CELLS, min_size=1, max_size=5), max_size=12))
def test_the_quick_count_agrees_with_the_csv_module(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    breaks = [1 + "".join(row).count("\n") for row in rows]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_BLOCK", 128)
        found = records.scan_records(text.getvalue().encode(), 0, ",")
    assert found.widths.tolist() == [len(row) for row in rows]
    assert found.lines.tolist() == np.cumsum([0, *breaks])[:-1].tolist()


def test_awkward_public_files(data_folder):
    for expected in pl.read_csv(data_folder / "csv" / "EXPECTED.csv").iter_rows(named=True):
        path = data_folder / "csv" / expected["file"]
        rows = expected["data_rows"]
        if not expected["header_rows"]:  # Its annotation counts one more row than it has lines.
            rows = len(path.read_bytes().splitlines())
        table = load_table(path)
        assert table.values.shape == (rows, expected["columns"]), path.name
        for cells, column in zip(table.cells(), table.columns, strict=True):
            if cells.count() and cells.str.contains(r"^\s*£?-?[0-9][0-9.,e-]*\s*$").all():
                assert column.kind == "datetime" or table.series(column.name).dtype.is_numeric()
