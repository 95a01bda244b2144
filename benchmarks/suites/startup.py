"""How long the command keeps a user waiting: for help, on a warm run, and on the first run."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from benchmarks.harness import check, data_path, heading, row

ROUNDS = 5
FAROUT = (sys.executable, "-m", "farout")

# The least that any such command must do.
FLOOR = """
import sys

import cyclopts
import numba
import numpy as np
import polars as pl
import rich.console


@numba.njit(cache=True)
def total(values):
    result = 0.0
    for value in values:
        result += value
    return result


frame = pl.read_csv(sys.argv[1], has_header=False)
print(total(np.array(frame[:, 0], np.float64)))
"""


def launch(*command: object, **variables: str) -> tuple[float, subprocess.CompletedProcess[str]]:
    """Time a whole process, with bytecode kept as it is in an installed package."""
    environment = os.environ | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    start = perf_counter()
    done = subprocess.run(
        list(map(str, command)), env=environment, capture_output=True, text=True, check=True
    )
    return perf_counter() - start, done


def main() -> None:
    adult = data_path("adult/adult.data")
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "floor.py")
        script.write_text(FLOOR)
        cache = {"NUMBA_CACHE_DIR": str(Path(folder, "cache"))}
        commands = {
            "help": (*FAROUT, "--help"),
            "floor": (sys.executable, script, adult),
            "default": (*FAROUT, adult),
            "knn": (*FAROUT, adult, "--method", "knn"),
        }
        first_seconds, first = launch(*commands["default"], **cache)
        check("Compiling" in first.stderr, "the first run does not say why it is slow")
        launch(*commands["floor"], **cache)
        found = json.loads(launch(*commands["knn"], "--format", "json", **cache)[1].stdout)
        with adult.open(newline="") as file:
            check(found["rows_read"] == sum(map(bool, csv.reader(file))), "the number of rows")

        # Taking turns spreads the machine's moods evenly over the commands.
        best = dict.fromkeys(commands, float("inf"))
        for _ in range(ROUNDS):
            for name, command in commands.items():
                seconds, done = launch(*command, **cache)
                best[name] = min(best[name], seconds)
                check(name != "default" or done.stdout == first.stdout, "warm and first runs")

    heading("Start-up, as a whole process", ["Command", "Seconds", "Times the floor", "Limit"])
    row(["`farout --help`", best["help"], "", "0.3 s"])
    row(["Floor: import the libraries, read Adult, call one cached kernel", best["floor"], 1, ""])
    row(["`farout adult.data`", best["default"], best["default"] / best["floor"], "1.2 times"])
    row(["`farout adult.data --method knn`", best["knn"], best["knn"] / best["floor"], "1.2 times"])
    row(["`farout adult.data`, the first run", first_seconds, "", "15 s"])
