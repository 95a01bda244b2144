"""Fit and score with the forest, the statistical methods and PCA, beside the fastest peer."""

import warnings
from functools import partial

import coniferest.isoforest
import isotree
from pyod.models.ecod import ECOD
from pyod.models.hbos import HBOS
from pyod.models.mcd import MCD
from pyod.models.pca import PCA
from scipy.stats import spearmanr
from sklearn.covariance import EmpiricalCovariance
from sklearn.decomposition import PCA as ProbabilisticPCA
from sklearn.ensemble import IsolationForest
from sklearn.mixture import GaussianMixture

import farout
from benchmarks.harness import adbench, check, heading, row, standardised, summarise_ratios, timed

_LARGE = [("cover", None), ("shuttle", None), ("satellite", None)]
_SMALL = [("cover", 10_000), ("magic.gamma", 5000), ("Waveform", None)]
_FORESTS = {
    "coniferest": lambda x: (
        -coniferest.isoforest.IsolationForest(n_jobs=-1).fit(x).score_samples(x)
    ),
    "scikit-learn": lambda x: -IsolationForest(n_jobs=-1).fit(x).score_samples(x),
    "isotree": lambda x: (
        isotree.IsolationForest(ntrees=100, sample_size=256, ndim=1, missing_action="fail")
        .fit(x)
        .predict(x)
    ),
}
_PCAS = {
    "scikit-learn": lambda x: -ProbabilisticPCA(5).fit(x).score_samples(x),
    "PyOD": lambda x: PCA(5, standardization=False).fit(x).decision_scores_,
}

# The method, its settings, the sets, the peers, and the least rank correlation with the first.
# Random or local searches, and PyOD's softened bin counts, cannot agree exactly.
CONTESTS = [
    ("iforest", {}, _LARGE, _FORESTS, 0.8),
    ("histogram", {"bins": 10}, _LARGE, {"PyOD": lambda x: HBOS().fit(x).decision_scores_}, 0.8),
    ("ecod", {}, _LARGE, {"PyOD": lambda x: ECOD().fit(x).decision_scores_}, 0.99),
    (
        "mahalanobis",
        {"robust": True},
        _SMALL,
        {"PyOD": lambda x: MCD(random_state=0).fit(x).decision_scores_},
        0.8,
    ),
    (
        "mahalanobis",
        {},
        _LARGE,
        {"scikit-learn": lambda x: EmpiricalCovariance().fit(x).mahalanobis(x)},
        0.99,
    ),
    ("pca", {"components": 5}, _LARGE, _PCAS, 0.99),
    (
        "mixture",
        {"components": 3},
        [("cover", 50_000), ("magic.gamma", None), ("Waveform", None)],
        {"scikit-learn": lambda x: -GaussianMixture(3, random_state=0).fit(x).score_samples(x)},
        0.5,
    ),
]


def main():
    warnings.simplefilter("ignore")
    sets = {name for contest in CONTESTS for name, _ in contest[2]}
    tables = {name: standardised(adbench(name)[0]) for name in sets}
    for method, settings, shapes, peers, agreement in CONTESTS:
        title, ratios = f"{method} {settings or ''}".strip(), []
        heading(title, ["Set", "Shape", "farout, s", "Fastest peer", "Peer, s", "Ratio", "Rank r"])
        runs = {"farout": partial(farout.score, method=method, **settings), **peers}
        for run in runs.values():
            run(tables["cover"][:300])
        for name, rows in shapes:
            values = tables[name][:rows]
            results = {who: timed(partial(run, values), 0.1) for who, run in runs.items()}
            seconds, scores = results.pop("farout")
            correlation = float(spearmanr(scores, results[next(iter(peers))][1])[0])
            fastest = min(results, key=lambda who: results[who][0])
            ratios.append(results[fastest][0] / seconds)
            shape = f"{len(values):,} x {values.shape[1]}"
            row([name, shape, seconds, fastest, results[fastest][0], ratios[-1], correlation])
            check(correlation >= agreement, f"{title} on {name}")
        summarise_ratios(title, ratios)
