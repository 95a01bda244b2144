import json
from dataclasses import asdict
from datetime import date

import numpy as np
import polars as pl
import pytest

from farout.runtime.errors import FaroutError
from farout.table.encoding import fit_encoding
from farout.table.features import UNSEEN
from farout.table.load import load_table
from farout.table.model import Column

FITTED = """ref;day;sum;city;paid;unit;spare
A1;25/03/2026;1,5;New York;yes;7;
A2;26/03/2026;2.000,25;Leeds;no;7;
A3;27/03/2026;3;New York;yes;7;
"""


@pytest.fixture
def fitted(read):
    table = read(FITTED)
    saved = json.loads(json.dumps([asdict(column) for column in table.columns]))
    return tuple(Column(**column) for column in saved), fit_encoding(table)[0]


def test_one_row_is_read_as_the_fitted_table_was(read, fitted):
    table = read(
        "PAID,Sum,extra,city,day,ref\nTRUE,1.234,5,NEW  york,01/04/2026,9\n", like=fitted[0]
    )
    assert table.values.select("sum", "day", "ref", "unit").row(0) == (
        1234,
        date(2026, 4, 1),
        "9",
        7,
    )
    assert (table.id_column, table.column("extra").used) == ("ref", False)
    assert fitted[1].encode(table).codes.tolist() == [[0, 0]]
    assert table.cells().columns == ["PAID", "Sum", "extra", "city", "day", "ref"]


def test_evidence_in_the_new_table_wins(read, fitted):
    text = "day,sum,city,paid,spare\n04/01/2026,1.234,Hull,n,3\n04/13/2026,2.5,,no,4\n"
    table = read(text, like=fitted[0])
    assert table.values.select("sum", "day").row(0) == (1.234, date(2026, 4, 1))
    assert fitted[1].encode(table).codes.tolist() == [[UNSEEN, 1], [UNSEEN, 1]]
    assert not table.column("spare").used


def test_blank_and_changed_cells(fitted):
    row = {"day": [None], "sum": [None], "city": [None], "paid": [True], "unit": [8]}
    matrix = fitted[1].encode(load_table(pl.DataFrame(row), like=fitted[0]))
    assert np.array_equal(matrix.numbers, [[np.nan, np.nan, 8]], equal_nan=True)


def test_a_missing_column_is_named(read, fitted):
    with pytest.raises(FaroutError, match=r"no column 'sum'.*'sums'"):
        read("day,sums,city,paid\n01/04/2026,1,Hull,no\n", like=fitted[0])


def test_nameless_columns_match_by_position(read, fitted):
    table = read("B1;01/04/2026;4,5;Hull;no;7;\n", like=fitted[0])
    assert table.series("sum").to_list() == [4.5]
    named = pl.DataFrame({"b": [1.5, 2.5], "a": [7.5, 9.0]})
    assert load_table(np.ones((1, 2)), like=load_table(named).columns).names == ["b", "a"]
    columns = load_table(np.ones((3, 2))).columns
    assert load_table(named, like=columns).series("x1").to_list() == [7.5, 9.0]
    with pytest.raises(FaroutError, match="has 3 columns, but the fitted table had 2"):
        load_table(np.ones((1, 3)), like=columns)
