"""The decimal mark or date order of a column, which can differ between the files of a table.

Each file goes by its own evidence. One that has none follows the others, if they agree.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import polars as pl

from farout.runtime.arrays import Ints
from farout.table import dates
from farout.table.cells import spread_sample
from farout.table.habits import SAMPLE, Habits
from farout.table.model import Column

Rule = TypeVar("Rule")


@dataclass(eq=False)
class Choice(Generic[Rule]):
    """How to read some cells of a column: those of one file, or with no `rows` all of them."""

    rule: Rule
    guessed: bool
    sample: list[str]
    rows: Ints | None = None
    file: str = ""

    @property
    def where(self) -> str:
        return self.file and f" of {self.file}"


def decimal_marks(
    cells: pl.Series, sample: list[str], habits: Habits, like: Column | None
) -> list[Choice[str]]:
    if not habits.may_mix_marks or not cells.str.contains("[.,][0-9]{3}(?:[^0-9]|$)").any():
        return [Choice(*habits.decimal(cells, sample, like), sample)]
    files = [(rows, own, *_cells_of(cells, rows)) for rows, own in habits.files]
    choices, shown, open_choices = [], Counter[tuple[bool, str]](), []
    for rows, own, part, some in files:
        choice = Choice(*own.decimal(part, some, like), some, rows, own.cells.source)
        choices.append(choice)
        if own.has_decimal_evidence(part, some):
            shown[own.cells.continental, choice.rule] += 1
        else:
            open_choices.append((choice, own.cells.continental))
    for choice, continental in open_choices:
        # A file with commas between its cells says nothing of one with semicolons.
        marks = {mark for alike, mark in shown if alike == continental}
        if len(marks) == 1:
            choice.rule, choice.guessed = marks.pop(), False
        elif shown:
            choice.guessed = any("." in cell or "," in cell for cell in choice.sample)
    return choices


def date_orders(
    cells: pl.Series, sample: list[str], habits: Habits, like: Column | None
) -> list[Choice[bool | None]]:
    """Whether the day comes first, or None where no date depends on it."""
    if not habits.files or not cells.str.contains(dates.ORDERED).any():
        return [Choice(*habits.day_first(cells, sample, like), sample)]
    choices, shown, open_choices = [], set(), []
    for rows, own in habits.files:
        part, some = _cells_of(cells, rows)
        choice = Choice(*own.day_first(part, some, like), some, rows, own.cells.source)
        choices.append(choice)
        if choice.rule is not None and own.has_order_evidence(part):
            shown.add(choice.rule)
        elif choice.rule is not None:
            open_choices.append((choice, part))
    if not shown:  # Files of one day each show their order only together.
        return [Choice(*habits.day_first(cells, sample, like), sample)]
    for choice, part in open_choices:
        if len(shown) == 1 and "." not in choice.sample[0][:3]:
            (choice.rule,) = shown
            choice.guessed = dates.likelier_order(part) not in (None, choice.rule)
    return choices


def commonest(choices: Sequence[Choice[Rule]]) -> Rule:
    """The rule of most cells, of those that need one."""
    sizes = Counter[Rule]()
    for choice in choices:
        sizes[choice.rule] += 0 if choice.rule is None else len(choice.sample) + 1
    return sizes.most_common(1)[0][0]


def parse_by(
    choices: Sequence[Choice[Rule]], cells: pl.Series, parse: Callable[[pl.Series, Rule], pl.Series]
) -> pl.Series:
    """Every cell by the rule of its own file."""
    usual = commonest(choices)
    values = parse(cells, usual)
    for rule in {choice.rule for choice in choices} - {usual, None}:
        rows = np.concatenate([choice.rows for choice in choices if choice.rule == rule])  # type: ignore[type-var]
        values = values.scatter(rows, parse(cells.gather(rows), rule))
    return values


def _cells_of(cells: pl.Series, rows: Ints) -> tuple[pl.Series, list[str]]:
    part = cells.gather(rows)
    return part, spread_sample(part, SAMPLE).to_list()
