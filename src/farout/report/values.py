"""Values as a reason quotes them: briefly, but never so briefly that two of them look alike."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta

from farout.runtime.arrays import Floats
from farout.table import durations
from farout.table.display import BLANK, describe_value
from farout.table.features import Feature

_MOST_LABELS = 3
_MOST_DIGITS = 17
_SMALLEST_GROUPED = 10_000  # Four digits may be a year.


def is_plain(feature: Feature) -> bool:
    """Whether a feature is a bare number, with no unit, sign or separator of its own."""
    spelt = feature.prefix or feature.suffix or feature.thousands or feature.decimal != "."
    return feature.part == "value" and feature.labels is None and feature.unit == 1 and not spelt


def brief(value: float) -> str:
    """A bare number: whole if it was typed with up to four decimals, else to four digits or so."""
    if -1e3 < value < 1e3:
        return f"{value:.4g}" if 1e-6 < value * 1e4 % 1 < 0.999999 else f"{value + 0.0:.7g}"
    if -1e15 < value < 1e15:
        mark = "," if abs(value) >= _SMALLEST_GROUPED else ""
        is_computed = 1e-4 < value * 100 % 1 < 0.9999
        return f"{value:{mark}.0f}" if is_computed else f"{round(value, 2):{mark}.15g}"
    return BLANK if value != value else f"{value:.4g}"


def tell_apart(feature: Feature, values: Sequence[float]) -> list[str]:
    """Stored values of one feature as text, with as many digits as it takes to keep them apart."""
    plain = is_plain(feature)
    texts = [brief(value) if plain else _spelt(feature, value) for value in values]
    if feature.is_category or feature.part == "word":
        return texts
    distinct = len({value if value == value else None for value in values})
    for digits in range(5, _MOST_DIGITS + 1):
        if len(set(texts)) >= distinct:
            break
        texts = [_in_digits(feature, value, digits) for value in values]
    return texts


def alternatives(labels: Sequence[str]) -> str:
    """Labels as "a, b or c", commonest first, with a count of those that there is no room for."""
    counts = dict.fromkeys(labels, 0)
    for label in labels:
        counts[label] -= 1
    distinct = sorted(counts, key=counts.__getitem__)
    if len(distinct) > _MOST_LABELS + 1:
        distinct[_MOST_LABELS:] = [f"{len(distinct) - _MOST_LABELS} others"]
    return listed(distinct, "or")


def listed(items: Sequence[str], conjunction: str) -> str:
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def percentage(fraction: float) -> str:
    """A share that shows as 0% or 100% only if it is."""
    if fraction <= 0 or fraction >= 1:
        return f"{fraction:.0%}"
    rest = min(fraction, 1 - fraction) * 100
    decimals = max(-math.floor(math.log10(rest)), 0)
    return f"{fraction * 100:.{decimals}f}%"


def _spelt(feature: Feature, stored: float) -> str:
    is_amount = feature.part == "value" and not feature.is_category and feature.unit == 1
    if is_amount and math.isfinite(stored) and stored != feature.stand_in:
        short = float(brief(stored).replace(",", ""))
        is_price = feature.prefix and 1 <= abs(stored) < 1e3 and short != stored
        stored = round(stored, 2) if is_price else short
    return describe_value(feature, stored)


def _in_digits(feature: Feature, stored: float, digits: int) -> str:
    value = stored / feature.unit
    if (
        not math.isfinite(value)
        or value == feature.stand_in
        or feature.suffix in durations.SUFFIXES
    ):
        return describe_value(feature, stored)
    if feature.part != "value":
        return _to_the_second(feature, value, fractions=digits > 5)
    value *= 100 if feature.suffix.endswith("%") else 1
    whole = len(f"{abs(value):.0f}") if abs(value) < 1e15 else 0
    text = f"{abs(value):,.{max(digits, whole)}g}"
    mark = "," if is_plain(feature) and abs(value) >= _SMALLEST_GROUPED else feature.thousands
    text = text.translate({ord(","): mark, ord("."): feature.decimal})
    return f"{'-' if value < 0 else ''}{feature.prefix}{text}{feature.suffix}"


def _to_the_second(feature: Feature, value: float, fractions: bool) -> str:
    try:
        moment = datetime(1970, 1, 1) + timedelta(
            0, value * (1 if feature.part == "time" else 3600)
        )
    except OverflowError:
        return describe_value(feature, value)
    text = moment.isoformat(" ", "microseconds" if fractions else "seconds")
    return text if feature.part == "time" else text.partition(" ")[2]


def score_format(scores: Floats) -> str:
    """One format for a column of scores, in which a typical one has three digits or more."""
    sizes = sorted(abs(score) for score in scores.tolist() if score) or [1.0]
    typical = sizes[len(sizes) // 2]
    if sizes[-1] >= 1e9 or typical < 1e-4:
        return "{:.3g}"
    return f"{{:.{max(2 - math.floor(math.log10(typical)), 1)}f}}"
