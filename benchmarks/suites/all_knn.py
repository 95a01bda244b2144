"""Every row's mean distance to its 20 nearest neighbours, beside the peers."""

from functools import partial

import numpy as np

import farout
from benchmarks.datasets import HELD_OUT, SEVEN, named_set
from benchmarks.harness import check, heading, row, summarise_ratios, timed
from benchmarks.knn_peers import fastest_peer

K = 20


def compare(title, names):
    heading(title, ["Set", "farout, s", "Fastest peer", "s", "Ratio"])
    ratios = []
    for name in names:
        values = named_set(name)
        farout.score(values[:100], method="knn", k=K)
        ours, scores = timed(partial(farout.score, values, method="knn", k=K))
        peer, seconds, peer_scores = fastest_peer(values, K)
        # Peers that multiply float32 matrices blur small distances.
        check(np.allclose(scores, peer_scores, rtol=1e-3, atol=0.05), f"{peer} on {name}")
        ratios.append(seconds / ours)
        row([name, ours, peer, seconds, ratios[-1]])
    summarise_ratios("Against the fastest peer", ratios)


def main():
    compare("All rows' 20 nearest neighbours", SEVEN)
    compare("All rows' 20 nearest neighbours, on sets not used in tuning", HELD_OUT)
