"""One single-threaded Dask worker beside two, on a job that takes one about a minute."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from distributed import Client

import farout
from benchmarks.harness import check, heading, row
from benchmarks.large_tables import write_numbers
from farout.scale.cluster import local_cluster

ROWS, COLUMNS = 1_800_000, 10


def main():
    title = f"Exact knn scores of {ROWS:,} Gaussian rows by {COLUMNS} columns, from Parquet"
    heading(title, ["Workers", "Seconds", "Speed-up"])
    with TemporaryDirectory() as name:
        small, large = Path(name, "small.parquet"), Path(name, "large.parquet")
        write_numbers(small, 50_000, columns=COLUMNS)
        write_numbers(large, ROWS, columns=COLUMNS)
        runs = []
        for workers in (1, 2):
            with local_cluster(workers, Path(name)) as cluster, Client(cluster) as client:
                farout.score(small, "knn", client=client, memory="1MB")  # Load the kernels.
                start = perf_counter()
                scores = farout.score(large, "knn", client=client, memory="500MB")
                runs.append((perf_counter() - start, scores))
            check(np.array_equal(scores, runs[0][1]), f"{workers} workers")
            row([workers, runs[-1][0], runs[0][0] / runs[-1][0]])
