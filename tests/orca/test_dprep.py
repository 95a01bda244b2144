import os
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farout import FaroutError
from farout.cli.orca import run_dprep
from farout.orca.fields import parse_fields
from farout.orca.records import RecordParser
from farout.orca.scaling import fit_scaling
from farout.orca.text import whole_lines
from farout.orca.weights import parse_weights
from farout.table.orca_binary import read_orca_binary

MIXED = "town: discrete.\nx: continuous.\nnote: ignore\n\n% sizes\nsize: s, m, l. % listed\n"
NUMBER = "x: continuous."


def column(flags, values, dprep):
    dprep("\n".join(map(str, values)), NUMBER, f"-norand {flags}")
    return read_orca_binary("a.bin").numbers[:, 0].tolist()


def test_first_rows_of_adult_match_the_original_byte_for_byte(dprep, data_folder, folder):
    adult = data_folder / "adult"
    lines = (adult / "adult.data").read_text().splitlines(keepends=True)
    dprep("".join(lines[:200]), (adult / "adult.fields").read_text(), "-norand")
    assert (folder / "a.bin").read_bytes() == (adult / "first200.bin").read_bytes()
    assert (folder / "weights").read_bytes() == (adult / "adult.weights").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_columns_codes_and_ids_however_the_file_is_saved(dprep, folder, encoding, ending):
    data = 'Köln , 1.5,",l\n\n?,?,b, ?\nKäln,,c,m.\nKöln,\t-2e1 ,,groß\n'
    fields = MIXED.replace("s, m", "groß, m").replace("x:", "net  pay:")
    dprep(*(text.replace("\n", ending).encode(encoding) for text in (data, fields)))
    rows = read_orca_binary("a.bin")
    assert rows.ids.tolist() == [1, 3, 4, 5]
    assert rows.numbers.tolist() == [[1.5], [-989898], [-989898], [-20]]
    assert rows.codes.tolist() == [[2, 0], [-1, -1], [1, 1], [0, 0]]
    assert (folder / "weights").read_text() == "net_pay 1.0\nsize 0.4\ntown 0.4\n"


@pytest.mark.parametrize(
    ("flags", "values", "expected"),
    [
        ("", [10, 1, 2, 3], [1, 0, 1 / 9, 2 / 9]),
        ("-s01", [1e12, 1e12 + 1, "?", 1e12 + 4], [0, 0.25, -989898, 1]),
        ("-sstd", [1e12 + 1, 1e12 + 2, "?", 1e12 + 3], [-1, 0, -989898, 1]),
        ("-sstd", [0.1] * 7, [0] * 7),
        ("-sstd", [5], [0]),
        ("-s01", [7, 7, "?"], [0, 0, -989898]),
        ("-sstd", ["?", "?"], [-989898] * 2),
        ("-sstd -snone -m -1e30", [3, "?"], [3, -1e30]),
        ("-m -9", [2, -9, "?", 4], [0, -9, -9, 1]),
        ("-i 5 -rf 10 -cleanf -cleand -cleann", [2, 4], [0, 1]),
    ],
)
def test_scaling(dprep, flags, values, expected):
    assert column(flags, values, dprep) == np.float32(expected).tolist()


def test_a_value_scaled_onto_the_marker_does_not_become_missing(dprep):
    low, missing, _ = column("-m 0", [1, "?", 3], dprep)
    assert missing == 0 < low < 1e-40


def test_scaling_in_batches_equals_scaling_at_once():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((90, 3)) < 0.3, np.nan, np.sort(rng.normal(1e9, 3, (90, 3)), 0))
    scaling = fit_scaling(np.split(values, [1, 2, 40]), 3, "standard")
    np.testing.assert_allclose(scaling.center, np.nanmean(values, 0), rtol=1e-14)
    np.testing.assert_allclose(scaling.spread, np.nanstd(values, 0, ddof=1), rtol=1e-6)


def test_ids_travel_with_their_rows_in_a_seeded_shuffle(dprep):
    def ids(flags):
        dprep("\n".join(map(str, range(1, 51))), NUMBER, f"-snone {flags}")
        rows = read_orca_binary("a.bin")
        assert rows.numbers[:, 0].tolist() == rows.ids.tolist()
        return rows.ids.tolist()

    assert ids("") == ids("-rand -seed 0") != ids("-seed 1")
    assert ids("") != sorted(ids("")) == ids("-norand")


def test_malformed_rows_are_skipped_and_reported(dprep):
    notes = dprep("a,1,x,s\nb,2\nc,3,x,huge\nd,4,x,m,9\ne,5,x,l\n" + "z\n" * 20, MIXED)
    rows = read_orca_binary("a.bin")
    assert (rows.ids.tolist(), rows.codes.tolist()) == ([1, 5], [[0, 0], [2, 1]])
    assert "line 2 of a.data: it has 2 values, not 4" in notes
    assert "line 3 of a.data: it has 'huge', which is not listed for 'size'" in notes
    assert "Skipped 23 lines in all" in notes


@pytest.mark.parametrize(
    ("data", "fields", "flags", "message"),
    [
        ("a,1,x,s\nb,two,x,s", MIXED, "", r"a.data, line 2, column 2 \('x'\): 'two' is not a"),
        ("x\n1", NUMBER, "", "no header"),
        ("1\nnan", NUMBER, "", "line 2.*not a number"),
        ("1\n-inf", NUMBER, "", "line 2.*infinite"),
        ("1\n1e39", NUMBER, "", "line 2.*beyond"),
        ("", NUMBER, "", "a.data has no rows"),
        (" \n\n", NUMBER, "", "a.data has no rows"),
        ("1,2", NUMBER, "", "No row of a.data .* line 1 has 2 values, not 1"),
        ("1", "x: continous.", "", "'1', which is not listed for 'x'"),
        (b"\1\0\0\0\2\0\0\0", NUMBER, "", "a.data is not a text file"),
        ("1", "% nothing", "", "a.fields describes no column"),
        ("1", "x: ignore.", "", "ignores every column"),
        ("1", "\nx continuous.", "", "a.fields, line 2"),
        ("1", NUMBER, "-seed x", "-seed: give a whole number"),
        ("1", NUMBER, "-m", "-m: give a number"),
        ("1", NUMBER, "-fast", "Unrecognized arguments: -fast"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(dprep, data, fields, flags, message):
    with pytest.raises(FaroutError, match=message):
        dprep(data, fields, flags)
    assert sorted(os.listdir()) == ["a.data", "a.fields"]


def test_edited_weights_are_never_lost(dprep, folder):
    for edit, backup in (("x 2\n", "weights.bak"), ("x 3\n", "weights.bak1")):
        (folder / "weights").write_text(edit)
        assert f"kept as {backup}." in dprep("1", NUMBER)
    assert "kept" not in dprep("1", NUMBER)
    kept = {path.name: path.read_text() for path in folder.glob("weights*")}
    assert kept == {"weights": "x 1.0\n", "weights.bak": "x 2\n", "weights.bak1": "x 3\n"}


@pytest.mark.parametrize("line", ["d f ./d", "d f f", "d f weights", "weights f out", "none f out"])
def test_inputs_are_never_overwritten(folder, line):
    files = {"d": "1", "f": NUMBER, "weights": "2"}
    for name, text in files.items():
        (folder / name).write_text(text)
    with pytest.raises(FaroutError):
        run_dprep(line.split())
    assert {path.name: path.read_text() for path in folder.iterdir()} == files


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from farout.cli.orca import *; run_orca(['-h']); run_dprep(['--help']); "
        "assert not {'numpy', 'polars', 'numba'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert b"-dmr X" in shown
    assert b"-norand" in shown


def parse_slowly(text):
    rows, towns = [], {}
    for number, line in enumerate(text.split("\n"), 1):
        cells = [cell.strip().replace("?", "") for cell in line.split(",")]
        if len(cells) == 4 and cells[3] in ("", "s", "m", "l"):
            town = towns.setdefault(cells[0], len(towns)) if cells[0] else -1
            size = "sml".index(cells[3]) if cells[3] else -1
            rows.append([number, float(cells[1] or "nan"), size, town])
    return rows


WORDS = st.sampled_from(["s", " m", "l\t", "?", "", " ", "é", '"', "#", "x^"])
ROWS = st.tuples(WORDS, st.sampled_from(["1", " -2.5e3 ", "?", ""]), WORDS, WORDS)
LINES = st.one_of(ROWS, ROWS, st.lists(WORDS, max_size=3), st.lists(WORDS, min_size=5, max_size=6))


@given(st.lists(LINES.map(",".join), max_size=12), st.sampled_from([1, 25, 1000]), st.booleans())
def test_batches_of_any_size_parse_as_a_plain_loop_does(lines, size, ended):
    text = "\n".join([*lines, "a,1,b,s"]) + "\n" * ended
    batches = RecordParser(parse_fields(MIXED, "f"), "d", -989898).parse(whole_lines(text, size))
    found = [np.column_stack([each.ids, each.numbers, each.codes]) for each in batches]
    np.testing.assert_array_equal(np.concatenate(found), parse_slowly(text))


PIECES = [
    *",,,\n\n\n:.%? \t\"'#-e1209sml\x1b\x85\u2028\ufeff",
    "continuous",
    "discrete",
    "x^",
    "inf",
]
NOISE = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@settings(max_examples=150)
@given(NOISE, st.one_of(NOISE, st.sampled_from([MIXED, NUMBER, "a: discrete", "a: 1\nb: ignore"])))
def test_any_text_is_parsed_or_refused(data, fields):
    with suppress(FaroutError):
        assert min(parse_weights(data, "w").values) >= 0
    with suppress(FaroutError):
        for rows in RecordParser(parse_fields(fields, "f"), "d", 0).parse(whole_lines(data, 9)):
            assert len(rows.ids) == len(rows.numbers) == len(rows.codes) > 0
            assert rows.ids.max() <= data.count("\n") + 1
            assert not np.isinf(rows.numbers).any()
