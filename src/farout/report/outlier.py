"""All that is known of one finding."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from farout.report.reasons import Reason
from farout.runtime.arrays import Ints
from farout.table.model import Table

NO_REASON = "no column sets it apart"

_ROWS_LISTED = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Outlier:
    """A strange row, or a strange set of `members` of which `row` is the first."""

    rank: int
    row: int
    id: Any
    score: float
    reasons: list[Reason]
    summary: str = field(repr=False)  # A sentence on the whole finding, if the method has one.
    members: Ints | None = field(repr=False)
    line: int | None = field(repr=False)
    file: str | None = field(repr=False)  # Set if the table was read from several files.
    contributions: dict[str, float] = field(repr=False)
    neighbors: Ints = field(repr=False)
    values: dict[str, Any] = field(repr=False)

    @property
    def sentences(self) -> list[str]:
        """The summary, and then each reason."""
        texts = [self.summary, *(reason.text for reason in self.reasons)]
        return [text for text in dict.fromkeys(texts) if text] or [NO_REASON]

    @property
    def headline(self) -> str:
        return self.sentences[0]

    @property
    def why(self) -> str:
        """Every sentence, on one line."""
        return " | ".join(self.sentences)

    def place(self, first: int = 1) -> str:
        """The row or rows in words, counted from `first`."""
        if self.members is None or len(self.members) == 1:
            return f"row {self.row + first}"
        count, low, high = len(self.members), self.members.min(), self.members.max()
        if high - low + 1 == count:
            return f"rows {low + first} to {high + first}"
        listed = ", ".join(str(row + first) for row in self.members[:_ROWS_LISTED])
        more = f" and {count - _ROWS_LISTED:,} more" if count > _ROWS_LISTED else ""
        return f"rows {listed}{more}"


def cells_of(table: Table, rows: Ints) -> list[dict[str, Any]]:
    """The typed values of some rows, with any stray text where it stood."""
    frame = table.take(rows)
    # By way of text, 0.1 in single precision stays 0.1.
    single = pl.selectors.by_dtype(pl.Float32)
    records = frame.with_columns(single.cast(pl.String).cast(pl.Float64)).to_dicts()
    for name, words in table.strays.items():
        for record, word in zip(records, words[rows].to_list(), strict=True):
            if word is not None:
                record[name] = word
    return records
