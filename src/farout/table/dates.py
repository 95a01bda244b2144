"""Dates in mixed spellings: work out a format from each kind of cell, then parse with it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from functools import cache

import polars as pl

from farout.table.cells import spread_sample

MOMENT = pl.Datetime("us")
ORDERED = "^ *[0-9]{1,2}[-/.][0-9]{1,2}[-/.]"  # A date whose day may come first or second.

_MOST_FORMATS = 40
_ONES = str.maketrans("023456789", "1" * 9)
_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday"
_FIELD = re.compile(r"([0-9]+|[A-Za-z]+)")
_ORDER = re.compile(r"\s*([0-9]{1,2})([-/.])([0-9]{1,2})\2(?:[0-9]{4}|[0-9]{2})(?![0-9.])")
_SHORT_DATE = re.compile(r"([0-9]{2})[-/.][0-9]{2}[-/.]([0-9]{2})(?![0-9])")
_SHORT_YEAR = re.compile(r"^\s*(?:[0-9]{1,2}|[A-Za-z]+)[-/. ]\w{1,9}[-/., ]+([0-9]{2})(?:\s|$)")
_OFFSET = re.compile(r":[0-9.,]+ ?(?:Z|UTC|GMT|([-+])([0-9]{2}):?([0-9]{2})?)$")
_CLOCK = re.compile(
    r"(?<![0-9])[0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?( ?[AaPp][Mm])?"
    r"(?:( ?)(?:Z|[-+][0-9]{2}(?::?[0-9]{2})?))?$"
)
# What `strptime` has no directive for is rewritten first.
_TIDYING = {
    r"\s+": " ",
    r"([0-9])(?:st|nd|rd|th)\b": "${1}",
    r"\bSept\b": "Sep",
    r"(:[0-9]{2}),([0-9])": "${1}.${2}",
    r" ?(?:UTC|GMT)$": "Z",
}


def looks_like_date(cell: str) -> bool:
    """Whether a cell has the shape of a date or a time of day."""
    if len(cell) > 48 or len(cell) < 4 or cell.replace(".", "", 1).isdigit():
        return False
    for pattern, replacement in _TIDYING.items():
        cell = re.sub(pattern, re.sub(r"\$\{(.)\}", r"\\\1", replacement), cell)
    return format_of(cell.strip(), True) is not None


def shape_of(cell: str) -> str:
    return cell.translate(_ONES)


def shapes(sample: Iterable[str]) -> Counter[str]:
    """Cells with every digit made a 1. A sample has few shapes, and each needs only one look."""
    found = Counter[str]()
    for cell, count in Counter(sample).items():
        found[shape_of(cell)] += count
    return found


@cache
def _names(names: str) -> frozenset[str]:
    return frozenset(name[:length] for name in names.split() for length in (3, len(name)))


def format_of(cell: str, day_first: bool) -> str | None:
    """The `strptime` format that a cell's shape calls for, if it has the shape of a date."""
    clock = ""
    if found := _CLOCK.search(cell):
        seconds, fraction, half, gap = found.groups()
        clock = ("%I:%M" if half else "%H:%M") + (":%S" if seconds else "")
        clock += ("%.f" if fraction else "") + (f"{half[:-2]}%p" if half else "")
        clock += "" if gap is None else f"{gap}%#z"
        cell = cell[: found.start()]
        if not cell:
            return clock if gap is None else None
    pieces = _FIELD.split(cell)
    if pieces[0] or not set("".join(pieces[::2])) <= set("-/., :"):
        return None
    fields = []
    for position in range(1, len(pieces), 2):
        piece = pieces[position].lower()
        if piece.isdigit() or piece in _names(_MONTHS):
            fields.append(position)
        elif piece in _names(_DAYS):
            pieces[position] = "%a" if len(piece) == 3 else "%A"
        elif piece not in ("t", "at", "of"):
            return None
    marks = "".join(pieces[position + 1] for position in fields[:-1])
    directives = _directives([pieces[position] for position in fields], marks, day_first)
    if directives is None:
        return None
    for position, directive in zip(fields, directives, strict=True):
        pieces[position] = f"%{directive}"
    return "".join(pieces) + clock


def _directives(fields: Sequence[str], marks: str, day_first: bool) -> str | None:
    """One letter for each of the year, month and day, in the order of the fields."""
    month = "B" if any(field.isalpha() and len(field) > 3 for field in fields) else "b"
    shape = "".join(
        "m" if field.isalpha() else {1: "n", 2: "n", 4: "Y"}.get(len(field), "?")
        for field in fields
    )
    if "m" in shape:
        named = {"nmY": "dbY", "mnY": "bdY", "Ymn": "Ybd", "nmn": "dby", "mnn": "bdy", "mY": "bY"}
        return named[shape].replace("b", month) if shape in named else None
    if shape == "Yn":
        return "Ym" if marks == "-" and len(fields[1]) == 2 else None
    if marks not in ("--", "//", "..", ". . "):
        return None
    order = "dm" if day_first else "md"
    if shape == "nnn":  # 1.2.10 is a version.
        is_date = len(fields[2]) == 2 and ("." not in marks or len("".join(fields)) == 6)
        return order + "y" if is_date else None
    return {"Ynn": "Ymd", "nnY": order + "Y"}.get(shape)


def order_votes(sample: Iterable[str]) -> Counter[bool | None]:
    """How many cells must have the day first (True), or the month, or could have either (None)."""
    votes = Counter[bool | None]()
    for found in filter(None, map(_ORDER.match, sample)):
        first, second = int(found[1]), int(found[3])
        if 1 <= min(first, second) <= 12 and max(first, second) <= 31:
            votes[True if first > 12 else False if second > 12 else None] += 1
    return votes


def may_start_with_year(sample: Iterable[str]) -> bool:
    """Whether dates such as 26-03-14 vary at the end as days do, and at the start as years do."""
    found = list(filter(None, map(_SHORT_DATE.match, sample)))
    firsts, lasts = ({int(match[field]) for match in found} for field in (1, 2))
    return len(lasts) > 2 * len(firsts) and min(lasts) >= 1 and max(lasts) <= 31


def telling_dates(cells: pl.Series) -> pl.Series:
    """The cells that may settle the order of day and month, by a number over 12."""
    over = "(?:1[3-9]|2[0-9]|3[01])[-/.]"
    return cells.filter(cells.str.contains(f"^ *(?:{over}|[0-9]{{1,2}}[-/.]{over})"))


def likelier_order(cells: pl.Series) -> bool | None:
    """Whether the day comes first, by which reading leaves no long gap between the dates."""
    distinct = cells.unique()
    gaps = []
    for day_first in (True, False):
        days = parse_dates(distinct, day_first, 0).cast(pl.Date).to_physical().unique().sort()
        gaps.append(days.drop_nulls().diff().fill_null(0).to_numpy().max(initial=0))
    return None if max(gaps) <= 2 * min(gaps) else bool(gaps[0] < gaps[1])


def short_years(sample: Iterable[str]) -> list[int]:
    """The years that are written with two digits."""
    return [int(found[1]) for found in map(_SHORT_YEAR.match, sample) if found]


def reach_back(years: Sequence[int]) -> bool:
    """Whether two-digit years are history: many are 69 to 99, or none is at all near."""
    return (
        10 * sum(year >= 69 for year in years) >= len(years)
        or min(years) > date.today().year % 100 + 15
    )


def century_in_doubt(years: Sequence[int]) -> bool:
    """Whether a two-digit year is neither recent nor near at hand."""
    return any(date.today().year % 100 + 5 < year < 69 for year in years)


def in_the_past(values: pl.Series, cells: pl.Series) -> pl.Series:
    """A century earlier, where a year of two digits gave a year that is yet to come."""
    is_late = (values.dt.year() > date.today().year) & cells.str.contains(_SHORT_YEAR.pattern)
    return values.dt.offset_by("-100y").zip_with(is_late.fill_null(False), values)


def usual_offset(sample: Iterable[str]) -> int | None:
    """The commonest offset from UTC in a sample, in minutes, or None if no cell has one."""
    offsets = Counter(
        (-1 if found[1] == "-" else 1) * (int(found[2] or 0) * 60 + int(found[3] or 0))
        for found in filter(None, map(_OFFSET.search, sample))
    )
    return max(sorted(offsets), key=offsets.__getitem__) if offsets else None


def parse_dates(cells: pl.Series, day_first: bool, utc_offset: int) -> pl.Series:
    """Datetimes, null where a cell is no date. Each cell is read on its own.

    A time with a zone is moved to the clock at `utc_offset`. A time of day alone falls on the
    day that spreadsheets give it.
    """
    values = _parse_shapes(cells, day_first, utc_offset)
    if values.null_count() > cells.null_count():
        rows = (values.is_null() & cells.is_not_null()).arg_true()
        others = cells.gather(rows).str.strip_chars()
        for pattern, replacement in _TIDYING.items():
            others = others.str.replace_all(pattern, replacement)
        values = values.scatter(rows, _parse_shapes(others, day_first, utc_offset))
    return values


def _parse_shapes(cells: pl.Series, day_first: bool, utc_offset: int) -> pl.Series:
    values, rows, left, tried = None, None, cells, set[str | None]([None])
    while len(tried) <= _MOST_FORMATS:
        found = shapes(spread_sample(left, 100).to_list()).most_common()
        formats = (format_of(shape, day_first) for shape, _ in found)
        spelt = next((spelt for spelt in formats if spelt not in tried), None)
        if spelt is None:
            # Words can crowd a rare spelling out of the sample, so look once more without them.
            dated = left.str.contains("[0-9].*[0-9]{2}").fill_null(False)
            if rows is None or dated.all():
                break
            rows, left = rows.filter(dated), left.filter(dated)
            continue
        tried.add(spelt)
        parsed = _parse_format(left, spelt, utc_offset)
        values = parsed if values is None or rows is None else values.scatter(rows, parsed)
        if parsed.null_count() == left.null_count():
            break
        failed = parsed.is_null() & left.is_not_null()
        rows, left = failed.arg_true() if rows is None else rows.filter(failed), left.filter(failed)
    return cells.clear(len(cells)).cast(MOMENT) if values is None else values


def _parse_format(cells: pl.Series, spelt: str, utc_offset: int) -> pl.Series:
    if spelt.startswith(("%H", "%I")):
        cells, spelt = "1899-12-31 " + cells, f"%Y-%m-%d {spelt}"
    try:
        parsed = cells.str.to_datetime(spelt, time_unit="us", strict=False, cache=False)
    except pl.exceptions.ComputeError:  # The fields make no date, as a month and an hour do not.
        return cells.clear(len(cells)).cast(MOMENT)
    if "%#z" in spelt:
        parsed = parsed.dt.replace_time_zone(None) + timedelta(minutes=utc_offset)
    early = parsed.cast(pl.Date) < date(1000, 1, 1)  # %Y also takes the 24 of 1/2/24.
    return parsed.set(early.fill_null(False), None) if early.any() else parsed


def dates_from_numbers(numbers: pl.Series) -> pl.Series | None:
    """Datetimes from 20260304, Unix time or a spreadsheet's serial days, if most are one such."""
    middle = numbers.median()
    if not isinstance(middle, float):
        return None
    if 19000101 <= middle <= 21001231:
        text = numbers.cast(pl.Int64, strict=False).cast(pl.String)
        return text.str.to_datetime("%Y%m%d", time_unit="us", strict=False)
    if 20_000 <= middle <= 60_000:
        seconds = ((numbers.cast(pl.Float64) - 25_569) * 86_400).round()
    elif per_second := next((n for n in (1, 1e3, 1e6, 1e9) if 3e8 <= middle / n <= 4e9), None):
        seconds = numbers.cast(pl.Float64) / per_second
    else:
        return None
    seconds = seconds.set((seconds.abs() > 3e10).fill_null(False), None)
    return (seconds * 1e6).round().cast(pl.Int64).cast(MOMENT)


def narrowest(moments: pl.Series) -> pl.Series:
    """Dates if every time is midnight, and times if every date is a spreadsheet's day zero."""
    days = moments.cast(pl.Date)
    if days.null_count() == len(days):
        return moments
    if days.is_between(date(1899, 12, 30), date(1899, 12, 31)).all():
        return moments.cast(pl.Time)
    return days if (days.cast(MOMENT) == moments).all() else moments
