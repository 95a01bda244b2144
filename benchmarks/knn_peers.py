"""Exact k nearest neighbours by other libraries, and by a plain nested loop, on both cores."""

from collections.abc import Callable
from time import perf_counter

import faiss
import numba
import numpy as np
from pykdtree.kdtree import KDTree
from sklearn.neighbors import NearestNeighbors

from benchmarks.harness import timed

Search = Callable[[np.ndarray, int], np.ndarray]  # Queries and k, to distances.

_TRIAL_QUERIES = 2048
_CLOSE_CALL = 1.3


def _pykdtree(leaf: int) -> Callable[[np.ndarray], Search]:
    def build(values: np.ndarray) -> Search:
        tree = KDTree(values, leafsize=leaf)
        return lambda queries, k: tree.query(queries, k)[0]

    return build


def _faiss(values: np.ndarray) -> Search:
    return lambda queries, k: np.sqrt(np.maximum(faiss.knn(queries, values, k)[0], 0))


def _scikit_learn(algorithm: str) -> Callable[[np.ndarray], Search]:
    def build(values: np.ndarray) -> Search:
        model = NearestNeighbors(algorithm=algorithm, n_jobs=-1).fit(values)
        return lambda queries, k: model.kneighbors(queries, k)[0]

    return build


PEERS = {
    "pykdtree, leaf 16": _pykdtree(16),
    "pykdtree, leaf 48": _pykdtree(48),
    "faiss": _faiss,
    "scikit-learn, tree": _scikit_learn("kd_tree"),
    "scikit-learn, brute": _scikit_learn("brute"),
}


def fastest_peer(values: np.ndarray, k: int) -> tuple[str, float, np.ndarray]:
    """The name, time and mean distances of the fastest peer.

    Each is tried on a sample of queries; all that come near the best then do the whole job.
    """
    able = [name for name in PEERS if values.shape[1] < 128 or "pykdtree" not in name]  # Its limit.
    estimates = {name: _estimate(PEERS[name], values, k) for name in able}
    results = []
    for name, estimate in estimates.items():
        if estimate <= _CLOSE_CALL * min(estimates.values()):
            seconds, scores = timed(
                lambda name=name: PEERS[name](values)(values, k + 1)[:, 1:].mean(axis=1)
            )
            results.append((name, seconds, scores))
    return min(results, key=lambda result: result[1])


def _estimate(build: Callable[[np.ndarray], Search], values: np.ndarray, k: int) -> float:
    building, search = timed(lambda: build(values), budget=1e-9)
    for count in (_TRIAL_QUERIES // 16, _TRIAL_QUERIES):
        queries = values[:count]
        start = perf_counter()
        search(queries, k + 1)
        searching = perf_counter() - start
        if searching > 0.1:  # Long enough to judge by.
            break
    return building + searching * len(values) / len(queries)


def nested_loop(numbers: np.ndarray, codes: np.ndarray, n: int, k: int) -> np.ndarray:
    """The top n mean distances by Bay and Schwabacher's algorithm, on shuffled rows."""
    top = np.zeros(0)
    start, batch = 0, 2 * n
    while start < len(numbers):
        cutoff = top[-1] if len(top) == n else 0.0
        scores = _score_batch(numbers, codes, start, min(start + batch, len(numbers)), k, cutoff)
        top = np.sort(np.concatenate([top, scores]))[::-1][:n]
        start, batch = start + batch, min(2 * batch, 1000)
    return top


@numba.njit(parallel=True, fastmath=True)
def _score_batch(numbers, codes, start, stop, k, cutoff):
    scores = np.zeros(stop - start)
    for i in numba.prange(stop - start):
        row = start + i
        nearest = np.full(k, 1e30, np.float32)
        for other in range(len(numbers)):
            total = np.float32(0)
            for j in range(numbers.shape[1]):
                total += (numbers[row, j] - numbers[other, j]) ** 2
            for j in range(codes.shape[1]):
                total += np.float32(codes[row, j] != codes[other, j])
            if total < nearest[k - 1] and other != row:
                at = k - 1
                while at and nearest[at - 1] > total:
                    nearest[at] = nearest[at - 1]
                    at -= 1
                nearest[at] = total
                score = 0.0
                for j in range(k):
                    score += np.sqrt(nearest[j])
                scores[i] = score / k
                if scores[i] < cutoff:
                    break
    return scores
