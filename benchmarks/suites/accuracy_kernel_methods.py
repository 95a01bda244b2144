"""ROC-AUC of the kernel, clustering and labelled methods beside PyOD and scikit-learn."""

from functools import partial

import numpy as np
import polars as pl
from pyod.models.cblof import CBLOF
from pyod.models.kde import KDE
from pyod.models.ocsvm import OCSVM
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

import farout
from benchmarks.accuracy import COLUMNS, compare, measure, measure_peer
from benchmarks.harness import data_path, heading, row

MOST_ROWS = 2000  # The peers' time grows with the square of the rows.
LABELLED_SHARE = 0.05
DRAWS = 3
PEERS = {"kde": KDE, "ocsvm": OCSVM, "cblof": partial(CBLOF, random_state=0)}


def peer_scores(peer, values):
    """Peers get standardised columns, as farout gives itself."""
    return peer().fit(StandardScaler().fit_transform(values)).decision_scores_


def on_adbench():
    heading(f"Default settings on ADBench, each set cut to {MOST_ROWS:,} rows", COLUMNS)
    for method, peer in PEERS.items():
        ours = measure(partial(farout.score, method=method), MOST_ROWS)
        compare(method, ours, {"PyOD": measure_peer(partial(peer_scores, peer), MOST_ROWS)})


def with_few_labels():
    methods = ["iforest", "semisupervised"]
    title = f"ROC-AUC on the unlabelled rows, with {LABELLED_SHARE:.0%} labelled ({DRAWS} draws)"
    heading(title, ["Set", *methods])
    means = []
    for path in sorted(data_path("mixed").glob("*.csv")):
        frame = pl.read_csv(path, infer_schema_length=None)
        truth, frame = frame["outlier"].to_numpy(), frame.drop("outlier")
        forest, results = farout.score(frame, "iforest"), []
        for draw in range(DRAWS):
            hidden = np.random.default_rng(draw).random(len(truth)) >= LABELLED_SHARE
            guided = farout.score(frame, "semisupervised", labels=np.where(hidden, np.nan, truth))
            results.append([roc_auc_score(truth[hidden], s[hidden]) for s in (forest, guided)])
        means.append(np.mean(results, axis=0))
        row([path.stem, *means[-1].tolist()])
    row(["Mean", *np.mean(means, axis=0).tolist()])


def main():
    on_adbench()
    with_few_labels()
