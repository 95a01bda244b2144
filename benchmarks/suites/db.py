"""DB(p, D) outliers against the radius counts of SciPy and scikit-learn."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import KDTree as ScikitTree

import farout
from benchmarks.datasets import named_set
from benchmarks.harness import check, heading, row, summarise_ratios, timed

SETS = ("smtp", "shuttle", "cover", "ALOI", "mnist")
ROWS = 20_000  # The peers' time grows with the square of this.
SHARE_WITHIN = 0.05


def scipy_counts(values, radius):
    return KDTree(values, 32).query_ball_point(values, radius, workers=-1, return_length=True)


def scikit_counts(values, radius):
    count = partial(ScikitTree(values).query_radius, r=radius, count_only=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.concatenate(list(pool.map(count, np.array_split(values, 16))))


def main() -> None:
    columns = ["set", "shape", "SciPy", "scikit-learn", "score", "ratio", "find", "ratio"]
    heading(f"db, with {SHARE_WITHIN:.0%} of pairs within the radius, seconds", columns)
    ratios = []
    for name in SETS:
        values = named_set(name)[:ROWS].astype(np.float64)
        radius = float(np.quantile(np.linalg.norm(values[1:] - values[:-1], axis=1), SHARE_WITHIN))
        settings = {"method": "db", "radius": radius * 1.001, "fraction": 0.999, "scale": "none"}
        farout.find(values[:2000], **settings)
        scoring, scores = timed(partial(farout.score, values, **settings), 0.2)
        finding, found = timed(partial(farout.find, values, **settings), 0.2)
        peers = []
        for peer in (scipy_counts, scikit_counts):
            seconds, counts = timed(partial(peer, values, settings["radius"]), 0.2)
            check(np.array_equal((len(values) - counts) / len(values), scores), f"{name}, scores")
            check(np.array_equal(np.argsort(counts, kind="stable")[:30], found.rows), name)
            peers.append(seconds)
        ratios.append((min(peers) / scoring, min(peers) / finding))
        shape = "{:,} x {}".format(*values.shape)
        row([name, shape, *peers, scoring, ratios[-1][0], finding, ratios[-1][1]])
    summarise_ratios("Every row's count", [ratio for ratio, _ in ratios])
    summarise_ratios("The top 30, with reasons", [ratio for _, ratio in ratios])
