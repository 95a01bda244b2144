"""Fit and score with kde, ocsvm and cblof against peers, then on a million rows."""

from functools import partial
from time import perf_counter

import numpy as np
from pyod.models.cblof import CBLOF
from scipy.stats import spearmanr
from sklearn.neighbors import KernelDensity
from sklearn.svm import OneClassSVM

import farout
from benchmarks.harness import adbench, check, heading, row, standardised, summarise_ratios, timed
from farout.api.request import Request
from farout.methods.classification.boundaries import BellBoundary
from farout.neighbors.gaussian import GaussianSum

MILLION = 1_000_000
ROWS_CHECKED = 4000
ROWS_SOLVED_EXACTLY = 150_000


def rows_of(name, rows):
    return standardised(adbench(name)[0])[:rows].astype(np.float64)


def kde_pair(values):
    """PyOD wraps this estimator. It counts the row itself, as `reference` does."""

    def agree(ours, _):
        theirs = -KernelDensity(bandwidth=1.0, leaf_size=len(values)).fit(values).score_samples(few)
        return np.allclose(
            farout.score(few, "kde", reference=values, **settings), theirs, atol=1e-3
        )

    few, settings = values[:50], {"bandwidth": 1.0, "scale": "none"}
    return settings, lambda: -KernelDensity(bandwidth=1.0).fit(values).score_samples(values), agree


def ocsvm_pair(values):
    """PyOD wraps this estimator."""
    settings = {"nu": 0.5, "gamma": 1 / values.shape[1]}
    return (
        settings | {"scale": "none"},
        lambda: -OneClassSVM(**settings, cache_size=1000).fit(values).decision_function(values),
        lambda ours, theirs: np.allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max()),
    )


def cblof_pair(values):
    """k-means has many optima, so the scores are compared on the peer's own clusters."""
    peer = CBLOF(n_clusters=8, random_state=0)

    def agree(_, theirs):
        ours = farout.score(values, "cblof", clusters=peer.cluster_labels_, scale="none")
        in_largest = peer.cluster_labels_ == peer.cluster_sizes_.argmax()
        return np.allclose(ours[in_largest], theirs[in_largest], rtol=0.05, atol=0.05)

    return {"clusters": 8, "scale": "none"}, lambda: peer.fit(values).decision_scores_, agree


CONTESTS = {
    "kde": ("scikit-learn", kde_pair, {"cover": 8000, "smtp": 8000, "mnist": 3000}),
    "ocsvm": ("scikit-learn", ocsvm_pair, {"cover": 12_000, "smtp": 12_000, "mnist": 5000}),
    "cblof": ("PyOD", cblof_pair, {"cover": 286_048, "smtp": 95_156, "campaign": 41_188}),
}


def against_peers():
    for method, (peer, pair, shapes) in CONTESTS.items():
        heading(f"{method}: fit and score", ["Set", "Shape", "farout (s)", f"{peer} (s)", "Ratio"])
        ratios = []
        for name, rows in shapes.items():
            values = rows_of(name, rows)
            settings, run_peer, agree = pair(values)
            farout.score(values[:1000], method, **settings)
            pair(values[:1000])[1]()  # PyOD compiles on its first call too.
            seconds, ours = timed(partial(farout.score, values, method, **settings), 0.3)
            peer_seconds, theirs = timed(run_peer, 0.5)
            check(agree(ours, theirs), f"{method} on {name}")
            ratios.append(peer_seconds / seconds)
            row([name, f"{rows:,} x {values.shape[1]}", seconds, peer_seconds, ratios[-1]])
        summarise_ratios(method, ratios)


def million_rows():
    """Rows of cover drawn again and blurred, so that all are distinct."""
    random, values = np.random.default_rng(0), rows_of("cover", None)
    return values[random.integers(len(values), size=MILLION)] + random.normal(0, 0.1, (MILLION, 10))


def at_scale():
    values = million_rows()
    heading("Fit and score on 1,000,000 x 10", ["Method", "Seconds"])
    for method in ("ocsvm", "svdd", "kde"):
        farout.score(values[:1000], method)
        start = perf_counter()
        model, fitted = Request(method).fit(values)
        scores = model.fitted_scores
        row([method, perf_counter() - start])
    columns = [
        "Method",
        "Rows",
        "Median error",
        "Largest error",
        "Rank correlation",
        "Same top 100",
    ]
    heading("Sampling error: kde in log density, ocsvm as a share of the boundary's level", columns)
    top = np.argsort(-scores)[: ROWS_CHECKED // 2]
    checked = np.union1d(top, np.arange(ROWS_CHECKED // 2))
    ones, gamma = np.ones(MILLION), model.method.bells.gamma
    model.method.bells = GaussianSum.over(fitted, gamma, ones, ones)
    label = f"{MILLION:,} (the top {len(top):,} and as many others)"
    report_error("kde", label, scores[checked], model.method.score(fitted.take(checked)))

    model, fitted = Request("ocsvm").fit(values[:ROWS_SOLVED_EXACTLY])
    (sampled,), ones = model.method.boundaries, np.ones(len(fitted))
    exact = BellBoundary.fit(fitted, np.arange(len(fitted)), ones, 0.5, sampled.bells.gamma)
    shares = (boundary.excess(fitted) / boundary.level for boundary in (sampled, exact))
    report_error(
        "ocsvm, svdd", f"{len(fitted):,}, fitted on {model.method.sampled_rows:,}", *shares
    )


def report_error(method, rows, sampled, exact):
    errors, ranks = np.abs(sampled - exact), spearmanr(sampled, exact).statistic
    same = len(np.intersect1d(np.argsort(-sampled)[:100], np.argsort(-exact)[:100]))
    row([method, rows, float(np.median(errors)), float(errors.max()), f"{ranks:.5f}", same])


def main():
    against_peers()
    at_scale()
