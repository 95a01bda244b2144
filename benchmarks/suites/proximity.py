"""lof beside scikit-learn; abod and cof beside PyOD; and the time to score one new row."""

from collections.abc import Iterable
from functools import partial
from timeit import timeit

import numpy as np
from pyod.models.abod import ABOD
from pyod.models.cof import COF
from scipy.stats import spearmanr
from sklearn.neighbors import LocalOutlierFactor

import farout
from benchmarks.datasets import named_set, seven_sets
from benchmarks.harness import check, heading, row, summarise_ratios, timed

K = 20
# PyOD loops in Python, and its COF keeps all distances, so it gets only the first rows of a set.
PYOD_ROWS = 2000
PYOD_SETS = ("magic.gamma", "ALOI", "mnist")


def ours(values: np.ndarray, method: str, k: int | None = K) -> tuple[float, np.ndarray]:
    run = partial(farout.score, method=method, k=k, scale="none")
    run(values[:200])
    return timed(partial(run, values))


def lof(sets: Iterable[tuple[str, np.ndarray]]) -> None:
    def theirs(values: np.ndarray) -> np.ndarray:
        return -LocalOutlierFactor(K, n_jobs=-1).fit(values).negative_outlier_factor_

    heading(f"lof, k={K}, seconds", ["Set", "farout", "scikit-learn", "Ratio", "Scores within 1%"])
    ratios = []
    for name, values in sets:
        time, scores = ours(values, "lof")
        their_time, their_scores = timed(partial(theirs, values))
        agreement = np.isclose(scores, their_scores, rtol=0.01).mean()
        # scikit-learn drops ties and counts copies towards k, so compare where there are none.
        if agreement < 0.99:
            untied = np.unique(values, axis=0)[:5000].astype(np.float64)
            untied += np.random.default_rng(0).normal(0, 1e-3, untied.shape)
            scores = farout.score(untied, "lof", k=K, scale="none")
            check(np.isclose(scores, theirs(untied), rtol=1e-4).mean() > 0.99, f"lof on {name}")
        ratios.append(their_time / time)
        row([name, time, their_time, ratios[-1], f"{agreement:.1%}"])
    summarise_ratios("lof", ratios)


def beside_pyod() -> None:
    """PyOD's scores differ by definition, so only the rankings are compared.

    Its ABOD leaves the pairs unweighted. Its COF takes neighbours by distance from the row.
    """
    contests = [
        ("abod", K, PYOD_ROWS, partial(ABOD, n_neighbors=K)),
        ("abod", None, 100, partial(ABOD, method="default")),
        ("cof", K, PYOD_ROWS, partial(COF, n_neighbors=K)),
    ]
    columns = ["Method", "Set", "Rows", "farout", "PyOD", "Ratio", "Rank correlation"]
    heading("abod and cof, seconds", columns)
    for method, k, count, peer in contests:
        for name in PYOD_SETS:
            values = named_set(name)[:count].astype(np.float64)
            peer().fit(values[:25])
            time, scores = ours(values, method, k)
            their_time, detector = timed(partial(peer().fit, values))
            correlation = spearmanr(scores, detector.decision_scores_, nan_policy="omit").statistic
            check(correlation > 0.7, f"{method} on {name}")
            label = f"{method}, k={k}" if k else f"{method}, all pairs"
            row([label, name, count, time, their_time, their_time / time, float(correlation)])


def one_new_row() -> None:
    heading("One new row against 100,000 of cover, milliseconds", ["Method", "Median"])
    values = named_set("cover")
    for name in ("KNN", "LOF", "LoOP", "COF", "ODIN", "ABOD", "Depth"):
        model = getattr(farout, name)().fit(values[:100_000])
        model.score_samples(values[-1:])
        new_rows = values[-200:, None]
        times = [timeit(partial(model.score_samples, new), number=1) for new in new_rows]
        row([name, 1000 * float(np.median(times))])


def main() -> None:
    lof(seven_sets())
    beside_pyod()
    one_new_row()
