import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import farout
from tests.methods.tables import FAR_ROW, gaussian, mixed, planted


def test_signature_and_docstring_come_from_the_method():
    parameters = inspect.signature(farout.KNN).parameters
    assert (parameters["k"].default, parameters["k"].kind.name) == (5, "KEYWORD_ONLY")
    assert {"contamination", "threshold", "scale", "ignore", "threads"} <= set(parameters)
    assert "k: How many neighbours" in farout.KNN.__doc__
    assert repr(clone(farout.KNN(k=3))) == "KNN(k=3)"
    assert pickle.loads(pickle.dumps(farout.KNN)) is farout.KNN
    with pytest.raises(TypeError, match="Did you mean 'metric'"):
        farout.KNN(metrics="cosine")


def test_signs():
    frame = mixed().to_pandas()
    model = farout.KNN().fit(frame)
    assert np.flatnonzero(model.labels_ == -1).tolist() == [FAR_ROW]
    assert_allclose(model.score_samples(frame), -model.scores_)
    assert_allclose(model.decision_function(frame), model.threshold_ - model.scores_)
    assert_array_equal(model.predict(frame), model.labels_)
    assert model.feature_names_in_.tolist() == ["a", "b", "kind"]


def test_pipeline_and_grid_search():
    values = gaussian(150).to_numpy(writable=True)
    is_normal = np.arange(150) % 10 > 0
    values[~is_normal] += 8  # A clump, which hides from a small k.
    pipeline = make_pipeline(StandardScaler(), farout.KNN())
    search = GridSearchCV(pipeline, {"knn__k": [1, 25]}, scoring="roc_auc", cv=3)
    search.fit(values, is_normal)
    assert (search.best_params_, search.best_score_) == ({"knn__k": 25}, 1)


def test_changing_the_array_afterwards_changes_nothing():
    values = planted().to_numpy(writable=True, order="c")
    new = values[:5] + 0.1
    model = farout.KNN().fit(values)
    before = model.score_samples(new)
    values[:] = 0
    assert_array_equal(model.score_samples(new), before)


def test_explain():
    model = farout.KNN().fit(mixed())
    assert model.explain(FAR_ROW).reasons[0][0].column == "a"
    assert model.explain(model.labels_ == -1).rows.tolist() == [FAR_ROW]
    assert model.explain([3, -1]).rows.tolist() == [3, 119]
    assert len(model.explain([])) == 0
    new = pd.DataFrame({"kind": ["red", "mauve"], "b": [99.0, 10.0], "a": [10.0, 10.0]})
    assert [reasons[0].column for reasons in model.explain(new).reasons] == ["b", "kind"]
    assert_array_equal(model.explain([1], new).scores, -model.score_samples(new)[1:])
    for rows in ([120], [0.5], [True, False]):
        with pytest.raises(farout.FaroutError, match="positions from 0 to 119"):
            model.explain(rows)


def test_misuse():
    values = planted().to_numpy()
    with pytest.raises(NotFittedError):
        farout.KNN().predict(values)
    with pytest.raises(farout.FaroutError, match="k must be"):
        farout.KNN(k=0).fit(values)
    with pytest.raises(farout.FaroutError, match="Reshape"):
        farout.KNN().fit(values).predict([1.0, 2.0, 3.0])


@pytest.mark.parametrize("convert", [np.asarray, lambda frame: frame])
def test_y_is_the_labels_of_a_classifier(convert):
    frame = gaussian(200)
    y = (frame["a"] > 11).to_numpy().astype(int)
    model = farout.Supervised().fit(convert(frame), y)
    assert_array_equal(
        model.scores_, farout.score(frame.with_columns(y=y), "supervised", labels="y")
    )
    assert model.n_features_in_ == 3
    assert model.score_samples(convert(frame)).shape == (200,)
    with pytest.raises(farout.FaroutError, match="199 labels"):
        model.fit(convert(frame), y[1:])


def test_labels_as_a_parameter_come_before_y():
    frame = gaussian(200)
    labels = (frame["a"] > 11).to_numpy().astype(int)
    model = farout.Supervised(labels=labels).fit(frame, 1 - labels)
    assert_array_equal(model.scores_, farout.Supervised().fit(frame, labels).scores_)


def test_given_clusters_are_not_needed_again(tmp_path):
    frame = gaussian(200)
    grouped = frame.with_columns(part=(frame["a"] > 10).cast(int))
    assert farout.CBLOF(clusters="part").fit(grouped).score_samples(frame).shape == (200,)
    model = farout.CBLOF(clusters=KMeans(2, random_state=0)).fit(frame)
    model.save(tmp_path / "model")
    assert_array_equal(farout.load(tmp_path / "model").predict(frame), model.labels_)


def test_new_rows_need_no_label_column():
    frame = gaussian(200)
    labelled = frame.with_columns(fraud=(frame["a"] > 11).cast(int))
    model = farout.Supervised(labels="fraud").fit(labelled)
    assert_array_equal(model.score_samples(frame), model.score_samples(labelled))


def test_labels_are_not_taken_for_positions():
    model = farout.KNN().fit(np.random.default_rng(0).normal(size=(50, 2)))
    with pytest.raises(farout.FaroutError, match="labels_ == -1"):
        model.explain(model.labels_)
