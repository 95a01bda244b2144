"""Put the evidence of a method into words, in the user's own names and units."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from farout.methods.evidence import (
    Between,
    Evidence,
    Explanation,
    NeighborsHave,
    OneOf,
    Remark,
    Share,
)
from farout.report.values import alternatives, brief, is_plain, listed, percentage, tell_apart
from farout.table.display import BLANK, describe_cell, describe_value, in_other_currency
from farout.table.features import UNSEEN, Feature, Part
from farout.table.matrix import Matrix
from farout.table.rhythm import DAY_NAMES

# A second part of a date is worth its words only if it weighs this much beside the first.
_LEAST_SHARE_OF_LEADING_PART = 0.15
_AS_IN = "as in "
_RHYTHM: tuple[Part, ...] = ("weekday", "hour")


@dataclass(slots=True)
class Reason:
    """One column's part in a score. `column` is None where no one column tells the story."""

    column: str | None
    contribution: float
    text: str
    oddity: str = ""

    def __str__(self) -> str:
        return self.text


class Wording:
    """Words the explanations of one matrix's rows."""

    def __init__(self, data: Matrix) -> None:
        self._table = data.table
        self._strays = data.table.strays if data.table is not None else {}
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, feature in enumerate(data.features):
            self._positions[feature.column].append(position)
        self._plain = {
            feature.column
            for feature in data.features
            if is_plain(feature) and feature.column not in self._strays
        }

    def contributions(self, explanation: Explanation) -> dict[str, float]:
        """Every column's contribution, largest first. A date's is the sum over its parts."""
        sizes = explanation.contributions.tolist()
        totals = {name: sum(sizes[at] for at in parts) for name, parts in self._positions.items()}
        for item in explanation.evidence:  # A method may also judge columns that give no feature.
            if (name := item.feature.column) not in self._positions:
                totals[name] = totals.get(name, 0.0) + item.contribution
        return dict(sorted(totals.items(), key=lambda pair: -pair[1]))

    def reasons(self, row: int, explanation: Explanation) -> list[Reason]:
        """One reason for each column that has evidence, largest first."""
        if not explanation.evidence:
            return [Reason(None, 0.0, explanation.summary)] if explanation.summary else []
        reasons = []
        by_column: dict[str, list[Evidence]] = {}
        for item in explanation.evidence:
            if text := self._beside_neighbours(item):
                reasons.append(Reason(item.feature.column, item.contribution, text))
            else:
                by_column.setdefault(item.feature.column, []).append(item)
        if not by_column:
            return reasons
        for name, items in by_column.items():
            parts = self._positions.get(name, ())
            sizes = [item.contribution for item in items]
            size = sum(explanation.contributions[parts].tolist() if len(parts) > 1 else sizes)
            reasons.append(Reason(name, float(size), self._sentence(row, items), items[0].oddity))
        return sorted(reasons, key=lambda reason: -reason.contribution)

    def _beside_neighbours(self, item: Evidence) -> str | None:
        """A short cut to `_sentence` for bare numbers, where wording would outlast the search."""
        usual, name = item.usual, item.feature.column
        if type(usual) is not NeighborsHave or name not in self._plain or item.given or item.oddity:
            return None
        total = sum(usual.values)
        if total != total or not usual.values:
            return None
        unlike = _unlike(item.value, sorted(usual.values))
        who, least, most = _who(len(unlike), len(usual.values)), unlike[0], unlike[-1]
        own, low = brief(item.value), brief(least)
        if least == most:
            return f"{name} is {own}; {who} {low}" if own != low else None
        high = brief(most)
        if own in (low, high) or low == high:
            return None
        return f"{name} is {own}; {who} {low} to {high}"

    def _sentence(self, row: int, items: list[Evidence]) -> str:
        leading = items[0]
        name = leading.feature.column
        if name in self._strays and (word := self._strays[name][row]) is not None:
            assert self._table is not None
            among = "dates" if self._table.column(name).kind == "datetime" else "numbers"
            return f'{name} is "{word}", which is text among {among}'
        clauses: list[tuple[str, str, str]] = []
        for item in _worth_saying(items) or [leading]:
            own, frame, expected = _contrast(item)
            state = self._state(row, item, own)
            if clauses and state == BLANK:
                break
            if clauses and clauses[0][1] == frame and not isinstance(item.usual, Share | Remark):
                earlier, _, also = clauses.pop()
                state, expected = f"{earlier} {state}", f"{also} and {expected}"
            clauses.append((state, frame, expected))
        text = f"{name} is " + ", and ".join(_phrase(*clause) for clause in clauses)
        if leading.given:
            link = "with" if clauses[-1][1].startswith(_AS_IN) else "for"
            text += f" {link} " + listed([_condition(*pair) for pair in leading.given], "and")
        return f"{text} ({leading.oddity})" if leading.oddity else text

    def _state(self, row: int, item: Evidence, own: str) -> str:
        """What the row has: "36,508", "at 03:12", "on a Sunday"."""
        feature, table = item.feature, self._table
        if own == BLANK:
            return own
        if feature.part == "hour":
            return f"at {own}"
        if table is None:
            return f"on {own}" if feature.part == "weekday" else own
        if feature.part == "value" and not _is_unseen(item):
            return in_other_currency(table, feature.column, row, feature) or own
        if feature.part == "weekday":
            cell = table.series(feature.column)[row]
            return f"on a {DAY_NAMES[cell.weekday()]}" if isinstance(cell, date) else BLANK
        if feature.period is not None and item.value not in feature.period:
            return own
        # The matrix has lost the cell: a new category, or a date held at the fitted period's end.
        return describe_cell(table, feature.column, row)


def _worth_saying(items: list[Evidence]) -> list[Evidence]:
    """The leading part of a column. A date's weekday and hour go together: on a Sunday at 03:12."""
    leading = items[0]
    if leading.feature.part not in _RHYTHM:
        return [leading]
    least = _LEAST_SHARE_OF_LEADING_PART * leading.contribution
    alike = [item for item in items if item.contribution >= least and item.given == leading.given]
    by_part = {item.feature.part: item for item in reversed(alike)}
    return [by_part[part] for part in _RHYTHM if part in by_part]


def _phrase(state: str, frame: str, expected: str) -> str:
    said = frame.format(expected)
    return f"{state}{',' if frame.startswith(_AS_IN) else ';'} {said}" if said else state


def _is_unseen(item: Evidence) -> bool:
    return item.feature.is_category and item.value == UNSEEN


def _contrast(item: Evidence) -> tuple[str, str, str]:
    """The row's value, a clause about what is usual, and the words that fill the clause."""
    feature, usual = item.feature, item.usual
    if isinstance(usual, Between):
        low, high = usual.low, usual.high
        # An exact relation leaves a range that is only rounding error, which is one value.
        if high - low <= min(1e-6 * abs(low), 1e-3 * abs(item.value - low)) < math.inf:
            low = high = (low + high) / 2
        own, expected = _beside_span(feature, item.value, low, high)
        return own, "{} is usual", expected
    if isinstance(usual, NeighborsHave) and not feature.is_category:
        return _beside_numbers(feature, item.value, usual.values)
    (own,) = tell_apart(feature, [item.value])
    if isinstance(usual, Remark):
        return own, "{}", usual.text
    if isinstance(usual, Share):
        if usual.fraction <= 0:
            return own, _AS_IN + "{}", "no other row"
        return own, _AS_IN + "{} of rows", percentage(usual.fraction)
    codes = usual.codes if isinstance(usual, OneOf) else usual.values
    labels = [describe_value(feature, code) for code in codes]
    if not labels:
        return own, "{}", ""
    if isinstance(usual, OneOf):
        return own, "{} is usual", alternatives(labels)
    others = [label for label, code in zip(labels, codes, strict=True) if code != item.value]
    others = others or labels
    expected = "blanks" if set(others) == {BLANK} else alternatives(others)
    return own, _who(len(others), len(labels)) + " {}", expected


def _beside_numbers(feature: Feature, value: float, theirs: list[float]) -> tuple[str, str, str]:
    present = sorted(number for number in theirs if number == number)
    blanks = len(theirs) - len(present)
    if not present or (blanks and present[0] == value == present[-1]):
        return tell_apart(feature, [value])[0], _who(blanks, len(theirs)) + " {}", "blanks"
    unlike = _unlike(value, present)
    own, expected = _beside_span(feature, value, unlike[0], unlike[-1])
    if blanks and own != BLANK:
        return own, _who(len(unlike) + blanks, len(theirs)) + " {}", f"{expected} or blanks"
    return own, _who(len(unlike), len(theirs)) + " {}", expected


def _unlike(value: float, ordered: list[float]) -> list[float]:
    """The neighbours' values that a value is unlike: if it lies among them, the farther side."""
    if not ordered[0] <= value <= ordered[-1]:
        return ordered
    below, above = ordered[: bisect_left(ordered, value)], ordered[bisect_right(ordered, value) :]
    farther_below = value * len(below) - sum(below) > sum(above) - value * len(above)
    return (below if farther_below else above) or ordered


def _who(some: int, count: int) -> str:
    if some == count:
        return "its neighbour has" if count == 1 else "its neighbours have"
    return f"{some} of its {count} neighbours {'has' if some == 1 else 'have'}"


def _beside_span(feature: Feature, value: float, low: float, high: float) -> tuple[str, str]:
    if feature.part == "word":
        return describe_value(feature, value), "text" if value < 0.5 else "no text"
    own, first, last = tell_apart(feature, [value, low, high])
    if feature.part == "hour" and high - low >= 24:
        return own, "any hour"
    if math.isinf(low) or math.isinf(high):
        return own, f"at most {last}" if math.isfinite(high) else f"at least {first}"
    return own, first if first == last else f"{first} to {last}"


def _condition(feature: Feature, value: float) -> str:
    (text,) = tell_apart(feature, [value])
    link = {"hour": "at", "weekday": "on"}.get(feature.part, "=")
    return f"{feature.column} {link if text != BLANK else '='} {text}"
