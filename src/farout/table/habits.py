"""Settle what a cell alone cannot: whether 1,234 is over a thousand, and 01/02 in February."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from farout.runtime.arrays import Ints
from farout.runtime.errors import FaroutError
from farout.table import dates, numbers
from farout.table.cells import Cells, spread_sample
from farout.table.model import Column, ReadOptions

SAMPLE = 200


@dataclass(eq=False)
class Habits:
    """The evidence of a column comes first, then the user's word, the rest of the table, the
    fitted table, and last a guess. Each answer comes with a flag that is set for a guess.
    """

    cells: Cells
    options: ReadOptions

    def decimal(self, cells: pl.Series, sample: list[str], like: Column | None) -> tuple[str, bool]:
        """The decimal mark of a column."""
        if shown := self._shown_decimal(cells, sample) or self.options.decimal:
            return shown, False
        if like and self.options.is_part:
            return like.decimal, False
        marked = [cell for cell in sample if "." in cell or "," in cell]
        mark = "" if not marked else "." if "." in marked[0] else ","
        table, continental = self._table_decimal, self.cells.continental
        fits_thousands = mark == "." and numbers.points_as_thousands(sample)
        if fits_thousands:
            return ",", table != ","
        in_doubt = fits_thousands is None
        if table:
            is_unlike_fitted = like is not None and like.thousands == table == mark
            return table, is_unlike_fitted or (in_doubt and table == ".")
        if like:
            # A fitted table that was saved another way says nothing of a mark that it never had.
            is_saved_alike = not mark or continental == (like.decimal == ",")
            is_known = mark in ("", like.decimal, like.thousands)
            if is_saved_alike or is_known:
                return like.decimal, in_doubt or not (is_saved_alike and is_known)
        if not continental:
            is_money = bool(numbers.currencies(marked[:1]))  # It seldom has three decimals.
            return ".", in_doubt or is_money or bool(like) or any("," in cell for cell in marked)
        if not marked:
            return ",", False
        # 987 beside 1.234 suggests thousands. Three decimals in every cell suggest decimals.
        return mark if len(marked) == len(sample) else numbers.OTHER_MARK[mark], True

    def has_decimal_evidence(self, cells: pl.Series, sample: list[str]) -> bool:
        """Whether the file itself, or the user, says what a column's decimal mark is."""
        return bool(
            self._shown_decimal(cells, sample)
            or self.options.decimal
            or self._table_decimal
            or numbers.points_as_thousands(sample)
        )

    def has_order_evidence(self, cells: pl.Series) -> bool:
        """Whether the file itself, or the user, says what a column's order of day and month is."""
        is_known = self.options.day_first is not None or self._table_day_first is not None
        return is_known or len(dates.telling_dates(cells)) > 0

    def _shown_decimal(self, cells: pl.Series, sample: list[str]) -> str | None:
        votes = numbers.decimal_votes(sample)
        if not votes["."] + votes[","] and len(cells) > len(sample):
            telling = spread_sample(numbers.telling_cells(cells), SAMPLE)
            votes += numbers.decimal_votes(telling.to_list())
        if votes["?"] and min(votes["."], votes[","]) > 0.1 * votes.total():
            raise FaroutError(
                f"{self.cells.source}: {cells.name!r} has both decimal points and decimal commas, "
                "so a number such as 1,234 could be either. Write the column one way."
            )
        # One slip of the finger does not outvote a column of thousands.
        is_clear = abs(votes["."] - votes[","]) > 0.02 * votes["?"]
        return max(".,", key=votes.__getitem__) if is_clear else None

    def day_first(
        self, cells: pl.Series, sample: list[str], like: Column | None
    ) -> tuple[bool | None, bool]:
        """Whether the day comes before the month, or None if no date depends on it."""
        if not dates.order_votes(sample):
            if len(cells) == len(sample):
                return None, False
            cells = cells.filter(cells.str.contains(dates.ORDERED))
            sample = spread_sample(cells, SAMPLE).to_list()
            if not dates.order_votes(sample):
                return None, False
        votes = dates.order_votes(spread_sample(dates.telling_dates(cells), SAMPLE).to_list())
        if min(votes[True], votes[False]) > 0.1 * votes.total():
            raise self._mixed_orders(cells)
        if votes[True] != votes[False]:
            return votes[True] > votes[False], False
        if like and like.day_first is not None and self.options.is_part:
            return like.day_first, False
        for known in (self.options.day_first, self._table_day_first, like and like.day_first):
            if isinstance(known, bool):
                return known, False
        if "." in sample[0][:3]:  # No country writes month.day.year.
            return True, False
        likelier = dates.likelier_order(cells)
        return self.cells.continental if likelier is None else likelier, True

    @cached_property
    def files(self) -> list[tuple[Ints, "Habits"]]:
        """In a table of several files, each one's rows and its own habits."""
        whole, rows_of = self.cells, defaultdict(list)
        stops = [*(first for _, first in whole.parts[1:]), len(whole.frame)]
        for (name, first), stop in zip(whole.parts, stops, strict=False):
            rows_of[name].append(np.arange(first, stop))
        files: list[tuple[Ints, Habits]] = []
        for name, runs in rows_of.items() if len(rows_of) > 1 else ():
            rows = np.concatenate(runs)
            frame = whole.frame.slice(rows[0], len(rows)) if len(runs) == 1 else whole.frame[rows]
            own = Cells(
                frame, name, continental=whole.continental or name in whole.continental_parts
            )
            own.find_lines = partial(self._lines_of, rows)
            files.append((rows, Habits(own, self.options)))
        return files

    @cached_property
    def may_mix_marks(self) -> bool:
        """Whether some files may have another decimal mark than their separator suggests."""
        whole = self.cells
        if len(whole.parts) < 2:
            return False
        if whole.continental_parts and not whole.continental:
            return True
        mark = re.escape("." if whole.continental else ",")
        telling = (
            f"[0-9]{mark}(?:[0-9]{{1,2}}(?:[^0-9]|$)|[0-9]{{4}})|(?:\\b0|[0-9]{{4}}){mark}[0-9]"
        )
        return any(
            cells.str.contains(telling).any() for cells in whole.frame if cells.dtype == pl.String
        )

    def _lines_of(self, rows: Ints) -> Ints | None:
        return None if self.cells.all_lines is None else self.cells.all_lines[rows]

    @cached_property
    def _samples(self) -> list[str]:
        text = (cells for cells in self.cells.frame if cells.dtype == pl.String)
        return [cell for cells in text for cell in spread_sample(cells, 40).to_list()]

    @cached_property
    def _table_decimal(self) -> str | None:
        marked = (cell for cell in self._samples if "." in cell or "," in cell)
        votes = numbers.decimal_votes(filter(numbers.looks_like_number, marked))
        if self.cells.read_text and pl.Float64 in self.cells.frame.dtypes:
            votes += Counter({".": 40})
        return max(".,", key=votes.__getitem__) if votes["."] != votes[","] else None

    @cached_property
    def _table_day_first(self) -> bool | None:
        votes = dates.order_votes(self._samples)
        return bool(votes[True]) if bool(votes[True]) != bool(votes[False]) else None

    def _mixed_orders(self, cells: pl.Series) -> FaroutError:
        telling = spread_sample(dates.telling_dates(cells), SAMPLE).to_list()
        day, month = (
            next(cell for cell in telling if dates.order_votes([cell])[order])
            for order in (True, False)
        )
        row = self.cells.frame[cells.name].index_of(month) or 0
        return FaroutError(
            f"{self.cells.place(row)}: {cells.name!r} has {month!r} with the month first, but also "
            f"{day!r} with the day first. Write its dates one way, or ignore the column."
        )
