"""Rows that are odd in three columns of a hundred: how many each method puts on top."""

import numpy as np

import farout
from benchmarks.harness import heading, row
from benchmarks.planted_subspaces import broken_factors, empty_corner, hidden_parity, hidden_plane

SEEDS = range(101, 104)  # None of these was used in tuning.
METHODS = ("pca", "grid", "subspace", "knn", "iforest")
CASES = {
    "off five factors (for pca)": broken_factors,
    "in an empty corner (for grid)": empty_corner,
    "off a plane (for subspace)": hidden_plane,
    "wrong parity, skewed (for subspace)": hidden_parity,
}


def main() -> None:
    heading(
        "Of 20 planted rows in 5,000 x 100, those in the top 20 (and with the right first reason)",
        ["planted rows are", *METHODS],
    )
    for name, generate in CASES.items():
        cases = [generate(seed) for seed in SEEDS]
        shares = (np.mean([_on_top(method, *case) for case in cases], axis=0) for method in METHODS)
        row([name, *(f"{found:.0%} ({blamed:.0%})" for found, blamed in shares)])


def _on_top(method, frame, planted, columns) -> tuple[float, float]:
    hits = [each for each in farout.find(frame, len(planted), method) if each.row in planted]
    blamed = [each for each in hits if each.reasons and each.reasons[0].column in columns]
    return len(hits) / len(planted), len(blamed) / len(planted)
