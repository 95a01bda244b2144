"""Tell measurements from codes, and categories from identifiers and free text."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from farout.table.cells import spread_sample
from farout.table.model import Kind

COUNTER = "counts the rows"
WHY_LABELS = {"id": "mostly unique", "text": "free text"}

_MOST_CODES_IN_A_CATEGORY = 50
_MOST_COUNTED_EXACTLY = 20_000
_CODE_WORDS = {"id", "uid", "key", "code", "zip", "zipcode", "postcode", "sku", "ssn", "phone"}
_NUMBER_WORDS = {"no", "nr", "num", "number", "nummer", "ref", "reference", "account"}
_DATE_WORDS = {"date", "datetime", "datum", "dob"}
_EVENT_WORDS = {"day", "created", "updated", "modified", "submitted", "posted"}
_TIME_WORDS = {"time", "timestamp", "epoch", "ts", "at", "created", "updated"}
_DURATION_WORDS = {"duration", "length", "elapsed", "lap", "pace", "runtime"}
_MEASURE_WORDS = {
    *("amount", "total", "price", "cost", "revenue", "sales", "value", "balance", "cap", "gdp"),
    *("size", "bytes", "count", "population", "volume", "hz", "frequency", "ns", "duration"),
    *_DATE_WORDS,
    *_TIME_WORDS,
}


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#", name)]


def _last_word(name: str) -> str:
    """The word that says what a column holds, unless it is counted, as in lines_of_code."""
    words = _words(name)
    is_counted = "per" in words[1:-1] or words[1:][-2:-1] == ["of"]
    return words[-1] if words and not is_counted else ""


def named_as_id(name: str) -> bool:
    return _last_word(name) in {"#", *_CODE_WORDS, *_NUMBER_WORDS}


def named_as_duration(name: str) -> bool:
    return bool(_DURATION_WORDS.intersection(_words(name)))


def named_as_birth(name: str) -> bool:
    return any(word in ("dob", "born") or "birth" in word for word in _words(name))


def named_as_date(values: pl.Series) -> bool:
    """Whether numbers under their name are dates. A `time` of 45,000 is more likely a duration."""
    words = [word for word in _words(values.name) if word not in ("ms", "s", "utc", "on")] or [""]
    is_event = len(words) == 1 and words[0] in _EVENT_WORDS
    if words[0] == "date" or words[-1] in _DATE_WORDS or is_event:
        return bool((values >= 20_000).all())
    if words[-1] in _TIME_WORDS and (values > 9e8).all():
        return True
    # Under a name such as shipped, only days of 2000 to 2035 are likelier than an amount.
    is_moment = words[-1] in ("at", "when", "due") or re.search("[^e]ed$", words[-1])
    if not is_moment or _MEASURE_WORDS.intersection(words[:-1]):
        return False
    return values.count() >= 10 and bool(values.is_between(36_526, 49_674).all())


def has_leading_zeros(cells: pl.Series, sample: Sequence[str]) -> bool:
    """Whether digits are padded as codes are. 01 to 12 are only months, and one 099 is a slip."""
    padded = sum(len(cell) > 2 and cell[0] == "0" and cell.isdigit() for cell in sample)
    if padded > 0.1 * len(sample):
        return True
    width = len(sample[0])
    if width < 4 or not all(len(cell) == width and cell.isdigit() for cell in sample):
        return False
    return bool((cells.filter(cells.str.starts_with("0")).str.len_bytes() == width).any())


def are_addresses(sample: Sequence[str]) -> bool:
    """Whether cells are like 192.168.100.200, which could pass for thousands with points."""
    return all(cell.count(".") == 3 and "," not in cell for cell in sample)


def why_a_code(values: pl.Series) -> str:
    """What shows that whole numbers name things and measure nothing, or "" if nothing does."""
    if any(value and value % 1 for value in values.head(5)):  # Spares most columns any pass.
        return ""
    ends: tuple[Any, Any] = values.min(), values.max()
    low, high = ends
    if low is None or not 0 <= low < high < 1e30 or low % 1 or high % 1:
        return ""
    reason = ""
    words, width = _words(values.name), len(str(int(high)))
    one_width = len(str(int(low))) == width
    if _last_word(values.name) in _CODE_WORDS or (
        named_as_id(values.name) and one_width and width >= 4
    ):
        reason = "a code, by its name"
    elif one_width and width >= 10 and not _MEASURE_WORDS.intersection(words):
        reason = "a long code"
    elif _counts_rows(values, int(low), int(high)):
        reason = COUNTER
    return reason if reason and (values.dtype.is_integer() or (values % 1 == 0).all()) else ""


def spans_rows(rows: int, low: float, high: float, is_integer: bool) -> bool:
    """Whether whole numbers have the range that a count of so many rows would have."""
    return rows >= 5 and 0.9 * rows <= high - low + 1 <= 2 * rows and (is_integer or low <= 1)


def _counts_rows(values: pl.Series, low: int, high: int) -> bool:
    """Nearly every number of a range, nearly each once. Measurements repeat or leave gaps."""
    rows, span = len(values) - values.null_count(), high - low + 1
    if not spans_rows(rows, low, high, values.dtype.is_integer()):
        return False
    if rows < 30:
        return (low <= 1 or rows >= 10) and span == rows == values.n_unique()
    if values.is_sorted():
        return int((values.diff() != 0).sum()) >= 0.9 * rows
    return count_distinct(values) >= 0.9 * rows


def count_distinct(values: pl.Series) -> int:
    """How many different values there are, to about 1% in a long column."""
    if len(values) > _MOST_COUNTED_EXACTLY:
        return int(values.approx_n_unique())  # type: ignore[arg-type]
    return values.n_unique() - values.has_nulls()


def kind_of_codes(filled: int, distinct: int) -> Kind:
    """A few codes that repeat are a category. Many are identifiers, repeated or not."""
    return "category" if distinct <= min(filled / 2, _MOST_CODES_IN_A_CATEGORY) else "id"


def kind_of_text(rows: int, filled: int, distinct: int, sample: Sequence[str]) -> Kind:
    """Text that mostly repeats is a category. Otherwise it is an id or, if wordy, free text."""
    if filled < 3 or distinct < (0.5 if filled >= 50 else 0.9) * filled:
        return "category"
    words = sum(len(cell.split()) for cell in sample) / max(len(sample), 1)
    if words > 3:
        return "text"
    if 2 * filled < rows:
        return "category" if distinct <= 20 else "text"
    return "id" if words < 1.5 or distinct >= 0.9 * filled else "text"


def reads_as_values(values: pl.Series, words: pl.Series | None) -> bool:
    """Whether a column holds numbers or dates with some stray words, and not mixed labels."""
    parsed = len(values) - values.null_count()
    strays = 0 if words is None else len(words) - words.null_count()
    if words is None or strays >= parsed:
        return strays < parsed
    if strays <= max(2, 0.05 * (parsed + strays)):
        return True
    # Beyond that, 2, 3, 4, 5+ is a scale, and A17 among 18 and 19 is one more code.
    distinct = spread_sample(values, 2000).n_unique()
    few_words = strays <= 0.15 * parsed or words.n_unique() <= max(10, distinct // 20)
    return distinct > 10 and few_words
