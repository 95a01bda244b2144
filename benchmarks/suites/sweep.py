"""Every method through the functions, the estimator and the command, on generated tables.

Each method and table gets a process of its own, so that peak memory is its own and a slow corner
can be cut off. Narrow it with FAROUT_METHODS=knn,lof or FAROUT_ROWS=1000,100000.
"""

import json
import os
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import polars as pl

import farout
from benchmarks.harness import heading, row
from farout.methods.registry import METHODS

PATIENCE = 40  # Seconds for all three interfaces together.
SHAPES = {"narrow": (4, 0), "wide": (50, 0), "mixed": (6, 4)}  # Numbers and categories.
SETTINGS = {
    "supervised": {"labels": "known"},
    "semisupervised": {"labels": "known"},
    "group": {"context": "site"},
    "markov": {"event": "site", "by": "user"},
    "automaton": {"event": "site", "by": "user"},
    "discord": {"window": 50},
}


def table(rows, shape, settings):
    """Positive, skewed numbers that follow three factors, and categories of falling frequency."""
    rng, (numbers, categories) = np.random.default_rng(rows), SHAPES[shape]
    logs = rng.normal(size=(rows, 3)) @ rng.normal(0, 0.3, (3, numbers))
    frame = pl.DataFrame(np.exp(logs + rng.normal(0, 0.1, logs.shape)), orient="row")
    labels = pl.Series([f"type {letter}" for letter in "abcdefgh"])
    names = [f"kind_{j}" for j in range(categories)] + ["site"] * ("site" in settings.values())
    for name in names:
        frame = frame.with_columns(labels.gather(rng.geometric(0.4, rows) % 8).alias(name))
    if "by" in settings:
        frame = frame.with_columns(user=pl.int_range(rows) // 20)
    if "labels" in settings:
        known = np.where(rng.random(rows) < 0.2, logs[:, 0] > logs[:, 0].std(), np.nan)
        frame = frame.with_columns(known=pl.Series(known).fill_nan(None))
    return frame


def seconds(run):
    start = perf_counter()
    run()
    return perf_counter() - start


def run_command(path, method, settings, **environment):
    options = [f"--set={name}={value}" for name, value in settings.items()]
    command = [sys.executable, "-m", "farout", path, "--method", method, *options]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def measure(method, rows, shape, folder):
    """Seconds for `score`, `fit` and the command, and peak megabytes before the command."""
    settings = SETTINGS.get(method, {})
    estimator = getattr(farout, METHODS[method][1])(**settings)
    frame, path = table(rows, shape, settings), Path(folder) / "table.parquet"
    estimator.fit(frame.head(500))
    score = partial(farout.score, frame, method, **settings)
    times = [seconds(score), seconds(partial(estimator.fit, frame))]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    frame.write_parquet(path)
    return [*times, seconds(partial(run_command, path, method, settings)), round(peak)]


def measure_apart(method, rows, shape):
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", __name__, method, str(rows), shape, folder]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            return [f"over {PATIENCE} s in all", "", "", ""]
    if done.returncode:
        return [done.stderr.strip().splitlines()[-1], "", "", ""]
    return json.loads(done.stdout)


def first_run(method):
    settings = SETTINGS.get(method, {})
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.parquet"
        table(1000, "mixed", settings).write_parquet(path)
        return seconds(partial(run_command, path, method, settings, NUMBA_CACHE_DIR=folder))


def main():
    methods = os.environ.get("FAROUT_METHODS", ",".join(METHODS)).split(",")
    sizes = map(int, os.environ.get("FAROUT_ROWS", "1000,100000,1000000").split(","))
    for rows in sizes:
        columns = ["Method", "Table", "score, s", "Estimator, s", "Command, s", "Peak, MB"]
        heading(f"{rows:,} rows", columns)
        for method in methods:
            for shape in SHAPES:
                row([method, shape, *measure_apart(method, rows, shape)])
    heading("The first run of the command, which compiles", ["Method", "Seconds"])
    for method in methods:
        row([method, first_run(method)])


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], int(sys.argv[2]), *sys.argv[3:])))
