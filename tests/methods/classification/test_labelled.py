import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import farout
from farout.methods.classification.boosted import BoostedTrees


def test_trees_walk_as_scikit_learn_predicts(monkeypatch):
    grown, fit = [], HistGradientBoostingClassifier.fit
    monkeypatch.setattr(
        HistGradientBoostingClassifier,
        "fit",
        lambda *given, **named: grown.append(fit(*given, **named)),
    )
    random = np.random.default_rng(0)
    inputs = random.integers(50, size=(400, 3)).astype(np.float32)
    inputs[random.random(inputs.shape) < 0.1] = np.nan
    trees = BoostedTrees.grow(inputs, (inputs[:, 0] > 40) | np.isnan(inputs[:, 1]), 0)
    credits = np.zeros(inputs.shape)
    log_odds = trees.log_odds(inputs, credits)
    assert_allclose(log_odds, grown[0].decision_function(inputs))
    assert np.ptp(log_odds - credits.sum(axis=1)) < 1e-9


def test_supervised_cannot_remember_random_labels():
    """Not for the fitted rows, nor for their copies, nor when they come again."""
    random = np.random.default_rng(0)
    values = np.tile(random.normal(size=(300, 4)), (2, 1))
    labels = np.tile(random.random(300) < 0.2, 2)
    scores = farout.score(values, "supervised", labels=labels, folds=3)
    assert roc_auc_score(labels, scores) < 0.62
    again = farout.score(values[::-1][:99], "supervised", labels=labels, folds=3, reference=values)
    assert_array_equal(again, scores[::-1][:99])


def test_supervised_learns_a_rare_class_and_names_its_columns():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.normal(size=(2000, 2)), ["a", "b"])
    frame = frame.with_columns(kind=random.choice(["x", "y", "z"], 2000))
    truth = ((frame["a"] > 1.3) & (frame["kind"] == "y")).to_numpy()
    model = farout.Supervised(folds=3).fit(frame[:1500], truth[:1500])
    assert roc_auc_score(truth[1500:], farout.score(frame[1500:], model=model)) > 0.98
    reasons = model.explain([int(model.scores_.argmax())]).reasons[0]
    assert {reason.column for reason in reasons[:2]} == {"a", "kind"}


@pytest.mark.parametrize("method", ["supervised", "semisupervised"])
@pytest.mark.parametrize(
    ("labels", "message"),
    [(None, "needs labels"), ([0, 1], "each of the 4"), ([0, 1, -1, 0], "'-1'"), ("lost", "lost")],
)
def test_bad_labels(method, labels, message):
    with pytest.raises(farout.FaroutError, match=message):
        farout.score(np.array([1.5, 2, 3, 4]), method, labels=labels)


def test_semisupervised_spreads_labels_over_clusters():
    groups = np.repeat([0, 1, 2, 3], [200, 200, 40, 1])
    middles = np.array([[0, 0], [12, 0], [6, 12], [-15, -15]])
    values = np.random.default_rng(0).normal(size=(len(groups), 2)) + middles[groups]
    labels = np.full(len(groups), np.nan)
    labels[[0, 1, 2, 200, 201, 202]], labels[400] = 0, 1
    flagged = farout.SemiSupervised().fit(values, labels).labels_ == -1
    assert flagged[groups >= 2].all()
    assert flagged[groups < 2].sum() <= 2
