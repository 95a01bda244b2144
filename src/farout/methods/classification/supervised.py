"""A classifier for rare outliers, which never scores a row with a model that trained on it."""

from dataclasses import dataclass

import numpy as np

from farout.methods.classification.boosted import BoostedTrees
from farout.methods.classification.labelled import NORMAL, OUTLIER, UNLABELLED, Labelled
from farout.methods.clustering.memory import UNKNOWN, RowMemory, row_keys
from farout.methods.evidence import Explanation, Remark, explain_rows
from farout.methods.parameters import learned, parameter
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_blocks, run_tasks
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_STEPS = 127  # With the gaps between them, they fill the booster's 255 bins.
_MARKED_VALUES = 24
_MOST_OF_A_CLASS = 50_000
_BLOCK_ROWS = 1024


@dataclass(kw_only=True, eq=False)
class Supervised(Labelled):
    """Rows like those that you have labelled as outliers.

    Boosted trees learn from the labelled rows, with both classes weighted equally, and the score
    is their probability of an outlier. The rows are dealt into folds. A labelled row, and any
    copy of it, is scored only by the model that left its fold out; others get the mean log-odds.
    """

    citation = "Friedman, Annals of Statistics 2001"

    folds: int = parameter(5, "How many folds, and so models, there are.", at_least=2, at_most=50)
    steps: list[Floats] = learned()  # For each number, some of its values in order.
    models: list[BoostedTrees] = learned()
    fold_of: RowMemory = learned()
    is_sampled: bool = learned()

    def fit(self, data: Matrix) -> None:
        from threadpoolctl import threadpool_limits

        labels, random = self.read_labels(data), np.random.default_rng(self.seed)
        classes = [np.flatnonzero(labels == label) for label in (NORMAL, OUTLIER)]
        self.is_sampled = max(map(len, classes)) > _MOST_OF_A_CLASS
        rows = np.concatenate(
            [random.permutation(each)[:_MOST_OF_A_CLASS] for each in classes[::-1]]
        )
        known, is_outlier = data.take(rows), labels[rows] == OUTLIER
        # Distinct rows are dealt round in turn, outliers first, so each fold has its share.
        keys = row_keys(known)
        _, first, distinct = np.unique(keys, return_index=True, return_inverse=True)
        count = min(self.folds, len(first))
        folds = np.argsort(np.argsort(first))[distinct] % max(count, 1)
        if min(len(set(folds[side].tolist())) for side in (is_outlier, ~is_outlier)) < 2:
            raise FaroutError(
                "supervised needs at least 2 different rows labelled 1, and 2 labelled 0; "
                f"{np.sum(labels != UNLABELLED):,} are labelled, {len(classes[1]):,} of them 1. "
                "Label more rows, or use semisupervised."
            )
        self.fold_of, self.steps = RowMemory.of(keys, folds), list(map(_steps, known.numbers.T))
        inputs = self._inputs(known)[0]

        def grow(fold: int) -> BoostedTrees:
            # Several threads in one booster would add in an order that depends on their number.
            with threadpool_limits(1, "openmp"):
                return BoostedTrees.grow(
                    inputs[folds != fold], is_outlier[folds != fold], self.seed
                )

        import sklearn.ensemble  # noqa: F401  # The limit reaches only libraries that are loaded.

        self.models = run_tasks(grow, range(count), "Training")

    def score(self, data: Matrix) -> Floats:
        def score_block(start: int, stop: int) -> Floats:
            return self._log_odds(data.take(slice(start, stop)), False)[0]

        parts = run_blocks(score_block, len(data), _BLOCK_ROWS, "Scoring")
        return np.exp(-np.logaddexp(0, -np.concatenate([np.empty(0), *parts])))

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        credits = np.maximum(self._log_odds(data.take(rows), True)[1], 0)
        return explain_rows(
            data, rows, credits, lambda *_: Remark("labelled outliers are like this")
        )

    def default_cut(self, scores: Floats) -> float:
        return 0.5

    def notes(self) -> list[str]:
        sampled = f"The trees learnt from at most {_MOST_OF_A_CLASS:,} random rows of each label."
        return [sampled] if self.is_sampled else []

    def check(self, like: Matrix) -> None:
        if len(self.steps) != like.number_count or not self.models:
            raise ValueError("the trees are for other columns")
        self.fold_of.check(len(self.models))
        for model in self.models:
            model.check(self._inputs(like)[0].shape[1])

    def _inputs(self, data: Matrix) -> tuple[Floats, Ints]:
        """What the trees see, and the feature that each input comes from.

        Numbers become ranks, which no change of units can move. A category gives its rank by
        frequency, and a mark for each common value.
        """
        inputs: list[Floats | Ints] = []
        for values, steps in zip(data.numbers.T, self.steps, strict=True):
            ranks = steps.searchsorted(values, "left") + steps.searchsorted(values, "right")
            inputs.append(np.where(np.isnan(values), np.nan, ranks))
        sources = list(range(data.number_count))
        for position, codes in enumerate(data.codes.T, data.number_count):
            values = len(data.features[position].labels or ())
            marked = range(min(values, _MARKED_VALUES) if values > 2 else 0)
            inputs += [np.where(codes < 0, values, codes), *(codes == code for code in marked)]
            sources += [position] * (1 + len(marked))
        return np.ascontiguousarray(np.array(inputs, np.float32).T), np.array(sources)

    def _log_odds(self, data: Matrix, credited: bool) -> tuple[Floats, Floats]:
        """Each row's log-odds and, if asked for, each feature's part in them."""
        (inputs, sources), folds = self._inputs(data), self.fold_of.recall(data)
        shares = np.where(folds == UNKNOWN, 1 / len(self.models), 1)
        totals, credits = np.zeros(len(data)), np.zeros((len(data) * credited, len(data.features)))
        for fold, model in enumerate(self.models):
            rows = np.flatnonzero((folds == fold) | (folds == UNKNOWN))
            parts = np.zeros((len(rows) * credited, len(sources)))
            totals[rows] += model.log_odds(inputs[rows], parts) * shares[rows]
            if credited:
                np.add.at(credits, (rows[:, None], sources), parts * shares[rows, None])
        return totals, credits


def _steps(values: Floats) -> Floats:
    present = np.sort(values[~np.isnan(values)]).astype(np.float64)
    if len(distinct := np.unique(present)) <= _STEPS:
        return distinct
    return np.unique(present[np.linspace(0, len(present) - 1, _STEPS).astype(np.intp)])
