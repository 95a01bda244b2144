"""The exact top 30 with `--memory 500MB`, beside the same command with room for the whole table.

It needs 16 GB of memory and 12 GB in the temporary folder. Times are of the whole process.
"""

import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import check, heading, row
from benchmarks.large_tables import run_command, write_numbers, write_orders

MILLION = 1_000_000
TABLES = [
    *(("Gaussian", rows) for rows in (5, 15, 50)),
    *((shape, 10) for shape in ("sorted", "uniform", "duplicates", "mixed CSV")),
]


def write(folder: Path, shape: str, rows: int) -> Path:
    """In another process, because a command's peak memory starts from that of its parent."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(write_here, folder, shape, rows).result()


def write_here(folder: Path, shape: str, rows: int) -> Path:
    if shape == "mixed CSV":
        write_orders(path := folder / "rows.csv", rows)
    else:
        write_numbers(path := folder / "rows.parquet", rows, shape)
    return path


def top(run):
    outliers = run.result["outliers"]
    return [(each["row"], each["neighbors"]) for each in outliers], [o["score"] for o in outliers]


def main():
    columns = ["Table", "Million rows", "File, GB", "In memory, s", "Peak, GB", "Streamed, s"]
    heading("Top 30 by knn", [*columns, "Peak, GB", "Ratio", "Passes", "Scratch"])
    with TemporaryDirectory() as name:
        for shape in ("Gaussian", "mixed CSV"):  # Compile.
            for memory in ("1MB", "1TB"):
                run_command(write(Path(name), shape, 20_000), "--method", "knn", "--memory", memory)
        for shape, millions in TABLES:
            path = write(Path(name), shape, millions * MILLION)
            whole, streamed = (
                run_command(path, "--method", "knn", "--memory", memory)
                for memory in ("1TB", "500MB")
            )
            (rows, scores), (our_rows, our_scores) = top(whole), top(streamed)
            check(rows == our_rows and np.allclose(scores, our_scores, 1e-9, 0), shape)
            work = re.search(r"in (\S+) passes, with (.*) of", streamed.result["notes"][-1])
            figures = [whole.seconds, whole.peak / 1e9, streamed.seconds, streamed.peak / 1e9]
            ratio = streamed.seconds / whole.seconds
            row([shape, millions, path.stat().st_size / 1e9, *figures, ratio, *work.groups()])
