"""What the parts of a table add up to, column by column, and what that changes in a sample."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from farout.runtime.arrays import Ints
from farout.table import categories, kinds
from farout.table.cells import as_text, spread_sample
from farout.table.columns import Reading, category_column, read_column
from farout.table.features import Feature, Outline, features_from
from farout.table.habits import SAMPLE, Habits
from farout.table.model import Column, Kind, Table
from farout.table.rhythm import Calendar
from farout.table.summary import Summary

_HASHES_KEPT = 8192  # They count distinct values exactly up to here, and then to about 1%.


@dataclass(eq=False)
class Tally:
    """One column over some rows. Which fields are filled depends on how it was read."""

    filled: int = 0
    low: float = np.inf
    high: float = -np.inf
    whole: bool = True  # No number has a fraction.
    types: set[pl.DataType] = field(default_factory=set)
    words: int = 0
    first_word: str = ""
    labels: Counter[str | None] = field(default_factory=Counter)
    calendar: Calendar | None = None
    least_hashes: Ints = field(default_factory=lambda: np.empty(0, np.uint64))

    @classmethod
    def of_labels(cls, cells: pl.Series) -> "Tally":
        """A category, with every spelling kept apart."""
        counts = cells.alias("label").value_counts().cast({"label": pl.String})
        return cls(cells.count(), labels=Counter(dict(counts.iter_rows())))

    @classmethod
    def of_names(cls, cells: pl.Series) -> "Tally":
        """Identifiers or free text."""
        plain = not cells.dtype.is_nested() and cells.dtype != pl.Object
        return cls(cells.count(), least_hashes=_least_hashes(cells if plain else cells.is_null()))

    @classmethod
    def of_values(cls, read: Reading) -> "Tally":
        """Numbers or dates."""
        values = read.values
        tally = cls(values.count())
        tally.words, tally.first_word = read.word_count
        if values.dtype.is_temporal():
            tally.calendar = Calendar.of(values)
        if tally.filled:
            tally.types = {values.dtype}
        if tally.filled and not tally.calendar:
            tally.low, tally.high = float(values.min()), float(values.max())  # type: ignore[arg-type]
            tally.whole = values.dtype.is_integer() or all(
                (some % 1 == 0).all() for some in (values.head(16), values)
            )
            if tally.whole and tally.low >= 0:
                tally.least_hashes = _least_hashes(values.cast(pl.UInt64, strict=False))
        return tally

    def add(self, other: "Tally") -> None:
        self.filled += other.filled
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.whole &= other.whole
        self.types |= other.types
        self.words += other.words
        self.first_word = self.first_word or other.first_word
        self.labels.update(other.labels)
        if other.calendar:
            self.calendar = self.calendar + other.calendar if self.calendar else other.calendar
        if len(other.least_hashes):
            self.least_hashes = np.union1d(self.least_hashes, other.least_hashes)[:_HASHES_KEPT]

    @property
    def distinct(self) -> int:
        """Of evenly spread hashes, the k-th least lies about k / n of the way up."""
        if self.labels:
            keys = {categories.label_key(label) for label in self.labels if label}
            return len(keys - categories.BLANK_LABELS)
        if len(self.least_hashes) < _HASHES_KEPT:
            return len(self.least_hashes)
        return round((_HASHES_KEPT - 1) * 2.0**64 / float(self.least_hashes[-1]))

    @property
    def counts_rows(self) -> bool:
        is_integer = all(kind.is_integer() for kind in self.types)
        spans = self.whole and kinds.spans_rows(self.filled, self.low, self.high, is_integer)
        return spans and self.low >= 0 and self.distinct >= 0.9 * self.filled


@dataclass(eq=False)
class Census:
    """The tallies of a whole table, by column."""

    rows: int = 0
    tallies: dict[str, Tally] = field(default_factory=dict)

    def add(self, other: "Census") -> None:
        self.rows += other.rows
        for name, tally in other.tallies.items():
            self.tallies.setdefault(name, Tally()).add(tally)

    def revise(self, read: Reading, cells: pl.Series, habits: Habits) -> Reading:
        """A sample's column, with whatever depends on counts decided by those of all rows."""
        name, tally = cells.name, self.tallies.get(cells.name)
        if tally is None:
            return read
        if name not in habits.options.kinds and name != habits.options.id:
            kind, remark = self._kind(read.column, cells, tally)
            if kind != read.column.kind:
                if remark != kinds.COUNTER:
                    read = read_column(cells, habits, kind, None)
                read = replace(read, column=Column(name, kind, remark=remark))
        if read.column.kind == "category" and tally.labels:
            remark = read.column.remark if "code" in read.column.remark else ""
            column = category_column(name, list(tally.labels), None, remark)
            return replace(read_column(cells, habits, "category", column), column=column)
        if read.column.kind == "number" and tally.types:
            read = replace(read, values=self.in_common_type(read.values.alias(name)))
        return replace(read, all_words=(tally.words, tally.first_word) if tally.words else None)

    def in_common_type(self, values: pl.Series) -> pl.Series:
        """Some numbers or dates in the type that the whole column has."""
        types = self.tallies[values.name].types
        if len(types) <= 1:
            return values.cast(next(iter(types), values.dtype), strict=False)
        common = pl.Float64 if values.dtype.is_numeric() else pl.Datetime("us")
        return values.cast(common, strict=False)

    def features_of(self, _: Table, column: Column, weight: float) -> list[Feature]:
        """The features that the column would have if the whole table were in memory."""
        tally = self.tallies[column.name]
        outline: Outline = tally.calendar or (tally.low, tally.high)
        if column.kind == "category":
            labels, counts = list(tally.labels), list(tally.labels.values())
            given = categories.Coded(labels, counts, np.arange(len(labels)))
            outline = categories.merge_spellings(given, column.yes_no, column.na_is_value)
        return features_from(outline, column, weight, tally.words > 0, tally.types == {pl.Time()})

    def blanks(self, column: Column) -> int:
        tally = self.tallies[column.name]
        blanks = categories.BLANK_LABELS - ({"na"} if column.na_is_value else set())
        spelt_out = sum(
            count
            for label, count in tally.labels.items()
            if label is not None and categories.label_key(label) in blanks
        )
        return self.rows - tally.filled - tally.words + spelt_out

    def _kind(self, column: Column, cells: pl.Series, tally: Tally) -> tuple[Kind, str]:
        is_plain = not (column.prefix or column.suffix or column.thousands)
        if column.kind == "number" or column.remark == kinds.COUNTER:
            return ("id", kinds.COUNTER) if is_plain and tally.counts_rows else ("number", "")
        if column.kind == "datetime" or column.remark == "not plain values":
            return column.kind, column.remark
        if "code" in column.remark:
            return kinds.kind_of_codes(tally.filled, tally.distinct), column.remark
        if cells.dtype != pl.String:
            return column.kind, column.remark
        sample = spread_sample(as_text(cells), SAMPLE).to_list()
        kind = kinds.kind_of_text(self.rows, tally.filled, tally.distinct, sample)
        return kind, kinds.WHY_LABELS.get(kind, "")


def merge_summaries(parts: Sequence[tuple[Summary, int]]) -> Summary:
    """The summary of all rows, from each part's and its count of rows."""
    low, high, mean, deviation, blanks = (
        np.array([getattr(summary, name) for summary, _ in parts])
        for name in ("low", "high", "mean", "deviation", "blanks")
    )
    present = np.array([[rows] for _, rows in parts]) - blanks
    shares = present / np.maximum(present.sum(axis=0), 1)
    fullest = present.argmax(axis=0), np.arange(present.shape[1])
    origin = mean[fullest]  # So that offsets cancel, and a constant column stays constant.
    shifts = np.where(present > 0, mean - origin, 0)
    shift = (shares * shifts).sum(axis=0)
    variance = (shares * (deviation**2 + (shifts - shift) ** 2)).sum(axis=0)
    low, high = np.where(present > 0, low, low[fullest]), np.where(present > 0, high, high[fullest])
    return Summary(
        low.min(axis=0),
        high.max(axis=0),
        origin + shift,
        np.sqrt(variance),
        blanks.sum(axis=0),
        origin,
    )


def _least_hashes(values: pl.Series) -> Ints:
    hashes = values.drop_nulls().hash()
    # In a column of mostly distinct values, a small share of them holds all the least.
    share = 2 * _HASHES_KEPT / max(len(hashes), 1)
    few = hashes.filter(hashes < int(share * 2.0**64)).unique() if share < 0.5 else hashes.clear()
    return (few if len(few) >= _HASHES_KEPT else hashes.unique()).sort()[:_HASHES_KEPT].to_numpy()
