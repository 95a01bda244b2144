"""The values that ELKI's own tests assert, on its synthetic data."""

import csv

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import farout


@pytest.mark.parametrize(
    ("theirs", "settings", "factor"),
    [
        ("KNNOutlier", {"method": "knn", "k": 1, "aggregate": "kth"}, 1),
        ("KNNWeightOutlier", {"method": "knn", "k": 4}, 4),  # ELKI sums the distances.
        ("LOF", {"method": "lof", "k": 10}, 1),
        ("LoOP", {"method": "loop", "k": 14}, 1),
        ("COF", {"method": "cof", "k": 10}, 11 / 10),  # ELKI counts the row itself in k.
        ("ODIN", {"method": "odin", "k": 10}, -1),
        ("FastABOD", {"method": "abod", "k": 5}, -1),
    ],
)
def test_score_and_roc_auc(data_folder, theirs, settings, factor):
    with open(data_folder / "elki" / "expected.csv", newline="") as file:
        (expected,) = (line for line in csv.DictReader(file) if line["method"] == theirs)
    lines = (data_folder / "elki" / expected["file"]).read_text().splitlines()
    cells = np.array([line.split() for line in lines if line.strip() and line[0] != "#"])
    scores = farout.score(cells[:, :-1].astype(float), scale="none", **settings)
    found = (
        factor * scores[int(expected["row_from_0"])],
        roc_auc_score(cells[:, -1] == "Noise", scores),
    )
    assert found == pytest.approx((float(expected["score"]), float(expected["roc_auc"])), abs=1e-4)
