"""Numbers as people write them: learn a column's spelling from a sample, then parse with it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import median

import polars as pl

from farout.table.model import Spelling

OTHER_MARK = {".": ",", ",": "."}

# These patterns mean the same to Python and to Polars.
_GAPS = " '\u2019\xa0\u2009\u202f"
_SPACE = "[ \t\xa0\u2009\u202f]*"
_MINUS = "\\-\u2212\u2013"
_CURRENCY = (
    "[A-Z]{0,2}[$€£¥₹₩₽₺₪₫฿₱₦₴]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL"
    "|MXN|ZAR|HKD|SGD|kr\\.?|Rs\\.?|zł|Kč"
)
_SHAPE = re.compile(f"([^0-9]*?)([.,]?[0-9](?:[0-9.,{_GAPS}]*[0-9])?(?:[eE][-+]?[0-9]+)?)([^0-9]*)")
_UNIT = re.compile(r"\s[^\W\d][\w/°.]{0,7}|\s?(°[CF]?|[kmcµ]?[gm]|m?s|[kMGT]B|lbs?|ml|km/h|min)")

# Beside a currency sign these multiply. Elsewhere they may be metres, kelvins or part of a code.
_POWERS = {"[kK]": 3, "MM|[mM]n?|Mio\\.?": 6, "[bB]n?|Mrd\\.?": 9, "[tT]n?": 12}
_POWER = re.compile(f"{_SPACE}(?:{'|'.join(_POWERS)})(?![A-Za-zč])")


def _digits(decimal: str) -> str:
    point, group = re.escape(decimal), re.escape(OTHER_MARK[decimal])
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_GAPS}][0-9]{{3}})+"
    if decimal == ".":
        whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # Lakhs and crores.
    return f"(?:(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"


def _grammar(decimal: str, unit: str = "") -> str:
    """A number with its signs, brackets and currency. The one group is its digits."""
    units = f"{_CURRENCY}|%" + (f"|{pl.escape_regex(unit)}" if unit else "")
    before = f"[({_MINUS}+]?{_SPACE}(?:(?:{_CURRENCY}){_SPACE}[({_MINUS}]?{_SPACE})?"
    after = f"[){_MINUS}]?{_SPACE}(?:(?:{units}){_SPACE}[){_MINUS}]?)?"
    return f"^{_SPACE}{before}({_digits(decimal)}){after}{_SPACE}$"


@cache
def _matcher(decimal: str) -> re.Pattern[str]:
    return re.compile(_digits(decimal))


def looks_like_number(cell: str) -> bool:
    """Whether a cell is a number in any spelling."""
    if cell.replace(".", "", 1).isdigit():
        return True
    shape = _SHAPE.fullmatch(cell)
    if not shape:
        return False
    before, digits, after = shape.groups()
    if before and not re.fullmatch(f"({_CURRENCY})?", _affix(before).strip()):
        return False
    after = _affix(after)
    if (power := _POWER.match(after)) and currencies([cell]):
        after = after[power.end() :]
    if after and not (re.fullmatch(f"({_CURRENCY}|%|[.,])?", after.strip()) or _is_unit(after)):
        return False
    return digits.isdigit() or any(_matcher(mark).fullmatch(digits) for mark in ".,")


def decimal_votes(sample: Iterable[str]) -> Counter[str]:
    """How many cells can only have a decimal "." or only a ",", and how many ("?") have either."""
    votes = Counter[str]()
    for cell in sample:
        if ("." in cell or "," in cell) and (shape := _SHAPE.fullmatch(cell)):
            fits = [mark for mark in ".," if _matcher(mark).fullmatch(shape[2])]
            if fits and ("." in shape[2] or "," in shape[2]):
                votes[fits[0] if len(fits) == 1 else "?"] += 1
    return votes


def points_as_thousands(sample: Iterable[str]) -> bool | None:
    """Whether 1.137 is over a thousand, by the cells such as 876 beside it. None if in doubt.

    It is for a sample in which no cell shows the decimal mark.
    """
    digits = [shape[2] for shape in map(_SHAPE.fullmatch, sample) if shape]
    dotted = [float(cell) for cell in digits if re.fullmatch(r"[0-9]{1,3}\.[0-9]{3}", cell)]
    plain = [float(cell) for cell in digits if cell.isdecimal() and cell.strip("0")]
    if not dotted or not plain or max(plain) > 999 or median(plain) < 10 * median(dotted):
        return False
    # One or two large numbers among many small ones may be just what is sought.
    are_many = len(set(plain)) >= (2 if len(dotted) < 10 else 3)
    return True if are_many and median(plain) >= 50 * min(dotted) else None


def telling_cells(cells: pl.Series) -> pl.Series:
    """The cells whose marks are not all followed by three digits, or that start with a zero."""
    return cells.filter(
        cells.str.contains(
            r"[.,][0-9]{1,2}(?:[^0-9]|$)|[.,][0-9]{4}|[0-9]{4}[.,]|\b0[.,]|[.,].*[.,]"
        )
    )


def learn_spelling(sample: Sequence[str], decimal: str) -> Spelling:
    """The currency sign, unit and thousands separator that most of a sample has."""
    shapes = [shape.groups() for shape in map(_SHAPE.fullmatch, sample) if shape]
    prefix = _usual([before for before, _, _ in shapes])
    afters = [after for _, _, after in shapes]
    if currencies(sample[:5]):
        afters = [
            after[power.end() :] if (power := _POWER.match(after)) else after for after in afters
        ]
    suffix = _usual(afters)
    digits = "".join(digits for _, digits, _ in shapes)
    if prefix and not re.fullmatch(_CURRENCY, prefix.strip()):
        prefix = ""
    if suffix and not (re.fullmatch(f"{_CURRENCY}|%", suffix.strip()) or _is_unit(suffix)):
        suffix = ""
    thousands = next((mark for mark in OTHER_MARK[decimal] + _GAPS if mark in digits), "")
    if prefix and decimal == "." and not thousands:
        thousands = ","
    return Spelling(prefix=prefix, suffix=suffix, decimal=decimal, thousands=thousands)


def currencies(sample: Iterable[str]) -> list[str]:
    """The different currency signs in a sample."""
    return sorted(set(re.findall(_CURRENCY, " ".join(sample))))


def other_currencies(cells: pl.Series, spelling: Spelling) -> list[str]:
    """The signs in all the cells that lack the column's own."""
    is_usual = cells.str.starts_with(spelling.prefix) & cells.str.ends_with(spelling.suffix)
    return sorted(set(cells.filter(~is_usual).str.extract(f"({_CURRENCY})").drop_nulls().unique()))


def with_bare_percentages(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Among percentages, 15 and 0.15 are each read as whichever is nearer to the rest."""
    is_bare = ~cells.str.contains("%", literal=True).fill_null(True)
    usual = values.filter(~is_bare).abs().median() if is_bare.any() else None
    if not isinstance(usual, float):
        return values
    lacks_sign = is_bare & (values.abs() > 10 * (usual or 0.1)).fill_null(False)
    return (values / 100).zip_with(lacks_sign, values)


def parse_numbers(cells: pl.Series, spelling: Spelling) -> pl.Series:
    """Finite Float64 values, null where a cell is no number. Each cell is read on its own."""
    values = _parse_usual(cells, spelling)
    if values.null_count() == cells.null_count():
        return values
    rows = (values.is_null() & cells.is_not_null()).arg_true()
    others = cells.gather(rows)
    distinct = others.unique()
    distinct = distinct.filter(distinct.str.contains(r"\d"))
    if distinct.is_empty():
        return values
    parsed = _parse_any(distinct, spelling.decimal, spelling.suffix)
    if parsed.has_nulls():  # 12,5 typed among decimal points can only mean one thing.
        parsed = parsed.fill_null(_parse_any(distinct, OTHER_MARK[spelling.decimal], ""))
    return values.scatter(rows, others.replace_strict(distinct, parsed, default=None))


def _parse_usual(cells: pl.Series, spelling: Spelling) -> pl.Series:
    """Read the cells that are spelt just as the column is, with few passes and no captures."""
    text, valid = cells, None
    if spelling.prefix:
        text = text.str.strip_prefix(spelling.prefix)
    if spelling.suffix.endswith("%"):
        text = text.str.replace(spelling.suffix, "e-2", literal=True)
    elif spelling.suffix:
        text = text.str.strip_suffix(spelling.suffix)
    if spelling.thousands:
        valid = text.str.contains(f"^-?{_digits(spelling.decimal)}$")
        text = text.str.replace_all(spelling.thousands, "", literal=True)
    if spelling.decimal == ",":
        valid = ~text.str.contains(".", literal=True) if valid is None else valid
        valid = valid & ~text.str.contains(".", literal=True) if spelling.thousands else valid
        text = text.str.replace(",", ".", literal=True)
    values = text.cast(pl.Float64, strict=False)
    return _where(values, values.is_finite() if valid is None else valid & values.is_finite())


def _parse_any(cells: pl.Series, decimal: str, unit: str) -> pl.Series:
    cells = cells.str.normalize("NFKC").str.strip_chars()
    unit = pl.Series([unit]).str.normalize("NFKC").item().strip()
    if (scaled := cells.str.contains(_CURRENCY) & cells.str.contains("[0-9] ?[kKmMbBtT]")).any():
        powered = cells
        for letters, power in _POWERS.items():
            powered = powered.str.replace(
                rf"([0-9]) ?(?:{letters})([^\p{{L}}]|$)", f"${{1}}e{power}${{2}}"
            )
        cells = powered.zip_with(scaled, cells)
    digits = cells.str.extract(_grammar(decimal, unit))
    digits = digits.str.replace_all(f"[{OTHER_MARK[decimal]}{_GAPS}]", "")
    digits = digits.str.replace(",", ".", literal=True)
    values = digits.cast(pl.Float64, strict=False)
    hundredths = (digits + "e-2").cast(pl.Float64, strict=False).fill_null(values / 100)
    values = hundredths.zip_with(cells.str.contains("%", literal=True), values)
    # A dash after the decimal mark, as in 12,-, stands for no cents.
    negative = cells.str.contains(f"^[^0-9]*[({_MINUS}]|[^.,][{_MINUS}][^0-9]*$")
    balanced = cells.str.contains("(", literal=True) == cells.str.contains(")", literal=True)
    return _where((-values).zip_with(negative, values), balanced & values.is_finite())


def _where(values: pl.Series, valid: pl.Series) -> pl.Series:
    return values if valid.all() else values.set(~valid.fill_null(False), None)


def _affix(text: str) -> str:
    return text.strip("()+-\u2212\u2013")


def _usual(affixes: Sequence[str]) -> str:
    counts = Counter[str]()
    for affix, count in Counter(affixes).items():
        counts[_affix(affix)] += count
    usual, count = counts.most_common(1)[0] if counts else ("", 0)
    return usual if 2 * count > len(affixes) and usual.strip() else ""


def _is_unit(suffix: str) -> bool:
    return bool(_UNIT.fullmatch(suffix))
