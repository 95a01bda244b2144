import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import farout
from farout.api.evaluation import precision_at
from tests.methods.tables import gaussian

FRAME = gaussian(200)
TRUTH = (FRAME["a"] > 11.3).to_numpy()


@pytest.mark.parametrize("words", [(0, 1), (False, True), ("No", "yes"), ("normal", "Outlier")])
def test_figures_with_the_label_column_held_out(words):
    labelled = FRAME.with_columns(label=pl.Series([words[int(each)] for each in TRUTH]))
    (result,) = farout.evaluate(labelled, "label", "knn", n=10, k=7).to_dicts()
    scores = farout.score(FRAME, "knn", k=7)
    assert result["roc_auc"] == roc_auc_score(TRUTH, scores) < 0.95
    assert result["average_precision"] == average_precision_score(TRUTH, scores)
    assert result["precision_at_n"] == TRUTH[np.argsort(-scores)[:10]].mean()
    assert result["seconds"] > 0


def test_blank_labels_do_not_count():
    labels = np.where(np.arange(200) < 50, np.nan, TRUTH)
    results = farout.evaluate(FRAME.to_pandas(), labels, ["knn"])
    assert isinstance(results, pd.DataFrame)
    assert results["roc_auc"][0] == roc_auc_score(TRUTH[50:], farout.score(FRAME, "knn")[50:])


def test_a_method_that_refuses_does_not_stop_the_others():
    results = farout.evaluate(FRAME, TRUTH, ["knn", "iforest"], k=500)
    assert results["roc_auc"].is_null().to_list() == [True, False]
    assert "k = 500" in results["note"][0]


def test_tied_rows_count_in_proportion():
    is_outlier = np.array([True, True, False, False, False])
    assert precision_at(2, is_outlier, np.array([9.0, 1, 1, 1, 1])) == (1 + 1 / 4) / 2


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        ("nothing", {}, "no column 'nothing'"),
        ("a", {}, "row 1: 'a' is"),
        (TRUTH[1:], {}, "199 labels"),
        (np.zeros(200), {}, "need both"),
        (np.where(TRUTH, -1, 1), {}, "have -1, 1"),
        (TRUTH, {"trees": 5}, "no parameter 'trees'"),
    ],
)
def test_bad_requests(labels, settings, message):
    with pytest.raises(farout.FaroutError, match=message):
        farout.evaluate(FRAME, labels, ["knn"], **settings)
