"""Read one column: decide its kind and spelling, or follow a fitted column's, and type it."""

from dataclasses import asdict, dataclass, replace
from datetime import timedelta

import polars as pl

from farout.runtime.errors import FaroutError
from farout.table import categories, conventions, dates, durations, kinds, numbers
from farout.table.cells import as_text, spread_sample
from farout.table.habits import SAMPLE, Habits
from farout.table.model import Column, Kind, Spelling

_LARGEST_EXACT = 2**53
_ORDERS = {True: "day first", False: "month first"}
_MOST_CODED_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False)
class Reading:
    """A typed column, its stray words, and anything assumed that the user should hear of."""

    column: Column
    values: pl.Series
    words: pl.Series | None = None
    assumed: str = ""
    coded: categories.Coded | None = None
    distinct: int = 0  # How many categories there are.
    # In a sample: the count of stray words in the whole table, and the first of them.
    all_words: tuple[int, str] | None = None

    @property
    def word_count(self) -> tuple[int, str]:
        if self.all_words or self.words is None:
            return self.all_words or (0, "")
        return self.words.count(), self.words.drop_nulls()[0]


def read_column(
    cells: pl.Series, habits: Habits, kind: Kind | None, like: Column | None
) -> Reading:
    """Type a column as `kind`, or as whatever it proves to be."""
    if kind in ("id", "text"):
        given = cells if cells.dtype == pl.String else habits.cells.unparsed[cells.name]
        return _as_labels(given, kind) if given.dtype == pl.String else _named(given, kind)
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        if kind is None:
            return _named(cells, "text", "not plain values")
        cells = as_text(cells)
    if cells.dtype == pl.Boolean and kind in (None, "category"):
        return Reading(Column(cells.name, "category", remark="yes or no", yes_no=True), cells)
    if cells.dtype in (pl.Categorical, pl.Enum) and kind in (None, "category"):
        return _as_category(cells, like)
    if cells.dtype in (pl.Date, pl.Datetime, pl.Time) and kind in (None, "datetime"):
        return _from_moments(cells, like)
    if cells.dtype.is_numeric() or cells.dtype in (pl.Duration, pl.Boolean):
        return _from_numbers(_named(_plain_numbers(cells), "number"), habits, kind, like)
    return _from_text(as_text(cells), habits, kind, like)


def _named(values: pl.Series, kind: Kind, remark: str = "") -> Reading:
    return Reading(Column(values.name, kind, remark=remark), values)


def _plain_numbers(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    if cells.dtype.is_integer():
        return cells
    if cells.dtype != pl.Float32:
        cells = cells.cast(pl.Float64)
    total = cells.sum()
    return cells if total == total else cells.fill_nan(None)


def _from_moments(cells: pl.Series, like: Column | None) -> Reading:
    offset = like.utc_offset if like else None
    if getattr(cells.dtype, "time_zone", None):
        utc = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        if offset is None:
            offsets = (cells.dt.replace_time_zone(None) - utc).dt.total_minutes().drop_nulls()
            offset = offsets.mode().sort().first() or 0  # type: ignore[assignment]
        cells = utc + timedelta(minutes=offset or 0)
    return Reading(Column(cells.name, "datetime", utc_offset=offset), cells)


def _from_numbers(read: Reading, habits: Habits, kind: Kind | None, like: Column | None) -> Reading:
    """Numbers may also be dates or codes."""
    values, name = read.values, read.column.name
    if kind == "number":
        return read
    if kind == "category":
        return _as_category(_as_written(read, habits), like)
    if kind == "datetime" or kinds.named_as_date(values):
        moments = dates.dates_from_numbers(values)
        if moments is not None and moments.null_count() == values.null_count():
            column = Column(name, "datetime", remark="dates written as numbers")
            assumed = "" if kind else f"{name} holds dates (if not, set --kind)"
            return Reading(column, dates.narrowest(moments), read.words, assumed)
        if kind == "datetime":
            return _as_dates(as_text(values), [], habits, like)
    spelt = read.column.prefix or read.column.suffix or read.column.thousands
    if spelt or not (reason := kinds.why_a_code(values)):
        return read
    if kinds.kind_of_codes(values.count(), kinds.count_distinct(values)) == "category":
        return _as_category(_as_written(read, habits), None, reason)
    whole = values.dtype.is_integer() and read.words is None
    return (
        _named(values, "id", reason)
        if whole
        else _as_labels(_as_written(read, habits), "id", reason)
    )


def _as_written(read: Reading, habits: Habits) -> pl.Series:
    given = habits.cells.unparsed[read.column.name]
    if given.dtype.is_float():
        return as_text(read.values).str.strip_suffix(".0")
    return as_text(given)


def _from_text(cells: pl.Series, habits: Habits, kind: Kind | None, like: Column | None) -> Reading:
    if kind == "category":
        return _as_category(cells, like)
    raw = spread_sample(cells, SAMPLE).to_list()
    blanks = set(filter(categories.is_blank, set(raw)))
    if blanks and 2 * sum(cell in blanks for cell in raw) > len(raw):
        raw = spread_sample(cells.filter(~cells.is_in(blanks)), SAMPLE).to_list()
    sample = [cell.strip() for cell in raw if cell not in blanks]
    shapes = dates.shapes(sample)
    with_digits = {
        shape: count for shape, count in shapes.items() if "1" in shape or not shape.isascii()
    }
    if kind or 3 * sum(with_digits.values()) > len(sample):
        text = cells.str.strip_chars() if any(cell != cell.strip() for cell in raw) else cells
        # Most shapes in a long tail are rare, and the commonest decide.
        common = [pair for pair in shapes.most_common(20) if pair[0] in with_digits]
        dated = sum(count for shape, count in common if dates.looks_like_date(shape))
        numeric = sum(count for shape, count in common if numbers.looks_like_number(shape))
        if kind != "datetime" and any(":" in shape for shape, _ in common):
            expected = kind == "number" or kinds.named_as_duration(cells.name)
            if suffix := durations.duration_suffix(sample, expected):
                values = durations.parse_durations(text)
                column = Column(cells.name, "number", remark="a duration", suffix=suffix)
                return Reading(column, values, _strays(text, values))
        if kind is None and numeric and kinds.are_addresses(sample):
            return _as_words(cells, sample)
        if kind is None and numeric and kinds.has_leading_zeros(text, sample):
            return _as_codes(text)
        if kind != "number" and (dated > numeric or (kind and not numeric)):
            read = _as_dates(text, sample, habits, like)
            if kind or kinds.reads_as_values(read.values, read.words):
                return read
        elif kind or numeric:
            read = _as_numbers(text, sample, habits, like)
            if kind or kinds.reads_as_values(read.values, read.words):
                return _from_numbers(read, habits, kind, like)
    return _as_words(cells, sample)


def _as_numbers(
    cells: pl.Series, sample: list[str], habits: Habits, like: Column | None
) -> Reading:
    if all(cell.lstrip("-").isdigit() for cell in sample):
        whole = cells.cast(pl.Int64, strict=False)
        if whole.null_count() == cells.null_count():
            return _named(whole, "number")
    choices = conventions.decimal_marks(cells, sample, habits, like)
    decimal = conventions.commonest(choices)
    spelling = numbers.learn_spelling(sample, decimal)
    if like and spelling.suffix.strip().isalpha() and not numbers.currencies([spelling.suffix]):
        # One new row's "5 lb" is a stray among kilograms, and its "5 approx" among plain numbers.
        is_habit = not like.suffix and len(sample) >= 20
        spelling = spelling if is_habit else replace(spelling, suffix=like.suffix)

    def parse(some: pl.Series, mark: str) -> pl.Series:
        other = replace(spelling, decimal=mark, thousands=numbers.OTHER_MARK[mark])
        return numbers.parse_numbers(some, spelling if mark == decimal else other)

    values, assumed = conventions.parse_by(choices, cells, parse), []
    for choice in [choice for choice in choices if choice.guessed][:1]:
        example = next(cell for cell in choice.sample if "." in cell or "," in cell)
        value = f"{parse(pl.Series([example]), choice.rule).item() or 0:.15g}"
        assumed.append(
            f"{example} in {cells.name}{choice.where} is {value} (if not, set --decimal)"
        )
    if spelling.suffix.endswith("%"):
        given, values = values, numbers.with_bare_percentages(cells, values)
        for example in cells.filter(given != values).head(1):
            assumed.append(f"{example} in {cells.name} is {example}%")
    elif not any(choice.rule in cell for choice in choices for cell in choice.sample):
        whole = values.cast(pl.Int64, strict=False)
        if (whole.eq_missing(values)).all() and not (values.abs() > _LARGEST_EXACT).any():
            values = whole
    unit = spelling.prefix.strip() or spelling.suffix.strip()
    remarks = [f"in {unit}"] if unit else []
    remarks += ["decimal comma"] * (decimal == ",")
    assumed += _mixed_currencies(cells, sample, spelling, like)
    column = Column(cells.name, "number", remark=", ".join(remarks), **asdict(spelling))
    return Reading(column, values, _strays(cells, values), ", ".join(assumed))


def _mixed_currencies(
    cells: pl.Series, sample: list[str], spelling: Spelling, like: Column | None
) -> list[str]:
    signs = numbers.currencies([spelling.prefix, spelling.suffix])
    signs += numbers.other_currencies(cells, spelling) if signs else numbers.currencies(sample)
    fitted = numbers.currencies([like.prefix, like.suffix]) if like else []
    if len(signs := sorted(set(signs))) > 1:
        return [f"{cells.name} mixes {' and '.join(signs)}, which are not converted"]
    if signs and fitted and signs != fitted:
        return [
            f"{signs[0]} in {cells.name} equals the fitted table's {fitted[0]} (none is converted)"
        ]
    return []


def _as_dates(cells: pl.Series, sample: list[str], habits: Habits, like: Column | None) -> Reading:
    choices = conventions.date_orders(cells, sample, habits, like)
    day_first = conventions.commonest(choices)
    offset = like.utc_offset if like and like.utc_offset is not None else dates.usual_offset(sample)
    values = conventions.parse_by(
        choices, cells, lambda some, order: dates.parse_dates(some, order is not False, offset or 0)
    ).alias(cells.name)
    remarks = [] if day_first is None else [_ORDERS[day_first]]
    assumed = []
    if guess := next((choice for choice in choices if choice.guessed), None):
        order, other = _ORDERS[bool(guess.rule)], _ORDERS[not guess.rule].replace(" ", "-")
        assumed.append(f"{cells.name}{guess.where} has the {order} (if not, set --{other})")
    elif day_first and dates.may_start_with_year(sample):
        assumed.append(f"{cells.name} ends with the year (if not, write its years in full)")
    past_years = like.past_years if like else kinds.named_as_birth(cells.name)
    if years := dates.short_years(sample):
        past_years = past_years or (like is None and dates.reach_back(years))
        values = dates.in_the_past(values, cells) if past_years else values
        first, last = values.dt.year().min(), values.dt.year().max()
        if dates.century_in_doubt(years) and first:
            assumed.append(
                f"{cells.name} runs from {first!s} to {last!s} (if not, write its years in full)"
            )
    if offset is not None:
        remarks.append(
            f"at UTC{'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}"
        )
    column = Column(
        cells.name,
        "datetime",
        remark=", ".join(remarks),
        day_first=day_first,
        utc_offset=offset,
        past_years=past_years,
    )
    return Reading(column, dates.narrowest(values), _strays(cells, values), ", ".join(assumed))


def _strays(cells: pl.Series, values: pl.Series) -> pl.Series | None:
    if values.null_count() == cells.null_count():
        return None
    failed = cells.filter(values.is_null()).drop_nulls().unique().to_list()
    words = [cell for cell in failed if not categories.is_blank(cell)]
    return cells.set(~cells.is_in(words).fill_null(False), None) if words else None


def _as_codes(cells: pl.Series) -> Reading:
    if kinds.kind_of_codes(cells.count(), kinds.count_distinct(cells)) == "category":
        return _as_category(cells, None, "a code with leading zeros")
    return _as_labels(cells, "id", "a code with leading zeros")


def _as_words(cells: pl.Series, sample: list[str]) -> Reading:
    if len(set(sample)) > 0.8 * len(sample):  # Spare a long column of ids the search for twins.
        labels = _as_labels(cells, "id").values
        kind = kinds.kind_of_text(len(labels), labels.count(), kinds.count_distinct(labels), sample)
        if kind != "category":
            return _named(labels, kind, kinds.WHY_LABELS[kind])
    read = _as_category(cells, None)
    kind = kinds.kind_of_text(len(cells), read.values.count(), read.distinct, sample)
    return read if kind == "category" else _as_labels(cells, kind, kinds.WHY_LABELS[kind])


def _as_labels(cells: pl.Series, kind: Kind, remark: str = "") -> Reading:
    sample = spread_sample(cells, SAMPLE).to_list()
    if len(sample) < SAMPLE or any(cell != cell.strip() or not cell for cell in sample):
        cells = cells.str.strip_chars().replace("", None)
    blanks = [cell for cell in set(sample) if categories.is_blank(cell) and sample.count(cell) > 1]
    return _named(cells.replace(blanks, None) if blanks else cells, kind, remark)


def category_column(
    name: str, given: list[str | None], like: Column | None, remark: str = ""
) -> Column:
    """How to read a category that has these labels."""
    labels = [label for label in given if label is not None]
    yes_no = like.yes_no if like else categories.is_yes_no(labels)
    na_is_value = like.na_is_value if like else categories.takes_na_as_value(labels)
    if not remark and (yes_no or (na_is_value and "NA" in labels)):
        remark = "yes or no" if yes_no else "NA is a value"
    return Column(name, "category", remark=remark, yes_no=yes_no, na_is_value=na_is_value)


def _as_category(cells: pl.Series, like: Column | None, remark: str = "") -> Reading:
    # A long column seldom needs rewriting, and its distinct values show that more cheaply.
    is_long = len(cells) > _MOST_CODED_AT_ONCE and cells.dtype == pl.String
    given = categories.dictionary_encode(cells.unique() if is_long else cells)
    column = category_column(cells.name, given.labels, like, remark)
    yes_no, na_is_value = column.yes_no, column.na_is_value
    coded = categories.merge_spellings(given, yes_no, na_is_value)
    distinct = len(coded.labels) - (None in coded.labels)
    if coded is given and cells.dtype == pl.String:
        return Reading(column, cells, coded=None if is_long else coded, distinct=distinct)
    if is_long:
        coded = categories.merge_spellings(categories.dictionary_encode(cells), yes_no, na_is_value)
    return Reading(column, coded.to_series(cells.name), coded=coded, distinct=distinct)


def refuse_unreadable(read: Reading, habits: Habits) -> None:
    """A column that must be numbers or dates, and has several cells but not one such, is wrong."""
    if read.words is None or read.values.null_count() < len(read.values):
        return
    row = read.words.is_not_null().arg_max() or 0
    raise FaroutError(
        f"{habits.cells.place(row)}: {read.column.name!r} should hold "
        f"{'numbers' if read.column.kind == 'number' else 'dates'}, but has only text such as "
        f"{read.words[row][:60]!r}. Check that it is the right column."
    )
