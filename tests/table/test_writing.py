import io

import polars as pl
import pytest

from farout.runtime.errors import FaroutError
from farout.table.writing import csv_text, printable, write_table


def through_csv(cell):
    text = csv_text(pl.DataFrame({"x": [cell]}))
    return pl.read_csv(io.StringIO(text), infer_schema=False).item()


@pytest.mark.parametrize("cell", ["=1+1", "@SUM(A1)", "+A1", "-2+3", "\t=1", " =1", "-A1"])
def test_a_formula_stays_text(cell):
    assert through_csv(cell) == "'" + cell


@pytest.mark.parametrize("cell", ["-5", "-1,200.50", "-$3.20", "-1e-3", "+4", "-3%", "-", "a\nb"])
def test_numbers_and_plain_text_are_unchanged(cell):
    assert through_csv(cell) == cell


def test_control_codes_are_spelt_out():
    assert through_csv("a\x1b[2J\rb") == r"a\x1b[2J\rb"
    assert printable("é\x1b]0;x\x07\n\x9b\u202e") == r"é\x1b]0;x\x07\n\x9b\u202e"


def test_write_table(tmp_path):
    frame = pl.DataFrame({"=name": ["=1"], "n": [-2.5]})
    write_table(frame, tmp_path / "a.parquet")
    write_table(frame, tmp_path / "a.csv")
    assert pl.read_parquet(tmp_path / "a.parquet").equals(frame)
    assert (tmp_path / "a.csv").read_text() == "'=name,n\n'=1,-2.5\n"
    with pytest.raises(FaroutError, match="is an input"):
        write_table(frame, tmp_path / "a.csv", [tmp_path / "a.csv"])
    with pytest.raises(FaroutError, match="ends in"):
        write_table(frame, tmp_path / "a.xlsx")
