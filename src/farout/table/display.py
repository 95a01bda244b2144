"""Values in the user's own units and spelling."""

import math
from datetime import date, datetime, time, timedelta

from farout.table import durations
from farout.table.features import Feature
from farout.table.model import Spelling, Table
from farout.table.numbers import currencies

BLANK = "blank"

_EPOCH = datetime(1970, 1, 1)
_MOST_EXACT_DECIMALS = 6


def describe_value(feature: Feature, stored: float) -> str:
    """A number or code from a matrix as the user would write it: $36,508, 03:12, Sunday."""
    if feature.labels is not None:
        if not 0 <= stored < len(feature.labels):
            return "a new value"
        label = feature.labels[int(stored)]
        return BLANK if label is None else label
    value = float(stored) / feature.unit
    if math.isnan(value):
        return BLANK
    if value == feature.stand_in:
        return "text"
    if feature.part == "word":
        return "text" if value >= 0.5 else "not text"
    if feature.part == "hour":
        hour, minute = divmod(int(value * 60 + 1e-6) % (24 * 60), 60)
        return f"{hour:02}:{minute:02}"
    if feature.part == "time":
        return _format_seconds(value, feature.timed)
    return format_number(value, feature)


def describe_cell(table: Table, name: str, row: int) -> str:
    """One cell of a table, stray words and categories that were never fitted included."""
    words = table.words(name)
    if words is not None and words[int(row)] is not None:
        return str(words[int(row)])
    value, column = table.series(name)[int(row)], table.column(name)
    if value is None:
        return BLANK
    if isinstance(value, date | time):
        return _format_moment(value)
    if isinstance(value, bool):
        return str(value).lower()
    if column.kind != "number":
        return str(value)
    return in_other_currency(table, name, row, column) or format_number(float(value), column)


def in_other_currency(table: Table, name: str, row: int, spelling: Spelling) -> str:
    """A cell as it was written, if `spelling` would give it the wrong currency sign."""
    usual = currencies([spelling.prefix, spelling.suffix])
    if not usual or table.origin is None or name not in table.origin.frame:
        return ""
    cell = str(table.origin.frame[name][int(row)]).strip()
    return "" if currencies([cell]) in ([], usual) else cell


def format_number(value: float, spelling: Spelling) -> str:
    """A number as a column or feature spells it, with its currency sign, unit or percent sign."""
    if math.isnan(value):
        return BLANK
    if spelling.suffix in durations.SUFFIXES and math.isfinite(value):
        return durations.format_duration(value, spelling.suffix)
    size = abs(value) * (100 if spelling.suffix.endswith("%") else 1)
    if size >= 1e15 or 0 < size < 1e-4:
        digits = f"{size:.4g}"
    else:
        is_money = bool(spelling.prefix or (spelling.suffix and currencies([spelling.suffix])))
        digits = f"{size:,.{_decimals(size, is_money)}f}"
    digits = digits.translate({ord(","): spelling.thousands, ord("."): spelling.decimal})
    return f"{'-' if value < 0 else ''}{spelling.prefix}{digits}{spelling.suffix}"


def _decimals(size: float, is_money: bool) -> int:
    """All the decimals of a number that someone typed, and four digits or so of a computed one."""
    for decimals in range(_MOST_EXACT_DECIMALS + 1):
        # Allow for float32's rounding only while that is far finer than the last decimal.
        allowance = size * (6e-8 if size * 10**decimals < 1e5 else 1e-15)
        if abs(round(size, decimals) - size) <= allowance:
            return 2 if is_money and decimals == 1 else decimals
    decimals = max(3 - math.floor(math.log10(size)), 0)
    return 2 if is_money and 1 <= size < 1000 else decimals


def _format_seconds(seconds: float, timed: bool) -> str:
    try:
        moment = _EPOCH + timedelta(seconds=round(seconds))
    except OverflowError:
        return "a date beyond the calendar"
    return _format_moment(moment.replace(second=0) if timed else moment.date())


def _format_moment(moment: date | time) -> str:
    if isinstance(moment, datetime | time):
        return str(moment.replace(microsecond=0)).removesuffix(":00")
    return str(moment)
