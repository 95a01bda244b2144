"""Categories: which spellings are one value, and which are a blank."""

import unicodedata
from collections import Counter
from collections.abc import Collection

import polars as pl

# Keys, as `label_key` makes them. "None" or "-" can be a category, but never a number or a date.
BLANK_LABELS = frozenset(
    ["", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "(null)", "<na>", "#n/a", "#na", "\\n"]
)
BLANK_VALUES = BLANK_LABELS | {
    *("none", "nil", "missing", "(blank)", "#null!", "-nan", "n.a", "n/d", "k.a."),
    *(".", "..", "...", "-", "--", "---", "\u2013", "\u2014", "$-", "£-", "€-", "-€"),
}
_PAIRS = [("yes", "no"), ("true", "false"), ("y", "n"), ("t", "f"), ("1", "0")]
_PAIRS += [("ja", "nein"), ("wahr", "falsch"), ("oui", "non"), ("vrai", "faux")]
_ANSWERS = {key: answer for pair in _PAIRS for key, answer in zip(pair, _PAIRS[0], strict=True)}


def label_key(label: str, yes_no: bool = False) -> str:
    """What is left of a label without its case and spacing. Equal keys are one category."""
    if not label.isascii():
        label = unicodedata.normalize("NFKC", label).replace("\u200b", "").replace("\u2019", "'")
    key = "".join(label.split()).casefold()
    if key.endswith(".0") and key[:-2].lstrip("-").isdigit():
        key = key[:-2]
    return _ANSWERS.get(key, key) if yes_no else key


def is_blank(cell: str) -> bool:
    """Whether a cell says that a number or date is missing."""
    return label_key(cell) in BLANK_VALUES


def is_yes_no(labels: Collection[str]) -> bool:
    """Whether labels only answer yes or no. Odd letters, such as f, n and y, are other codes."""
    keys = set(map(label_key, labels)) - BLANK_LABELS
    if not keys or not keys <= _ANSWERS.keys():
        return False
    whole_pairs = {key for pair in _PAIRS if keys.issuperset(pair) for key in pair}
    return keys == whole_pairs or any(len(key) > 1 for key in keys)


def takes_na_as_value(labels: Collection[str]) -> bool:
    """Whether NA would be at home among the labels, as it is among country or region codes."""
    others = [label.strip() for label in labels if label_key(label) not in BLANK_LABELS]
    codes = sum(
        label.isalpha() and (len(label) == 2 or label in ("EMEA", "APAC", "LATAM"))
        for label in others
    )
    return 2 * codes > len(others) and not is_yes_no(others)


def merge_spellings(
    cells: pl.Series, labels: Collection[str], yes_no: bool, na_is_value: bool
) -> pl.Series:
    """Cells with each category in its commonest spelling. `labels` are their distinct values."""
    blanks = BLANK_LABELS - {"na"} if na_is_value else BLANK_LABELS
    keys = {label: label_key(label, yes_no) for label in labels}
    tidy = {label: " ".join(label.split()) for label in labels}
    spellings = Counter[str]()
    if len(set(keys.values())) < len(keys):
        for label, count in cells.drop_nulls().alias("label").value_counts().iter_rows():
            spellings[tidy[label]] += count
    ranked = sorted(labels, key=lambda label: (spellings[tidy[label]], tidy[label]))
    chosen = {keys[label]: tidy[label] for label in ranked if keys[label] not in blanks}
    changes = {label: chosen.get(key) for label, key in keys.items() if chosen.get(key) != label}
    return cells.replace(changes) if changes else cells
