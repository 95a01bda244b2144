"""Judge each row among the rows that share its context."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from farout.methods.base import Method
from farout.methods.contextual.context import context_and_behavior
from farout.methods.contextual.logarithms import Logarithms
from farout.methods.contextual.partition import Partition
from farout.methods.contextual.regression import Regression
from farout.methods.contextual.tails import Tails
from farout.methods.contextual.variables import Rows, true_times
from farout.methods.evidence import Explanation
from farout.methods.nesting import Nesting, widened
from farout.methods.parameters import Columns, learned, parameter
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_FEWEST_ROWS = 40  # A thinner context gets no detector of its own.
_ROWS_FOR_FINER_BINS = 2000
_PRIOR_ROWS = 20
_ROWS_ABOVE_UPPER, _HIGHEST_UPPER = 10, 0.99


@dataclass(kw_only=True, eq=False)
class Group(Nesting):
    """Rows that are odd among those of the same shop, product, month or other context.

    By default each value is set against its context's centre and spread, or its category shares,
    as `regression` does. Any other detector is fitted in each context of 40 rows or more, and its
    scores are put on the same scale, minus the log of a tail probability. Numbers are binned and
    dates give their month or weekday. A thin or unseen context borrows from all the others.
    """

    citation = "Chandola, Banerjee and Kumar, ACM Computing Surveys 2009"

    context: Columns = parameter((), "The columns that set the context.")
    behavior: Columns = parameter((), "The columns to judge. By default, all but the context.")
    detector: str = parameter("regression", "The method to run in each context.")
    pooled: Regression = learned()
    partition: Partition = learned()
    judged: list[int] = learned()
    logarithms: Logarithms = learned()
    cells: list[int] = learned()  # The contexts that have a detector, in rising order.
    detectors: list[Method] = learned()
    medians: Floats = learned()
    rises: Floats = learned()
    tails: Tails | None = learned()

    def fit(self, data: Matrix) -> None:
        if not self.context:
            raise FaroutError("group needs the column that sets the context: --context COLUMN.")
        setting, self.judged = context_and_behavior(data, self.context, self.behavior)
        self.pooled = Regression(context=self.context, behavior=self.behavior, seed=self.seed)
        self.pooled.fit(data)
        self.partition, self.cells, self.detectors = Partition(), [], []
        self.logarithms = Logarithms(np.zeros(data.number_count))
        self.medians, self.rises, self.tails = np.zeros(0), np.zeros(0), None
        if self.detector.casefold() != "regression":
            self.partition = self._partition(data, setting)
            if (self.detector_settings or {}).get("metric") != "haversine":
                self.logarithms = Logarithms.of(data, self.pooled.layout.profiles)
            self._fit_detectors(data)

    def score(self, data: Matrix) -> Floats:
        scores = self.pooled.score(data)
        for at, members, part in self._parts(data, slice(None)):
            scores[members] = self._surprise(at, part)
        return scores

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        explanations = self.pooled.explain(data, rows)
        chosen = Rows(self.pooled.layout, data, rows, true_times(data))
        for at, members, part in self._parts(data, rows):
            inner = self.detectors[at].explain(part, np.arange(len(part)))
            for i, found, score in zip(members, inner, self._surprise(at, part), strict=True):
                given = tuple(chosen.describe(key, i) for key in self.partition.keys)
                found = widened(found, score, self.judged, len(data.features))
                evidence = [self.logarithms.undo(each, data.features) for each in found.evidence]
                evidence = [replace(each, given=given + each.given) for each in evidence]
                explanations[i] = replace(found, evidence=evidence, neighbors=None)
        return explanations

    def default_cut(self, scores: Floats) -> float:
        return self.pooled.default_cut(scores)

    def notes(self) -> list[str]:
        if not self.partition.splits:
            return self.pooled.notes()
        return [
            f"Contexts with their own {self.detector}: {len(self.cells):,}. Any of under "
            f"{_FEWEST_ROWS} rows were judged by centre and spread."
        ]

    def check(self, like: Matrix) -> None:
        self.pooled.check(like)
        features = len(like.features)
        if not (
            self.partition.is_sound(features + 2 * len(self.pooled.layout.dates))
            and all(0 <= position < features for position in self.judged)
            and self.medians.shape == self.rises.shape == (len(self.cells),)
            and len(self.detectors) == len(self.cells)
            and self.logarithms.knees.shape == (like.number_count,)
            and (not self.cells or (self.tails and self.tails.is_sound()))
        ):
            raise ValueError("the contexts do not match their detectors")
        for detector in self.detectors:
            detector.check(like.select(self.judged))

    def _partition(self, data: Matrix, setting: list[int]) -> Partition:
        """One split for each column. Bins are finer in a larger table, and a season comes first."""
        layout, partition = self.pooled.layout, Partition()
        sources = layout.sources(len(data.features))[layout.splits[:, 0]]
        for position in setting:
            feature, splits = data.features[position], layout.splits[sources == position]
            if feature.part in ("word", "weekday") or (feature.part == "hour" and layout.dates):
                continue
            if feature.part == "time":
                partition = partition.crossed(splits[splits[:, 0] != position][0])
            else:
                finer = len(splits) > 1 and len(data) >= _ROWS_FOR_FINER_BINS * len(setting) ** 3
                partition = partition.crossed(splits[int(finer)])
        if partition.size >= 2**63:
            raise FaroutError("The context has too many combinations. Give fewer columns.")
        return partition

    def _members(self, data: Matrix, rows: Ints | slice) -> dict[int, Ints]:
        cells = self.partition.cells(Rows(self.pooled.layout, data, rows, true_times(data)))
        order = np.argsort(cells, kind="stable")
        present, starts = np.unique(cells[order], return_index=True)
        return dict(zip(present.tolist(), np.split(order, starts[1:]), strict=False))

    def _parts(self, data: Matrix, rows: Ints | slice) -> Iterator[tuple[int, Ints, Matrix]]:
        """For each detector that some of the rows fall to: its number, which, and their values."""
        if self.cells:
            members = self._members(data, rows)
            judged = self.logarithms.apply(data.take(rows)).select(self.judged)
            for at, cell in enumerate(self.cells):
                if cell in members:
                    yield at, members[cell], judged.take(members[cell])

    def _fit_detectors(self, data: Matrix) -> None:
        judged, found = self.logarithms.apply(data).select(self.judged), []
        for cell, members in self._members(data, slice(None)).items():
            if len(members) >= max(_FEWEST_ROWS, 2 * (self.k or 0)):
                part, detector = judged.take(members), self.new_detector()
                deviation = part.summary.deviation
                part.center = part.summary.mean
                part.spread = np.where(deviation > 0, deviation, part.spread)
                detector.fit(part)
                self.cells.append(cell)
                self.detectors.append(detector)
                found.append(detector.finite_scores(part))
        if not found:
            return
        self.medians, uppers = np.array([self._marks(each) for each in found]).T.copy()
        rises, sizes = uppers - self.medians, np.array([len(each) for each in found])
        # A few rows can agree by chance, so a small context's yardstick is lengthened.
        rises = np.where(rises > 0, rises, np.median(rises) or 1) * (1 + _PRIOR_ROWS / sizes)
        self.rises = rises / 1.3
        standard = np.concatenate(found) - np.repeat(self.medians, sizes)
        self.tails = Tails.of(standard / np.repeat(self.rises, sizes))

    def _marks(self, scores: Floats) -> Floats:
        """A context's middle and upper score."""
        upper = 0.9
        if hasattr(self.detectors[0], "k"):  # More rows crowd the middle, but not the fringe.
            upper = min(max(1 - _ROWS_ABOVE_UPPER / len(scores), upper), _HIGHEST_UPPER)
        return np.quantile(scores, [0.5, upper])

    def _surprise(self, at: int, part: Matrix) -> Floats:
        assert self.tails is not None
        with np.errstate(over="ignore"):
            standard = (self.detectors[at].finite_scores(part) - self.medians[at]) / self.rises[at]
        return self.tails.surprise(np.maximum(standard, 0))
