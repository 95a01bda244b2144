"""Categories: which spellings are one value, and which are a blank."""

import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from farout.runtime.arrays import Ints

# Keys, as `label_key` makes them. "None" or "-" can be a category, but never a number or a date.
BLANK_LABELS = frozenset(
    ["", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "(null)", "<na>", "#n/a", "#na", "\\n"]
)
BLANK_VALUES = BLANK_LABELS | {
    *("none", "nil", "missing", "(blank)", "#null!", "-nan", "n/d", "k.a."),
    *(".", "..", "...", "-", "--", "---", "\u2013", "\u2014", "$-", "£-", "€-", "-€"),
}
_MOST_CODED_IN_PYTHON = 300
_PAIRS = [("yes", "no"), ("true", "false"), ("y", "n"), ("t", "f"), ("1", "0")]
_PAIRS += [("ja", "nein"), ("wahr", "falsch"), ("oui", "non"), ("vrai", "faux")]
_ANSWERS = {key: answer for pair in _PAIRS for key, answer in zip(pair, _PAIRS[0], strict=True)}


def label_key(label: str, yes_no: bool = False) -> str:
    """What is left of a label without its case and spacing. Equal keys are one category."""
    if not label.isascii():
        label = unicodedata.normalize("NFKC", label).replace("\u200b", "").replace("\u2019", "'")
    key = "".join(label.split()).rstrip("\0").casefold()
    if key.endswith(".0") and key[:-2].lstrip("-").isdigit():
        key = key[:-2]
    elif key.endswith(".") and key[:-1].isalpha():
        key = key[:-1]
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


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as its distinct labels, None for a blank, and each row's position among them."""

    labels: list[str | None]
    counts: list[int]
    positions: Ints

    def to_series(self, name: str) -> pl.Series:
        return pl.Series(name, self.labels, pl.String).gather(self.positions)


def dictionary_encode(cells: pl.Series) -> Coded:
    """The one pass that hashes a column's text. All later work is on labels and integers."""
    if len(cells) <= _MOST_CODED_IN_PYTHON:
        text = cells.cast(pl.String).to_list()
        counts = Counter(text)
        position = {label: index for index, label in enumerate(counts)}
        return Coded(
            list(counts), list(counts.values()), np.array([position[t] for t in text], int)
        )
    if cells.dtype not in (pl.Categorical, pl.Enum, pl.Boolean):
        cells = cells.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    physical = cells.to_physical().cast(pl.Int64)
    codes = ((physical + 1).fill_null(0) if cells.has_nulls() else physical).to_numpy()
    tally = np.bincount(codes)
    examples = np.empty(len(tally), np.intp)
    examples[codes] = np.arange(len(codes))
    if not tally.all():
        codes = (np.cumsum(tally > 0) - 1)[codes]
    labels = cells.gather(examples[tally > 0]).cast(pl.String).to_list()
    return Coded(labels, tally[tally > 0].tolist(), codes)


def merge_spellings(coded: Coded, yes_no: bool, na_is_value: bool) -> Coded:
    """Each category under its commonest spelling. Gives `coded` itself if nothing changes."""
    blanks = BLANK_LABELS - {"na"} if na_is_value else BLANK_LABELS
    tidy = [unicodedata.normalize("NFC", " ".join((label or "").split())) for label in coded.labels]
    uses = Counter[str]()
    for spelling, count in zip(tidy, coded.counts, strict=True):
        uses[spelling] += count
    keys = {spelling: label_key(spelling, yes_no) for spelling in uses}
    ranked = sorted(uses, key=lambda spelling: (uses[spelling], spelling))
    chosen = {keys[spelling]: spelling for spelling in ranked if keys[spelling] not in blanks}
    merged = [chosen.get(keys[spelling]) for spelling in tidy]
    if merged == coded.labels:
        return coded
    position = {label: index for index, label in enumerate(dict.fromkeys(merged))}
    moves = np.array([position[label] for label in merged])
    counts = np.bincount(moves, coded.counts).astype(int).tolist()
    return Coded(list(position), counts, moves[coded.positions])
