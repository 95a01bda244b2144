"""A detector in each subspace of dependent columns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from farout.methods.base import LARGEST_SCORE, Method
from farout.methods.evidence import Explanation
from farout.methods.highdim.dependence import search_levels, varied
from farout.methods.nesting import Nesting, widened
from farout.methods.parameters import learned, parameter
from farout.methods.proximity.knn import KNN
from farout.methods.proximity.lof import LOF
from farout.methods.registry import method_class
from farout.methods.remembered import remembered
from farout.methods.requirements import require, require_shapes
from farout.runtime.arrays import Floats, Ints
from farout.table.matrix import Matrix
from farout.table.wording import counted, some_of

_UPPER_SHARE = 0.9
_ROUNDING = 1e-9
_FRINGE = np.linspace(0, 0.05, 17)
_LEAST_CREDIT = 0.25
_FEW_SITES = 4

Judged = tuple[Matrix, list[Matrix], Floats, Ints]  # Rows, their parts, scores, and best spaces.


@dataclass(kw_only=True, eq=False)
class Subspace(Nesting):
    """Rows that are odd in a few related columns, and hidden by all the others.

    It searches for sets of columns in which each depends on the rest, and runs a detector in each
    set, and once more in the columns that are in none. Scores are measured from their median, in
    units of the rise to their 90th percentile, and count for less at the far ends of a column. A
    row gets the largest.
    """

    citation = "Keller, Müller and Böhm, ICDE 2012"

    detector: str = parameter("lof", "The method to run in each subspace.")
    dimensions: int = parameter(5, "The most columns in a subspace.", at_least=2, at_most=8)
    subspaces: int = parameter(100, "The most subspaces to use.", at_least=1)
    spaces: list[Ints] = learned()
    dependent: int = learned()  # How many of the spaces. Any last one has the other columns.
    detectors: list[Method] = learned()
    medians: Floats = learned()
    units: Floats = learned()
    fringes: Floats = learned()
    remarks: list[str] = learned()
    _fitted: tuple[Matrix, list[Matrix], Floats, Ints] | None = remembered()

    def fit(self, data: Matrix) -> None:
        self._choose_spaces(data)
        parts = [data.select(space) for space in self.spaces]
        self.detectors = [self._fitted_detector(part) for part in parts]
        raw = [each.finite_scores(part) for each, part in zip(self.detectors, parts, strict=True)]
        self.medians = np.array([np.median(scores) for scores in raw])
        self.units = np.array([_rise(_gaps(*each)) for each in zip(raw, self.medians, strict=True)])
        # One unit for these, or the tidiest subspace would magnify its noise.
        wanted = method_class(self.detector)
        is_alike = [
            part.number_count > 0 and type(each) is wanted
            for each, part in zip(self.detectors, parts, strict=True)
        ]
        if len(alike := np.flatnonzero(is_alike[: self.dependent])):
            self.units[alike] = np.median(self.units[alike])
        self.fringes = np.reshape([*map(_fringes, data.numbers.T)], (-1, 2, len(_FRINGE)))
        self._fitted = self._judge(data, parts, raw)

    def score(self, data: Matrix) -> Floats:
        return self._judged(data)[2]

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        if self._fitted is None or data is not self._fitted[0]:
            data, rows = data.take(rows), np.arange(len(rows))
        _, parts, scores, which = self._judged(data)
        explanations: dict[int, Explanation] = {}
        for number in np.unique(which[rows]):
            at, part = np.flatnonzero(which[rows] == number), parts[number]
            names = some_of(list(dict.fromkeys(each.column for each in part.features)), 6)
            for i, inner in zip(at, self.detectors[number].explain(part, rows[at]), strict=True):
                whole = widened(inner, scores[rows[i]], self.spaces[number], len(data.features))
                explanations[int(i)] = replace(whole, summary=f"stands out most in {names}")
        return [explanations[i] for i in range(len(rows))]

    def notes(self) -> list[str]:
        """A detector's note is passed on if it holds in most subspaces."""
        inner = Counter(note for detector in self.detectors for note in detector.notes())
        return self.remarks + [note for note, n in inner.items() if 2 * n >= len(self.detectors)]

    def check(self, like: Matrix) -> None:
        require(len(self.spaces) == len(self.detectors) > 0)
        require_shapes((len(self.spaces),), self.medians, self.units)
        require_shapes((like.number_count, 2, len(_FRINGE)), self.fringes)
        for space, detector in zip(self.spaces, self.detectors, strict=True):
            require(space.ndim == 1 and len(space) and all(np.diff(space) > 0))
            require(space[0] >= 0 and space[-1] < len(like.features))
            detector.check(like.select(space))

    def _fitted_detector(self, part: Matrix) -> Method:
        """Categories alone, or a few distinct rows, have no spacing for lof: knn stands in."""
        detector = self.new_detector()
        if not isinstance(detector, LOF) or part.number_count:
            detector.fit(part)
            if not isinstance(detector, LOF) or len(detector.index.sites.rows) > _FEW_SITES:
                return detector
        stand_in = KNN(k=self.k or KNN.k, metric=detector.metric)
        stand_in.fit(part)
        return stand_in

    def _choose_spaces(self, data: Matrix) -> None:
        self.spaces, self.remarks = [], []
        levels = list(search_levels(data, self.dimensions, self.seed))
        padded = [np.empty((0, self.dimensions), np.int32)]
        merits: list[Floats] = [np.empty(0)]
        for level in levels:
            subsets = level.subsets[level.significant]
            room = self.dimensions - subsets.shape[1]
            padded.append(np.pad(subsets, ((0, 0), (0, room)), constant_values=-1))
            merits.append(level.information[level.significant])
        candidates = np.concatenate(padded)
        for subset in candidates[varied(candidates, np.concatenate(merits), self.subspaces)]:
            # The parts of one date always depend on each other.
            if len({data.features[at].column for at in subset if at >= 0}) > 1:
                self.spaces.append(subset[subset >= 0])
        self.dependent = len(self.spaces)
        listed = [" + ".join(data.features[at].column for at in space) for space in self.spaces]
        self.remarks.append(
            f"Found {counted(len(listed), 'subspace')} of dependent columns: {some_of(listed, 3)}."
            if listed
            else "No columns were found to depend on each other, so all are taken together."
        )
        if partial := [level.subsets.shape[1] for level in levels if not level.is_complete]:
            self.remarks.append(f"Not every set of {partial[0]} or more columns was tested.")
        rest = np.setdiff1d(np.arange(len(data.features)), np.concatenate([[], *self.spaces]))
        if len(rest):
            self.spaces.append(rest)

    def _judged(self, data: Matrix) -> Judged:
        if self._fitted is not None and data is self._fitted[0]:
            return self._fitted
        parts = [data.select(space) for space in self.spaces]
        pairs = zip(self.detectors, parts, strict=True)
        return self._judge(data, parts, (detector.finite_scores(part) for detector, part in pairs))

    def _judge(self, data: Matrix, parts: list[Matrix], raw: Iterable[Floats]) -> Judged:
        """From each detector's scores: the rows' scores, and which subspace gives each."""
        best, which = np.full(len(data), -np.inf), np.zeros(len(data), np.int64)
        for number, scores in enumerate(raw):
            with np.errstate(over="ignore"):
                scores = _gaps(scores, self.medians[number]) / self.units[number]
            if number < self.dependent:
                scores = np.minimum(scores, scores * self._credit(data, self.spaces[number]))
            which[scores > best] = number
            best = np.maximum(best, np.minimum(scores, LARGEST_SCORE))
        return data, parts, best, which

    def _credit(self, data: Matrix, space: Ints) -> Floats:
        """1 for a row in the body of every column, and less towards the end of any.

        Every cloud thins out at its fringe, so some fringe rows always look isolated.
        """
        depth = np.full(len(data), len(_FRINGE))
        for position in space[space < data.number_count]:
            for sign, edges in zip((1.0, -1.0), self.fringes[position], strict=True):
                values = sign * data.numbers[:, position].astype(np.float64)
                depth = np.minimum(depth, edges.searchsorted(values, "right"))
        return _LEAST_CREDIT + (1 - _LEAST_CREDIT) * depth / len(_FRINGE)


def _gaps(scores: Floats, median: float) -> Floats:
    return np.where(np.abs(scores - median) > _ROUNDING * abs(median), scores - median, 0)


def _rise(gaps: Floats) -> float:
    """Where most rows tie, the mean gap is the only spread that there is."""
    return float(np.quantile(gaps, _UPPER_SHARE) or np.abs(gaps).mean() or 1)


def _fringes(values: Floats) -> Floats:
    """The lowest quantiles of a column, and of its negation."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return np.zeros((2, len(_FRINGE)))
    at = (_FRINGE * len(ordered)).astype(np.intp)
    return np.array([ordered[at], -ordered[::-1][at]], np.float64)
