import bz2
import gzip
import io
import lzma
import pickle
import subprocess
import sys
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import xlsxwriter

import farout
from farout.runtime.errors import FaroutError
from farout.table import limits
from farout.table.load import load_table
from farout.table.model import ReadOptions
from farout.table.writing import csv_text

FRAME = pl.DataFrame(
    {
        "city": ["Zürich", "Leeds", None, "Leeds"],
        "area": ["01234", "90210", "01234", "01234"],
        "size": [1.25e-11, 0.1234567890123, None, -7.0],
        "seen": [datetime(2026, 3, day, 9, 30) for day in (1, 2, 15, 20)],
    }
)
CSV = FRAME.write_csv().encode()


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(buffer):
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", CSV)


FILES = {
    "a.csv": CSV,
    "windows.csv": CSV.decode().encode("cp1252"),
    "a.csv.gz": gzip.compress(CSV),
    "a.csv.bz2": bz2.compress(CSV),
    "a.csv.xz": lzma.compress(CSV),
    "a.zip": saved(zipped),
    "a.parquet": saved(FRAME.write_parquet),
    "a.arrow": saved(FRAME.write_ipc),
    "a.arrows": saved(FRAME.write_ipc_stream),
    "a.jsonl": saved(FRAME.write_ndjson),
    "a.json": saved(FRAME.write_json),
    "a.xlsx": saved(FRAME.write_excel),
    "odd [1].csv": CSV,
}


@pytest.mark.parametrize("name", FILES)
def test_formats_agree(read, monkeypatch, name):
    assert read(FILES[name], name).values.equals(FRAME)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FILES[name])))
    assert load_table("-").values.equals(FRAME)


@pytest.mark.parametrize("name", [name for name in FILES if not name.endswith(".csv")])
def test_a_truncated_file_is_refused(read, name):
    with pytest.raises(FaroutError, match=name):
        read(FILES[name][: len(FILES[name]) * 3 // 5], name)


def test_a_file_that_unpacks_without_end_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "SAFE_UNPACKED", 1 << 20)
    with pytest.raises(FaroutError, match="200 times its size"):
        read(gzip.compress(b"1,2\n" * (2 << 20)), "a.gz")


def test_json_lines_nest_and_name_their_lines(read):
    table = read('{"a": {"b": 1.5}, "c": 2}\n\n{"a": {"b": NaN}, "c": "n/a"}\n', "a.jsonl")
    assert (table.names, table.values.rows()) == (["a.b", "c"], [(1.5, 2), (None, None)])
    assert table.lines([1]) == [3]
    with pytest.raises(FaroutError, match="nests over"):
        read('{"a":' * 5000 + "1" + "}" * 5000, "a.jsonl")


def test_times_durations_and_errors_in_a_sheet(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["start", "worked", "rate"])
        for line, hours in enumerate([39.5, 8, 41, 400], 2):
            sheet.write(
                line, 1, (9 * 60 + 17 + line) / 1440, book.add_format({"num_format": "hh:mm"})
            )
            sheet.write(line, 2, hours / 24, book.add_format({"num_format": "[h]:mm"}))
            sheet.write_formula(line, 3, "=1/A1", None, "#DIV/0!" if line == 2 else line / 2)
    table = load_table(path)
    assert table.cells().row(0) == ("09:19:00", "39:30:00", "#DIV/0!")
    assert table.series("worked").to_list() == [hours * 3600 for hours in (39.5, 8, 41, 400)]
    assert table.words("rate").to_list() == ["#DIV/0!", None, None, None]


@pytest.mark.parametrize("last", ["2", "NaN"])
def test_a_list_is_written_as_json(read, last):
    table = read(f'{{"t": ["a", null], "v": 1}}\n{{"t": [], "v": {last}}}\n', "a.jsonl")
    assert csv_text(table.cells()[:, :1]) == 't\n"[""a"", null]"\n[]\n'


def test_a_named_index_labels_the_findings():
    frame = pd.DataFrame({"x": [1.5, 2.5, 2.0, 90.0]}, index=list("abcd"))
    assert farout.find(frame, 1, "knn", k=1).ids == [None]
    found = farout.find(frame.rename_axis("shop"), 2, "knn", k=1)
    assert (found.ids[0], found[:1].ids) == ("d", ["d"])


def test_sheets(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("Cover").write_column("A1", ["About", "nothing"])
        sheet = book.add_worksheet("Data")
        sheet.write("B2", "Sales")
        for line, row in enumerate([("k", "n"), ("a", 1), ("b", 4), ("a", 2), ("Total", 7)], 4):
            sheet.write_row(f"B{line}", row)
    table = load_table(path)
    assert (table.values.rows(), table.lines([0])) == ([("a", 1), ("b", 4), ("a", 2)], [5])
    assert "sheet 'Data'" in table.notes[1]
    assert load_table(path, ReadOptions(sheet="Cover")).names == ["About"]
    with pytest.raises(FaroutError, match="Did you mean 'Data'"):
        load_table(path, ReadOptions(sheet="date"))


def test_array_files(read):
    values = np.arange(6, dtype=np.float32).reshape(3, 2)
    assert np.array_equal(read(saved(lambda file: np.save(file, values)), "a.npy").values, values)
    with pytest.raises(FaroutError, match="never loaded"):
        read(saved(lambda file: np.save(file, values.astype(object))), "a.npy")


def test_orca_binary(read):
    rows = [(7, 0.5, 1), (3, -989898, -1), (9, 2.5, 0)]
    content = np.array([3, 1, 1], "<i4").tobytes() + np.array(rows, "<i4,<f4,<i4").tobytes()
    table = read(content, "a.bin")
    assert table.values.rows() == [("7", 0.5, "1"), ("3", None, None), ("9", 2.5, "0")]
    assert table.id_column == "record"


def test_like_files_are_one_table(tmp_path):
    (tmp_path / "part10.csv").write_text("Title\nB;a\n2,5;x\n")
    (tmp_path / "part2.csv").write_text("a,b\nx,1.5\ny,7.25\n")
    (tmp_path / "README.txt").write_text("Not a table.")
    for source in (tmp_path, tmp_path / "part*.csv"):
        table = load_table(source)
        assert table.values.rows() == [("x", 1.5), ("y", 7.25), ("x", 2.5)]
        assert table.place(2).endswith(f"row 3 (line 3 of {tmp_path / 'part10.csv'})")
    (tmp_path / "part3.csv").write_text("a,c\nx,1\n")
    with pytest.raises(FaroutError, match=r"column 'b' and .*part3\.csv does not"):
        load_table(tmp_path)


def test_only_local_files_are_read(tmp_path):
    (tmp_path / "march.csv").touch()
    for name, message in [
        (tmp_path / "marhc.csv", r"Did you mean 'march\.csv'"),
        (tmp_path / "*.tsv", "No file matches"),
        (f"file://{tmp_path}/march.csv", "only local files"),
    ]:
        with pytest.raises(FaroutError, match=message):
            load_table(name)


def test_cells_are_as_the_user_had_them(read):
    table = read('ref, net  sum ,n,n\n007,"$1,200.50",1,2\n008,n/a,3,4\n')
    assert table.cells().columns == ["ref", "net  sum", "n", "n_2"]
    assert table.cells().rows() == [("007", "$1,200.50", "1", "2"), ("008", "n/a", "3", "4")]
    assert pickle.loads(pickle.dumps(table)).values.equals(table.values)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.lazy,
        pl.DataFrame.to_pandas,
        pl.DataFrame.to_arrow,
        pl.DataFrame.to_dicts,
        lambda frame: frame.to_dict(as_series=False),
        lambda frame: frame.to_pandas().astype(object),
        lambda frame: frame.to_pandas().convert_dtypes(),
        lambda frame: frame.to_pandas().astype({"city": "category"}),
        lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
        lambda frame: frame.cast(pl.String),
        lambda frame: frame.with_columns(pl.col("seen").dt.replace_time_zone("Asia/Kolkata")),
        lambda frame: frame.to_pandas().assign(seen=lambda f: f.seen.dt.tz_localize("+05:30")),
    ],
)
def test_frames_agree(convert):
    assert load_table(convert(FRAME)).values.rows() == FRAME.rows()


def test_odd_frames():
    frame = pd.DataFrame([[Decimal("1.5"), [1], date(2026, 3, 1), pd.Timedelta("1min")]] * 2)
    frame.columns = [3, ("a", "b"), "d", "d"]
    table = load_table(frame)
    assert table.names == ["3", "a b", "d", "d_2"]
    assert table.values.row(0) == (1.5, "[1]", date(2026, 3, 1), 60)
    assert load_table(pd.Series([1.5, np.nan])).values.rows() == [(1.5,), (None,)]
    assert load_table([[1.5, "a"], [None, "b"]]).values.rows() == [(1.5, "a"), (None, "b")]


def test_pandas_needs_no_pyarrow():
    script = """
import sys; sys.modules["pyarrow"] = None
import pandas as pd
from farout.table.load import load_table
frame = pd.DataFrame({"a": ["x", None], "b": pd.array([1, None]), "c": pd.Categorical(["u", "v"])})
assert load_table(frame).values.rows() == [("x", 1, "u"), (None, None, "v")]
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arrays_are_not_copied(dtype):
    values = np.arange(20, dtype=dtype).reshape(10, 2)
    table = load_table(values, ReadOptions(ignore=("x0",)))
    assert table.values is values
    assert [column.used for column in table.columns] == [False, True]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros((0, 3)), "no rows"),
        (np.zeros((3, 0)), "no columns"),
        (pd.DataFrame({"a": []}), "no rows"),
        (np.zeros((2, 2, 2)), "3 dimensions"),
        (np.zeros((2, 2), complex), "Complex"),
        (scipy.sparse.eye_array(3), "sparse"),
        (np.array([[1.0], [{}]], object), "holds a dict"),
        ([[1, 2], [3]], "one length"),
        (None, "NoneType"),
    ],
)
def test_bad_data_gets_a_message(data, message):
    with pytest.raises(FaroutError, match=message):
        load_table(data)
