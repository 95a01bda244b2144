import csv
import io
import json
import re
import runpy
from pathlib import Path

import polars as pl
import pytest
from rich.cells import cell_len

from farout import find
from farout.methods.registry import METHODS

KNN = ("--method", "knn")


def records(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_the_table_gives_place_id_and_reason_within_80_columns(farout, expenses):
    status, out, err = farout(expenses, *KNN)
    assert status == 0
    assert re.search(r"^ +1 +[\d.]+ +88 +89 +E-0088", out, re.MULTILINE)
    assert "amount is $27,450; its neighbours have" in out
    assert max(map(len, out.splitlines())) <= 80
    assert "600 rows" in err
    assert "600 rows" not in out
    assert farout("find", expenses, *KNN).out == out


def test_users_text_stays_text_on_a_terminal(farout):
    rows = [f"{i % 3},plain" for i in range(20)] + [f"1,\x1b[31m[bold]{'字' * 90}"]
    Path("t.csv").write_text("\n".join(["x,ta\x1b[2Jg", *rows]), "utf-8")
    for command in (["find", *KNN], ["find", *KNN, "--format", "csv"], ["columns"]):
        _, out, err = farout(*command, "t.csv", "--kind", "ta\x1b[2Jg=category")
        assert "\x1b" not in out + err
        assert r"ta\x1b[2Jg" in out
    out = farout("t.csv", *KNN, "--kind", "ta\x1b[2Jg=category").out
    assert r"\x1b[31m[bold]" in out
    assert max(map(cell_len, out.splitlines())) <= 80


def test_options_mean_what_the_python_arguments_mean(farout, expenses):
    options = "-n 4 -k 3 --set aggregate=kth --weight units=2.5 --ignore tax --ignore city"
    options += " --kind units=category --scale range --threads 1 --seed 3 --format json"
    expected = find(
        expenses,
        n=4,
        method="knn",
        k=3,
        aggregate="kth",
        weights={"units": 2.5},
        ignore=["tax", "city"],
        kinds={"units": "category"},
        scale="range",
    )
    assert json.loads(farout(*KNN, *options.split(), expenses).out) == expected.to_dict()


def test_ambiguous_dates_and_decimals_can_be_settled(farout):
    Path("t.csv").write_text('day,size\n03/04/2025,"1,250"\n05/06/2025,"2,500"\n')
    out = farout("columns", "t.csv", "--day-first", "--decimal", ",").out
    assert re.search(r"2025-04-03.*1,25 ", out, re.DOTALL)
    assert "2025-03-04" in farout("columns", "t.csv", "--month-first").out


def test_score_keeps_every_cell(farout, expenses):
    assert farout("score", expenses, *KNN, "-o", "out.csv").out == ""
    scored = records(Path("out.csv").read_text())
    assert scored == records(farout("score", expenses, *KNN).out)
    assert (scored[87]["outlier"], scored[0]["outlier"]) == ("true", "false")
    theirs = [{k: v for k, v in row.items() if k not in ("score", "outlier")} for row in scored]
    assert theirs == records(expenses.read_text())
    farout("score", expenses, *KNN, "-o", "out.parquet")
    assert pl.read_parquet("out.parquet")["score"].arg_max() == 87


@pytest.mark.parametrize("command", [["score", "-o"], ["fit", "-o"], ["find", "--report"]])
def test_no_output_replaces_an_input(farout, expenses, command):
    Path("folder").mkdir()
    Path("folder/in.csv").write_text(expenses.read_text())
    for source in ("folder/in.csv", "folder"):
        status, _, err = farout(*command, "folder/in.csv", source, *KNN)
        assert (status, "is an input" in err) == (2, True)
    assert Path("folder/in.csv").read_text() == expenses.read_text()


def test_a_saved_model_judges_as_the_reference_does(farout, expenses):
    header, *lines = expenses.read_text().splitlines()
    Path("old.csv").write_text("\n".join([header, *lines[100:400]]))
    Path("new.csv").write_text("\n".join([header, *lines[:100]]))
    assert farout("fit", "old.csv", *KNN, "--ignore", "tax", "-o", "m.farout").status == 0
    saved = farout("new.csv", "--model", "m.farout", "--format", "csv", "--report", "r.html")
    direct = farout("new.csv", *KNN, "--ignore", "tax", "--reference", "old.csv", "--format", "csv")
    assert saved.out == direct.out
    assert records(saved.out)[0]["claim"] == "E-0088"
    assert "Nearest fitted rows" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize("command", ["find", "score"])
def test_fail_on_outliers(farout, expenses, command):
    failed = farout(command, expenses, *KNN, "--fail-on-outliers")
    assert (failed.status, "E-0088" in failed.out) == (1, True)
    assert (
        farout(command, expenses, *KNN, "--fail-on-outliers", "--set", "threshold=99").status == 0
    )


def test_evaluate_compares_methods(farout):
    rows = [f"{i % 7}.5,{i % 5}.25,0" for i in range(60)] + ["90.5,80.25,1"]
    Path("t.csv").write_text("\n".join(["x,y,bad", *rows]))
    command = ("evaluate", "t.csv", "--labels", "bad", "--method", "knn,lof")
    results = json.loads(farout(*command, "--format", "json").out)["methods"]
    assert {each["method"]: each["roc_auc"] for each in results} == {"knn": 1, "lof": 1}
    assert re.search(r"^knn +1.000 +1.000 +1.000", farout(*command).out, re.MULTILINE)


def test_columns_says_what_is_left_out(farout, expenses):
    out = farout("columns", expenses, "--ignore", "tax").out
    assert re.search(r"^tax +number .* left out: ignored", out, re.MULTILINE)
    listed = records(farout("columns", expenses, "--format", "csv").out)
    assert [each["kind"] for each in listed[:3]] == ["id", "datetime", "category"]


def test_methods_lists_them_all_and_describes_each(farout):
    out = farout("methods").out
    assert re.findall(r"^  (\w+)", out, re.MULTILINE) == list(METHODS)
    for name in METHODS:
        assert max(map(len, farout("methods", name).out.splitlines())) <= 80
    assert re.search(r"^aggregate +mean ", farout("methods", "knn").out, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv", "absent.csv"),
        ("empty.csv", "empty.csv"),
        ("find", "FILE"),
        ("colums t.csv", "Did you mean 'columns'"),
        ("t.csv other.csv", "'other.csv' is one argument too many"),
        ("t.csv --formt csv", "Did you mean --format"),
        ("t.csv -n many", "-n"),
        ("t.csv -n 0", "1 or more"),
        ("t.csv --method lfo", "no method 'lfo'"),
        ("t.csv --method knn -k 50", "50"),
        ("t.csv --method knn -k 1 --set k=2", "Keep one"),
        ("t.csv --method knn --set aggregat=kth", "Did you mean 'aggregate'"),
        ("t.csv --set n=3", "Use -n"),
        ("t.csv --set k", "as in k=10"),
        ("t.csv --weight size=-1", "0 or more"),
        ("t.csv --weight size=heavy", "must be a number"),
        ("t.csv --ignore sise", "Did you mean 'size'"),
        ("t.csv --kind size=nmber", "number"),
        ("t.csv --threads 0", "threads"),
        ("t.csv --model t.csv", "t.csv"),
        ("t.csv --report nowhere/r.html", "no folder nowhere"),
        ("score t.csv -o out.xlsx", ".parquet"),
        ("fit t.csv", "--output"),
        ("methods lfo", "no method 'lfo'"),
    ],
)
def test_bad_input_gets_one_plain_line(farout, arguments, cause):
    Path("empty.csv").touch()
    Path("t.csv").write_text("size,age\n1.5,2\n3.5,1\n9.5,7\n")
    status, out, err = farout(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_the_example_is_what_its_generator_writes(farout, expenses):
    generator = runpy.run_path(expenses.with_name("make_expenses.py"))
    generator["write_expenses"](Path("again.csv"))
    assert Path("again.csv").read_text() == expenses.read_text()
