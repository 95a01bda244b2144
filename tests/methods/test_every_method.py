"""What every registered method promises. Run one method's share with `-k NAME`.

Tables are small Polars frames from tables.py, mostly of the columns a, b and c. A method with
a default `k` gets k=5. One that needs more says so in needs/<its family>.py:

    from tests.methods.needs import Needs

    NEEDS = {
        "group": Needs(
            settings={"context": "site"},
            extend=lambda frame: frame.with_columns(site=pl.int_range(pl.len()) % 2),
            array_settings={"context": "x0"},
            exempt={"units": "Why this promise cannot hold for the method."},
        ),
    }

- `settings` are the method's parameters in every test.
- `extend` adds the columns that they name (context, labels, event, time) to any table, of any
  length. It keeps the rows in order. Tests shuffle, slice and alter the table after that.
- `array_settings` replace `settings` in scikit-learn's checks, whose arrays have the columns
  x0, x1 ... Their ids start with the class, so use `-k "db or DistanceBased"`.
- `exempt` gives the reason to skip a test, named without "test_", or one of scikit-learn's
  checks, named in full; "sklearn" stands for all of those. A reason comes from the method's
  definition. That the method happens to fail is none.
"""

import pickle
import tracemalloc
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import farout
from farout.api.request import Request
from farout.methods.parameters import parameters_of
from farout.methods.registry import METHODS, method_class
from tests.methods.needs import needs_of, settings_of
from tests.methods.tables import FAR_ROW, awkward, gaussian, lattice, mixed, planted, with_values

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@dataclass
class Subject:
    """A method under the settings that it needs."""

    name: str

    def table(self, frame):
        return needs_of(self.name).extend(frame)

    def score(self, frame, **more):
        return farout.score(frame, self.name, **settings_of(self.name) | more)

    def find(self, frame, n, **more):
        return farout.find(frame, n, self.name, **settings_of(self.name) | more)

    def fit(self, frame, **more):
        return Request(self.name, settings_of(self.name) | more).fit(frame)[0]

    def estimator(self, *, arrays=False, **more):
        return getattr(farout, METHODS[self.name][1])(
            **settings_of(self.name, arrays=arrays) | more
        )


@pytest.fixture(params=METHODS)
def method(request):
    if reason := needs_of(request.param).exempt.get(request.function.__name__[len("test_") :]):
        pytest.skip(reason)
    return Subject(request.param)


def score_new(model, frame):
    return model.scores(model.encode(frame))


def assert_close(scores, expected, tolerance=1e-7):
    assert_allclose(scores, expected, rtol=tolerance, atol=tolerance * np.median(np.abs(expected)))


def assert_valid(scores, rows):
    assert scores.dtype == np.float64
    assert scores.shape == (rows,)
    assert np.isfinite(scores).all()


def assert_stands_out(scores, row):
    """A method with few distinct scores may tie the row with some others, but not with most."""
    assert scores[row] == scores.max() > np.median(scores)


def central_row(frame):
    return frame[
        int(frame.select(((pl.col("a") - 10) ** 2 + (pl.col("b") - 10) ** 2).arg_min()).item())
    ]


def test_definition(method):
    definition = method_class(method.name)
    assert len(definition.__doc__.strip().splitlines()) > 2
    assert definition.citation
    assert all(declared.help for declared in parameters_of(definition).values())
    for exempted, reason in needs_of(method.name).exempt.items():
        assert f"test_{exempted}" in globals() or exempted.startswith(("sklearn", "check_"))
        assert len(reason.split()) >= 4


def test_far_row(method):
    frame = method.table(planted())
    scores = method.score(frame)
    assert_valid(scores, len(frame))
    assert_stands_out(scores, FAR_ROW)


def test_find_agrees_with_score(method):
    for frame in map(method.table, [mixed(), lattice()]):
        scores, findings = method.score(frame), method.find(frame, 10)
        assert np.all(np.diff(findings.scores) <= 0)
        if all(finding.members is None for finding in findings.found):
            assert_array_equal(findings.rows, np.argsort(-scores, kind="stable")[:10])
            assert_close(findings.scores, scores[findings.rows])


def test_every_row_can_be_explained(method):
    model = method.fit(method.table(mixed()))
    rows = np.array([FAR_ROW, 17, 0, 119, 0])
    explanations = model.method.explain(model.fitted, rows)
    assert len(explanations) == len(rows)
    for row, explanation in zip(rows, explanations, strict=True):
        assert_valid(explanation.contributions.astype(float), len(model.fitted.features))
        sizes = [evidence.contribution for evidence in explanation.evidence]
        assert sizes == sorted(sizes, reverse=True)
        assert explanation.neighbors is None or row not in explanation.neighbors


def test_blame(method):
    model = method.fit(method.table(with_values(gaussian(), FAR_ROW, b=40.0)))
    (explanation,) = model.method.explain(model.fitted, np.array([FAR_ROW]))
    assert explanation.evidence[0].feature.column == "b"


def test_blame_for_a_broken_relation(method):
    """A method need not see that two columns disagree. If it does, it must blame them."""
    frame = gaussian(200).with_columns(b=pl.col("a") + (pl.col("b") - 10) / 32)
    frame = method.table(with_values(frame, FAR_ROW, a=11.2, b=8.8, c=11.6))
    model = method.fit(frame)
    (explanation,) = model.method.explain(model.fitted, np.array([FAR_ROW]))
    scores = model.fitted_scores
    is_first = scores[FAR_ROW] > np.delete(scores, FAR_ROW).max()
    assert not is_first or explanation.evidence[0].feature.column != "c"


def test_threads(method):
    frame = method.table(mixed(700))
    assert_array_equal(method.score(frame, threads=1), method.score(frame, threads=3))


def test_units(method):
    frame = method.table(mixed())
    converted = frame.with_columns(pl.col("a") * 1000, pl.col("b") / 2.54)
    assert_close(method.score(converted), method.score(frame), 1e-5)


def test_offsets(method):
    frame = method.table(planted())
    assert_close(method.score(frame.with_columns(pl.col("a") + 1.7e9)), method.score(frame), 1e-4)


def test_extreme_units(method):
    frame = method.table(planted())
    converted = frame.with_columns(pl.col("a") * 2.0**1017, pl.col("b") * 2.0**-1022)
    assert_close(method.score(converted), method.score(frame), 1e-5)


def test_column_order(method):
    frame = method.table(mixed())
    assert_array_equal(method.score(frame.select(frame.columns[::-1])), method.score(frame))


def test_row_order(method):
    """Only a method that depends on its seed may depend on the order of the rows."""
    order = np.random.default_rng(0).permutation(120)
    for frame in map(method.table, [mixed(), lattice()]):
        scores = method.score(frame)
        shuffled = method.score(frame[order])
        if np.array_equal(method.score(frame, seed=1), scores):
            assert_close(shuffled, scores[order], 1e-6)


def test_duplicates(method):
    """Copies share a score, and do not make the rows beside them stranger than a far one."""
    frame = method.table(with_values(gaussian(60, "ab"), FAR_ROW, a=50.0, b=50.0))
    frame = pl.concat([frame, *[central_row(frame)] * 12])
    scores = method.score(frame)
    assert_valid(scores, len(frame))
    assert_stands_out(scores, FAR_ROW)
    assert_close(scores[-12:], np.full(12, scores[-1]))


def test_lone_value_in_a_column_of_zeros(method):
    frame = with_values(gaussian(120, "a").with_columns(b=0.0), FAR_ROW, a=10.0, b=5000.0)
    scores = method.score(method.table(frame))
    assert scores[FAR_ROW] >= np.quantile(scores, 0.9)
    assert scores[FAR_ROW] > scores.min()


def test_batches(method):
    model = method.fit(method.table(mixed()))
    new = with_values(method.table(mixed(140))[120:], 0, a=1000.0)
    together = score_new(model, new)
    assert_valid(together, len(new))
    assert_close(np.concatenate([score_new(model, new[row]) for row in range(3)]), together[:3])
    assert_close(score_new(model, new[[0] * 100]), np.full(100, together[0]))


def test_fitted_rows_come_again(method):
    for frame in map(method.table, [mixed(), lattice()]):
        model = method.fit(frame, contamination=0.1)
        again = score_new(model, frame)
        assert_close(again, model.fitted_scores)
        assert_array_equal(model.is_outlier(again), model.is_outlier(model.fitted_scores))


def test_reference(method):
    reference = method.table(gaussian(seed=5))
    frame = method.table(planted())
    assert_valid(method.score(frame, reference=reference), len(frame))
    assert len(method.find(frame, 3, reference=reference).rows) <= 3


def test_beyond_the_fitted_range(method):
    frame = method.table(gaussian())
    model = method.fit(frame)
    for far in (1e9, 1e300):
        (score,) = score_new(model, central_row(frame).with_columns(a=far, b=far, c=far))
        assert np.isfinite(score)
        assert score >= model.fitted_scores.max()


def test_change_in_a_constant_column(method):
    frame = method.table(gaussian(120, "ab").with_columns(c=3.0))
    model, usual = method.fit(frame), central_row(frame)
    same, changed = score_new(model, pl.concat([usual, usual.with_columns(c=1e6)]))
    assert changed > same
    assert changed >= model.fitted_scores.max()


def test_unseen_category(method):
    """It is stranger than the commonest one, unless the method says that it left the column out."""
    frame = method.table(mixed())
    model, usual = method.fit(frame), central_row(frame.filter(kind="red"))
    new = model.encode(pl.concat([usual, usual.with_columns(kind=pl.lit("mauve"))]))
    common, unseen = model.scores(new)
    assert unseen > common or any("kind" in note for note in model.method.notes())
    assert len(model.method.explain(new, np.array([1]))) == 1


def test_new_blanks(method):
    frame = method.table(gaussian())
    model = method.fit(frame)
    new = model.encode(with_values(with_values(frame, 0, a=None), 1, a=None, b=None, c=None))
    assert_valid(model.scores(new), len(frame))
    assert len(model.method.explain(new, np.array([0, 1]))) == 2


def test_columns_are_matched_by_name(method):
    frame = method.table(planted())
    model = method.fit(frame)
    reordered = frame.select(frame.columns[::-1])
    assert_array_equal(score_new(model, reordered), score_new(model, frame))
    with pytest.raises(farout.FaroutError, match="'b'"):
        score_new(model, frame.drop("b"))


def test_clean_data(method):
    model = method.fit(method.table(gaussian(1000, "ab")))
    assert model.is_outlier(model.fitted_scores).sum() <= 5


def test_far_row_is_labelled(method):
    model = method.fit(method.table(planted(400)))
    assert model.is_outlier(model.fitted_scores)[FAR_ROW]


def test_tied_rows_share_a_label(method):
    frame = method.table(pl.DataFrame({"a": [0.5] * 17 + [9.5] * 3}))
    model = method.fit(frame, contamination=0.1)
    assert_array_equal(np.flatnonzero(model.is_outlier(model.fitted_scores)), [17, 18, 19])


def test_estimator(method):
    frame = method.table(mixed())
    estimator = method.estimator(contamination=0.1).fit(frame)
    assert_array_equal(estimator.scores_, method.score(frame))
    assert_array_equal(estimator.labels_ == -1, estimator.scores_ > estimator.threshold_)
    findings = estimator.explain([FAR_ROW, 0])
    assert findings.rows.tolist() == [FAR_ROW, 0]
    assert len(findings.to_frame()) == 2
    copied = pickle.loads(pickle.dumps(estimator))
    assert_array_equal(copied.score_samples(frame), estimator.score_samples(frame))
    assert copied.explain([FAR_ROW, 0]).reasons == findings.reasons


def test_saving(method, tmp_path):
    for table in (mixed, lattice):
        estimator = method.estimator().fit(method.table(table()))
        estimator.save(tmp_path / "model")
        loaded, new = farout.load(tmp_path / "model"), method.table(table(150))
        assert (type(loaded), loaded.threshold_) == (type(estimator), estimator.threshold_)
        assert_array_equal(loaded.scores_, estimator.scores_)
        assert_array_equal(loaded.score_samples(new), estimator.score_samples(new))
        assert loaded.explain([3], new).reasons == estimator.explain([3], new).reasons
        assert len(farout.find(new, 3, model=tmp_path / "model").to_dict()["outliers"]) <= 3


def test_memory(method):
    """Far less than one float32 for each pair of rows."""
    method.score(method.table(gaussian()))  # Compiling takes memory too.
    frame = method.table(gaussian(4000))
    tracemalloc.start()
    try:
        method.score(frame)
        assert tracemalloc.get_traced_memory()[1] < 3 * len(frame) ** 2
    finally:
        tracemalloc.stop()


def test_awkward_tables(method):
    """Each gets a full answer or a FaroutError."""
    for description, frame in awkward().items():
        try:
            assert_answered_or_refused(method, method.table(frame))
        except Exception as error:
            error.add_note(f"The table: {description}")
            raise


def sklearn_estimators():
    """The checks expect some rows of clean data to be flagged, which takes a contamination."""
    for name in METHODS:
        with suppress(Exception):  # A method that cannot be imported fails every other test.
            if "sklearn" not in needs_of(name).exempt:
                yield Subject(name).estimator(arrays=True, contamination=0.1)


@parametrize_with_checks(
    list(sklearn_estimators()),
    expected_failed_checks=lambda estimator: needs_of(estimator.method_name).exempt,
)
def test_sklearn(estimator, check, monkeypatch):
    monkeypatch.setattr("sklearn.utils.estimator_checks.check_outlier_corruption", assert_ties)
    check(estimator)


def assert_ties(flagged, expected, decisions):
    """scikit-learn lets ties lower the number of outliers. Here tied rows are all flagged."""
    rising = np.sort(decisions)
    tied = rising[expected - 1 : flagged] if flagged > expected else rising[flagged:]
    assert_allclose(tied, tied[0], atol=1e-9)


def assert_answered_or_refused(method, frame):
    try:
        model = method.fit(frame)
        scores = model.fitted_scores
    except farout.FaroutError as error:
        assert str(error).endswith((".", "?"))
        return
    assert_valid(scores, len(frame))
    assert np.isfinite(model.cut)
    assert not model.is_outlier(scores).all()
    for finding in model.method.find(model.fitted, min(3, len(frame))):
        assert np.isfinite(finding.score)
        assert not np.isnan(finding.explanation.contributions).any()
