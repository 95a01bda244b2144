"""From windows of a series back to rows and reasons."""

from typing import TYPE_CHECKING

import numpy as np

from farout.methods.collective.matching import Matcher
from farout.methods.collective.sweep import MEAN, SCALE
from farout.methods.collective.timeline import Timeline
from farout.methods.evidence import MOST_REASONS, Evidence, Explanation, Remark
from farout.runtime.arrays import Floats
from farout.table.display import describe_cell, describe_value
from farout.table.matrix import Matrix

if TYPE_CHECKING:
    from farout.methods.collective.discord import Discord


def covering(values: Floats, length: int) -> Floats:
    """For each step, the largest value of the windows that hold it, and at least 0."""
    largest, covered = np.maximum(values, 0), 1
    while covered < length:
        shift = min(covered, length - covered)
        largest[shift:] = np.maximum(largest[shift:], largest[:-shift])
        covered += shift
    return largest


def explain_stretch(
    method: "Discord", data: Matrix, timeline: Timeline, matcher: Matcher, start: int, match: int
) -> Explanation:
    """Columns share the distance as they share its square. Each tells where it differs most."""
    windows, length = matcher.windows, method.length
    rows, contributions = timeline.rows_in(start, start + length), np.zeros(len(data.features))
    (squares,) = matcher.squares(np.array([start]), np.array([match]))
    if not len(rows):
        return Explanation(contributions, [])
    contributions[method.columns] = squares / (np.sqrt(squares.sum()) or 1)

    def moment(row: int) -> str:
        if method.time is None or data.table is None:
            return f"row {row + 1}"
        when = describe_cell(data.table, method.time, row)
        is_dated = data.table.series(method.time).dtype.is_temporal()
        return when if is_dated else f"{method.time} = {when}"

    evidence, steps = [], timeline.steps[rows]
    for column in np.argsort(-squares, kind="stable")[:MOST_REASONS]:
        position = int(method.columns[column])
        values, terms = windows.values[column], windows.terms[column]
        feature, own = data.features[position], data.numbers[rows, position]
        if not squares[column] or np.isnan(own).all():
            continue
        expected = values[steps - start + match]
        if method.by_shape and terms[SCALE, start]:  # The match, at this stretch's level and size.
            size = terms[SCALE, match] / terms[SCALE, start]
            expected = terms[MEAN, start] + (expected - terms[MEAN, match]) * size
        gaps = expected - values[steps]
        worst = np.where(np.isnan(own), -1, np.abs(gaps)).argmax()
        usual = describe_value(feature, _rough(timeline.values[column, steps[worst]], gaps[worst]))
        text = f"that is at {moment(rows[worst])}, where the match would have about {usual}"
        if not terms[SCALE, start]:
            text = "it is flat throughout, and the closest match is not"
        evidence.append(Evidence(feature, float(own[worst]), contributions[position], Remark(text)))

    shift = len(windows.energy) - method.timeline.values.shape[1]
    fitted = method.timeline if shift else timeline
    nearest = fitted.rows_in(match - shift, match - shift + length)[:1]
    name = timeline.names[timeline.bounds.searchsorted(start, "right") - 1]
    summary = f"{name}{', ' * bool(name)}{moment(rows[0])} to {moment(rows[-1])}"
    if not shift and len(nearest):
        other = fitted.names[fitted.bounds.searchsorted(match, "right") - 1]
        summary += f"; the closest match starts at {moment(nearest[0])}"
        summary += f" for {other}" * (other != name)
    return Explanation(contributions, evidence, nearest, summary)


def _rough(value: float, gap: float) -> float:
    """A value plus a gap, to three digits of the gap."""
    return round(float(value + gap), 2 - int(np.floor(np.log10(abs(gap) or 1))))
