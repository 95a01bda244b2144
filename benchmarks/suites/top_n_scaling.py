"""How the top-30 search grows from 1 to 10 million rows of 10 float32 columns."""

import tracemalloc
from functools import partial

import numpy as np

import farout
from benchmarks.harness import heading, row, timed

COLUMNS = 10


def gaussian(rng, rows):
    return rng.standard_normal((rows, COLUMNS), np.float32)


def sorted_gaussian(rng, rows):
    values = gaussian(rng, rows)
    return values[np.argsort(values[:, 0])]


def uniform(rng, rows):
    return rng.random((rows, COLUMNS), np.float32)


def duplicates(rng, rows):
    return gaussian(rng, rows // 20)[rng.integers(0, rows // 20, rows)]


INPUTS = {
    "Gaussian": gaussian,
    "Gaussian, sorted": sorted_gaussian,
    "Uniform": uniform,
    "95% duplicates": duplicates,
}


def main():
    columns = ["Input", "1 million, s", "10 million, s", "Growth", "Peak memory over the input's"]
    heading("Top 30 as rows grow. The peak includes the input", columns)
    rng = np.random.default_rng(0)
    farout.find(gaussian(rng, 100), method="knn")
    for name, make in INPUTS.items():
        seconds = []
        for rows in (1_000_000, 10_000_000):
            values = make(rng, rows)
            find = partial(farout.find, values, method="knn")
            seconds.append(timed(find, budget=rows / 2e6 if rows > 1e6 else 1)[0])
        tracemalloc.start()  # Kernels allocate nothing, so this sees all of it.
        find()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row([name, *seconds, seconds[1] / seconds[0], 1 + peak / values.nbytes])
