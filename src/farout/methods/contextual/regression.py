"""Predict each column from its context, or from the other columns, and score the surprise."""

import math
from dataclasses import dataclass, replace

import numpy as np

from farout.methods.base import Method
from farout.methods.contextual import choices
from farout.methods.contextual.amounts import AmountModel, fit_amount
from farout.methods.contextual.choices import ChoiceModel, fit_choice
from farout.methods.contextual.context import context_and_behavior
from farout.methods.contextual.sample import Sample
from farout.methods.contextual.variables import Layout, Rows, true_times
from farout.methods.evidence import (
    Between,
    Evidence,
    Explanation,
    Oddity,
    OneOf,
    Remark,
    Share,
    Usual,
    explain_rows,
)
from farout.methods.parameters import Columns, learned, parameter
from farout.runtime.arrays import Floats, Ints
from farout.runtime.blocks import run_blocks, run_tasks
from farout.table.matrix import Matrix

_BLOCK_CELLS, _FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 1 << 20, 2048, 1 << 15
_COMMONPLACE = 3.0  # One cell in twenty is this surprising.
_FURTHER_SHARE = 0.3  # One broken relation shows in each of its columns, so the rest count less.
_MOST_GIVEN = 4
_EXACT_VARIANCE = 1e-4  # As a share of the column's own.


@dataclass(eq=False)
class Judge:
    """The models of one feature. Its surprise is the largest of theirs."""

    position: int
    amounts: list[AmountModel]
    choices: list[ChoiceModel]


@dataclass(kw_only=True, eq=False)
class Regression(Method):
    """Values that do not fit the rest of their row: a wrong total, a meal at a flight's price.

    Each judged column is predicted from the context or, with none, from all the other columns.
    Dates supply season, weekday and hour. A cell's surprise is minus the log of the chance of a
    value that far from the prediction, against the local spread. The score is the row's largest
    surprise, plus a part of any others that are high.
    """

    citation = "Song, Wu, Jermaine and Ranka, TKDE 2007; Paulheim and Meusel, Machine Learning 2015"

    context: Columns = parameter((), "The columns to predict from. By default, all the others.")
    behavior: Columns = parameter((), "The columns to judge. By default, all but the context.")
    layout: Layout = learned()
    judges: list[Judge] = learned()
    sampled: int = learned()  # 0 if every row was used.

    def fit(self, data: Matrix) -> None:
        setting, judged = context_and_behavior(data, self.context, self.behavior)
        predictors = setting or list(range(len(data.features)))
        sample = Sample(data, predictors, self.seed, thorough=bool(setting))

        def fit_judge(position: int) -> Judge:
            is_number = position < data.number_count
            amounts = fit_amount(sample, position, bool(setting)) if is_number else []
            signed = any(model.logged for model in amounts)
            return Judge(position, amounts, fit_choice(sample, position, signed))

        self.layout, self.judges = sample.layout, run_tasks(fit_judge, judged, "Fitting columns")
        _drop_rough_inverses(self.judges)
        self.sampled = len(sample) if len(sample) < len(data) else 0

    def surprises(self, data: Matrix, rows: Ints | None = None) -> Floats:
        """Each cell's surprise, unweighted, as float32 rows by features. It is 0 if not judged.

        Among ordinary cells of any kind, about exp(-s) or fewer have a surprise above s.
        """
        times = true_times(data)
        found = np.empty((len(data) if rows is None else len(rows), len(data.features)), np.float32)

        def fill(start: int, stop: int) -> None:
            block = slice(start, stop) if rows is None else rows[start:stop]
            found[start:stop] = self._cells(Rows(self.layout, data, block, times), data.foreign).T

        run_blocks(fill, len(found), _block_rows(data))
        return found

    def score(self, data: Matrix) -> Floats:
        times, weights, scores = true_times(data), user_weights(data), np.empty(len(data))

        def fill(start: int, stop: int) -> None:
            cells = self._cells(Rows(self.layout, data, slice(start, stop), times), data.foreign)
            cells *= weights[:, None]
            largest = cells.max(axis=0)
            scores[start:stop] = largest + _further(cells).sum(axis=0) - _further(largest)

        run_blocks(fill, len(data), _block_rows(data), "Scoring")
        return scores

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        if not len(rows):
            return []
        chosen = Rows(self.layout, data, rows, true_times(data))
        cells = self._cells(chosen, data.foreign).T * user_weights(data)
        contributions, largest = _further(cells), (np.arange(len(rows)), cells.argmax(axis=1))
        contributions[largest] = cells[largest]
        reasons: dict[int, _Reasons] = {}
        judges = {judge.position: judge for judge in self.judges}
        positions = {id(feature): j for j, feature in enumerate(data.features)}

        def complete(i: int, evidence: Evidence) -> Evidence:
            position = positions[id(evidence.feature)]
            if position not in reasons:
                by_context = bool(self.context)
                reasons[position] = _Reasons(judges[position], chosen, data.foreign, by_context)
            return reasons[position].complete(i, evidence)

        outlines = explain_rows(data, rows, contributions, lambda i, position: Remark(""))
        return [
            replace(outline, evidence=[complete(i, each) for each in outline.evidence])
            for i, outline in enumerate(outlines)
        ]

    def default_cut(self, scores: Floats) -> float:
        count = len(self.judges)  # The last term is what ordinary cells add to a score.
        return 8.5 + math.log(count) + count * _FURTHER_SHARE * math.exp(-_COMMONPLACE)

    def notes(self) -> list[str]:
        return (
            [f"Relations were learnt from at most {self.sampled:,} rows."] if self.sampled else []
        )

    def check(self, like: Matrix) -> None:
        features = len(like.features)
        keys = features + 2 * len(self.layout.dates)
        if not self.layout.is_sound(like) or not all(
            0 <= judge.position < features
            and judge.choices
            and all(m.position == judge.position for m in judge.choices)
            and all(m.position == judge.position for m in judge.amounts)
            and all(model.is_sound(like.number_count, keys) for model in judge.amounts)
            and all(model.is_sound(features, keys) for model in judge.choices)
            for judge in self.judges
        ):
            raise ValueError("the regression's tables do not match its columns")

    def _cells(self, rows: Rows, foreign: bool) -> Floats:
        cells = np.zeros((len(rows.features), len(rows)))
        for judge in self.judges:
            for surprise in _surprises(judge, rows, foreign, bool(self.context)):
                np.fmax(cells[judge.position], surprise, out=cells[judge.position])
        return cells


def _drop_rough_inverses(judges: list[Judge]) -> None:
    """Where a total is exact, a rough formula for one of its parts from it adds only noise."""
    formulas = {
        judge.position: (model.variance, model.formula.positions)
        for judge in judges
        for model in judge.amounts[1:]
        if model.formula
    }
    for judge in judges:
        variance, positions = formulas.get(judge.position, (0.0, []))
        for exact, parts in (formulas[j] for j in positions if j in formulas):
            if judge.position in parts and exact < _EXACT_VARIANCE and variance > 100 * exact:
                del judge.amounts[1:]


def _surprises(judge: Judge, rows: Rows, foreign: bool, by_context: bool) -> list[Floats]:
    """The surprise by each of a judge's amounts, then choices. NaN stands for no opinion."""
    with np.errstate(over="ignore", invalid="ignore"):
        found = [model.surprise(rows) for model in judge.amounts]
    if by_context and len(found) > 1:  # The cruder model only stands in where a term is blank.
        found[0][~np.isnan(found[1])] = np.nan
    return found + [model.surprise(rows, foreign) for model in judge.choices]


class _Reasons:
    """What one feature's most surprised model expected of each row."""

    def __init__(self, judge: Judge, rows: Rows, foreign: bool, by_context: bool) -> None:
        self.judge, self.rows = judge, rows
        self.strongest = np.nanargmax(_surprises(judge, rows, foreign, by_context), axis=0)
        self.ranges = [model.usual(rows) for model in judge.amounts]
        self.cells = [model.partition.cells(rows) for model in judge.choices]

    def complete(self, i: int, evidence: Evidence) -> Evidence:
        at, amounts = int(self.strongest[i]), self.judge.amounts
        usual: Usual
        oddity: Oddity
        if at < len(amounts):
            model, usual = amounts[at], self.ranges[at][i]
            keys = model.keys_for(self.rows, i)
            is_extreme = not keys or abs(self.rows.variable(model.position, model.logged)[i]) > 4
            oddity = "extreme value" if is_extreme else "broken relation"
        else:
            keys, usual, oddity = self._choice(at - len(amounts), i, evidence)
        if isinstance(usual, Between) and usual.low <= evidence.value <= usual.high:
            keys, usual, oddity = [], Remark("that is not unusual"), ""
        given = tuple(self.rows.describe(key, i) for key in keys[:_MOST_GIVEN])
        return replace(evidence, usual=usual, given=given, oddity=oddity)

    def _choice(self, at: int, i: int, evidence: Evidence) -> tuple[list[int], Usual, Oddity]:
        model, cell = self.judge.choices[at], int(self.cells[at][i])
        code = int(choices.codes_of(self.rows, model.position, model.signed)[i])
        expected, keys = model.usual(cell), model.keys
        if labels := evidence.feature.labels:
            expected = tuple(each for each in expected if each < len(labels))
            is_blank = any(each >= 0 and labels[each] is None for each in (code, *expected[:1]))
            oddity: Oddity = "broken relation" if keys and code >= 0 else "rare category"
            is_listed = keys and expected and code not in expected
            usual = OneOf(expected) if is_listed else _share(model, cell, code)
            return keys, usual, "odd blank" if is_blank else oddity
        likeliest = expected[0] if expected else code
        oddity = "broken relation" if keys else "extreme value"
        oddity = "odd blank" if choices.BLANK in (code, likeliest) else oddity
        if likeliest == code or evidence.feature.is_category:
            return keys, _share(model, cell, code), oddity
        if likeliest == choices.ORDINARY and self.ranges:
            return keys or self.judge.amounts[0].keys_for(self.rows, i), self.ranges[0][i], oddity
        mode = self.rows.layout.profiles[model.position].mode
        if likeliest == choices.MODE and mode is not None:
            return keys, Between(mode, mode), oddity
        words = {choices.BLANK: "a blank", choices.NOT_POSITIVE: "zero or less"}
        return keys, Remark(f"{words.get(likeliest, 'a value')} is usual"), oddity


def _share(model: ChoiceModel, cell: int, code: int) -> Usual:
    """A row nearly alone in its cell makes up much of it, which would read as if it were usual."""
    share = model.share(cell, code)
    return Remark("hardly any other row has this") if model.keys and share > 0.2 else Share(share)


def _further(surprises: Floats) -> Floats:
    return _FURTHER_SHARE * np.maximum(surprises - _COMMONPLACE, 0)


def user_weights(data: Matrix) -> Floats:
    """The user's weights. The discounts on parts of dates suit distances, not probabilities."""
    dates = {each.column: 10 * each.weight for each in data.features if each.part == "time"}
    return np.array([dates.get(each.column, each.weight) for each in data.features])


def _block_rows(data: Matrix) -> int:
    rows = min(max(_BLOCK_CELLS // len(data.features), _FEWEST_BLOCK_ROWS), _MOST_BLOCK_ROWS)
    return max(min(rows, -(-len(data) // 2)), _FEWEST_BLOCK_ROWS)
