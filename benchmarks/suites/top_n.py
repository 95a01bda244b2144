"""The top 30 by mean distance to 5 neighbours, with checks and reasons, beside the peers."""

from dataclasses import replace

import numba
import numpy as np
import polars as pl

import farout
from benchmarks.datasets import HELD_OUT, SEVEN, named_set
from benchmarks.harness import check, data_path, heading, row, standardised, summarise_ratios, timed
from benchmarks.knn_peers import fastest_peer, nested_loop
from farout.methods.proximity.knn import KNN
from farout.table.matrix import Matrix

N, K = 30, 5


def find(data):
    findings = farout.find(data, n=N, method="knn", k=K)
    check(all(findings.reasons), "a finding has no reason")
    return findings.scores


def beside_the_loop(name, data, numbers, codes):
    find(data)
    nested_loop(numbers[:100], codes[:100], N, K)
    ours, scores = timed(lambda: find(data), budget=0.5)
    loop, loop_scores = timed(lambda: nested_loop(numbers, codes, N, K), budget=0.5)
    check(np.allclose(scores, loop_scores, rtol=1e-4), f"the nested loop on {name}")
    return ours, loop, scores


def loop_on_one_core(numbers, codes):
    """Orca itself has one thread."""
    threads = numba.get_num_threads()
    numba.set_num_threads(1)
    seconds = timed(lambda: nested_loop(numbers, codes, N, K), budget=0.5)[0]
    numba.set_num_threads(threads)
    return seconds


def compare(title, names):
    heading(title, ["Set", "Shape", "farout, s", "Fastest peer", "s", "Ratio", "Loop, s", "Ratio"])
    peer_ratios, loop_ratios, one_core_ratios = [], [], []
    for name in names:
        values = named_set(name)
        no_codes = np.empty((len(values), 0), np.int32)
        ours, loop, scores = beside_the_loop(name, values, values, no_codes)
        peer, seconds, peer_scores = fastest_peer(values, K)
        check(np.allclose(scores, np.sort(peer_scores)[::-1][:N], rtol=1e-3), f"{peer} on {name}")
        peer_ratios.append(seconds / ours)
        loop_ratios.append(loop / ours)
        one_core_ratios.append(loop_on_one_core(values, no_codes) / ours)
        shape = "{:,} x {}".format(*values.shape)
        row([name, shape, ours, peer, seconds, peer_ratios[-1], loop, loop_ratios[-1]])
    summarise_ratios("Against the fastest peer", peer_ratios)
    summarise_ratios("Against the nested loop", loop_ratios)
    summarise_ratios("Against the nested loop on one core", one_core_ratios)


def adult():
    """The 4 numbers and 9 categories of Orca's example. The loop gets them ready encoded."""
    frame = pl.read_csv(data_path("adult/adult.data"), has_header=False)
    frame = frame.drop(frame.columns[2], frame.columns[4])
    text = frame.select(pl.col(pl.String).rank("dense").cast(pl.Int32))
    numbers = standardised(frame.select(pl.exclude(pl.String)).to_numpy())
    codes = np.random.default_rng(0).permutation(text.to_numpy(order="c"))  # The same shuffle.
    heading("Top 30 of Adult's mixed columns", ["Given as", "farout, s", "Loop, s", "Ratio"])
    forms = {
        "a frame of text": frame,
        "a frame of categoricals": frame.cast({pl.String: pl.Categorical}),
    }
    for form, data in forms.items():
        ours, loop, scores = beside_the_loop("Adult", data, numbers, codes)
        row([form, ours, loop, loop / ours])
    matrix = Matrix.from_arrays(numbers, codes)
    search(matrix)
    ours, found = timed(lambda: search(replace(matrix)))
    check(np.allclose([each.score for each in found], scores, rtol=1e-4), "the encoded Adult")
    row(["the loop's own arrays (no typing or wording)", ours, loop, loop / ours])
    print(f"\nThe nested loop on one core: {loop_on_one_core(numbers, codes):.3f} s")


def search(matrix):
    method = KNN(k=K)
    method.fit(matrix)
    return method.find(matrix, N)


def main():
    compare("Top 30, k = 5", SEVEN)
    adult()
    compare("Top 30, k = 5, on sets not used in tuning", HELD_OUT)
