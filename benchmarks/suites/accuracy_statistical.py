"""ROC-AUC on ADBench of the statistical methods, the forest and PCA, beside their namesakes."""

from functools import partial

import numpy as np
from pyod.models.ecod import ECOD
from pyod.models.gmm import GMM
from pyod.models.hbos import HBOS
from pyod.models.mcd import MCD
from pyod.models.pca import PCA
from sklearn.covariance import EmpiricalCovariance
from sklearn.ensemble import IsolationForest
from sklearn.preprocessing import scale

import farout
from benchmarks.accuracy import COLUMNS, MOST_ROWS, compare, measure, measure_peer
from benchmarks.harness import heading

_FOREST_SEEDS = range(3)  # One forest's mean moves by more than the tolerance with its seed.
_MCD_ROWS, _MCD_COLUMNS = 2000, 200  # Beyond these, the peer takes minutes on a set.


def _pyod(model):
    return lambda values: model.fit(scale(values)).decision_scores_


def _classical(values):
    values = scale(values)
    return EmpiricalCovariance().fit(values).mahalanobis(values)


def _their_mcd(values):
    if values.shape[1] > _MCD_COLUMNS:
        raise ValueError("too wide")
    return _pyod(MCD(random_state=0))(values)


def _their_forest(values, seed):
    return -IsolationForest(random_state=seed).fit(values).score_samples(values)


# Title: farout's settings, then the peer's name and detector. Peers get standardised columns.
CONTESTS = {
    "histogram": ({"method": "histogram"}, "PyOD HBOS", _pyod(HBOS())),
    "ecod": ({"method": "ecod"}, "PyOD ECOD", _pyod(ECOD())),
    "mahalanobis": ({"method": "mahalanobis"}, "scikit-learn EmpiricalCovariance", _classical),
    "mixture": ({"method": "mixture"}, "PyOD GMM", _pyod(GMM(random_state=0))),
    "pca": ({"method": "pca"}, "PyOD PCA", _pyod(PCA())),
}


def _mean_over_seeds(run, detector):
    runs = [run(partial(detector, seed=seed)) for seed in _FOREST_SEEDS]
    return {name: tuple(np.mean([each[name] for each in runs], axis=0)) for name in runs[0]}


def main():
    heading("Accuracy of the statistical methods on ADBench", COLUMNS)
    ours = _mean_over_seeds(measure, partial(farout.score, method="iforest"))
    theirs = _mean_over_seeds(measure_peer, _their_forest)
    compare("iforest", ours, {"scikit-learn IsolationForest": theirs})
    for title, (settings, peer, detector) in CONTESTS.items():
        compare(title, measure(partial(farout.score, **settings)), {peer: measure_peer(detector)})
    ours = measure(partial(farout.score, method="mahalanobis", robust=True), _MCD_ROWS)
    theirs = measure_peer(_their_mcd, _MCD_ROWS)
    compare("robust mahalanobis", ours, {"PyOD MCD": theirs})
    print(
        f"\nSets are cut to {MOST_ROWS:,} rows, or {_MCD_ROWS:,} for the last line. Left out "
        f"of that line, because PyOD's MCD fails or is too slow (over {_MCD_COLUMNS} columns): "
        f"{', '.join(name for name in ours if name not in theirs)}."
    )
