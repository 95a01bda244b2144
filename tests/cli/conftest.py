from pathlib import Path
from typing import NamedTuple

import pytest

from farout.cli import run


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def farout(capsys, monkeypatch, tmp_path):
    """Run a command line in this process, in a scratch folder, on a terminal 80 columns wide."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def call(*arguments):
        status = run(list(map(str, arguments)))
        out, err = capsys.readouterr()
        lines = [
            x for x in err.splitlines(True) if not x.startswith("Compiling") and "%\n" not in x
        ]
        return Result(status, out, "".join(lines))

    return call


@pytest.fixture
def expenses():
    return Path(__file__).parents[2] / "examples" / "expenses.csv"
