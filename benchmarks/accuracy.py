"""The loop over ADBench that the accuracy suites share."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.harness import data_path, row

MOST_ROWS = 10_000
TOLERANCE = 0.005  # How far farout's mean ROC-AUC may trail a peer's.

Detector = Callable[[np.ndarray], np.ndarray]  # Rows in; one score a row out, higher for stranger.
Results = dict[str, tuple[float, float]]  # By set: ROC-AUC and average precision.


def adbench_sets(most_rows: int = MOST_ROWS) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each set's name, float64 values and labels, shuffled and cut to `most_rows` rows."""
    for path in sorted(data_path("adbench").glob("*.npz"), key=_set_number):
        with np.load(path) as arrays:
            values, labels = arrays["X"], arrays["y"]
        kept = np.random.default_rng(0).permutation(len(values))[:most_rows]
        yield path.stem.partition("_")[2], values[kept].astype(np.float64), labels[kept]


def _set_number(path: Path) -> int:
    return int(path.name.partition("_")[0])


def measure(detector: Detector, most_rows: int = MOST_ROWS) -> Results:
    """Fit and score on the same rows of each set. Any failure stops the run."""
    return {
        name: _quality(labels, detector(values)) for name, values, labels in adbench_sets(most_rows)
    }


def measure_peer(detector: Detector, most_rows: int = MOST_ROWS) -> Results:
    """As `measure`, leaving out the sets on which the peer raises or gives NaN or infinity."""
    results = {}
    for name, values, labels in adbench_sets(most_rows):
        with warnings.catch_warnings(action="ignore"):
            try:
                results[name] = _quality(labels, detector(values))
            except (ValueError, np.linalg.LinAlgError):
                continue
    return results


def _quality(labels: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    return float(roc_auc_score(labels, scores)), float(average_precision_score(labels, scores))


COLUMNS = ["Method", "Peer", "Sets", "farout ROC-AUC", "Peer ROC-AUC", "Difference", "Level"]


def compare(method: str, ours: Results, peers: Mapping[str, Results]) -> None:
    """Print a row of `COLUMNS` for each peer, with means over the sets that it could score."""
    for peer, theirs in peers.items():
        mine, other = (np.mean([each[name][0] for name in theirs]) for each in (ours, theirs))
        figures = [f"{mine:.4f}", f"{other:.4f}", f"{mine - other:+.4f}"]
        row([method, peer, len(theirs), *figures, "yes" if mine >= other - TOLERANCE else "NO"])
