"""Recognise the totals at the top or in the middle of a table, by their labels and their sums."""

import numpy as np
import polars as pl

from farout.runtime.arrays import Bools, Floats, Ints
from farout.table.footer import DEEPEST_FOOTER, TOTAL_WORDS, number_reader
from farout.table.header import is_value

_LABEL = rf"(?i)(?:^|[^a-z])(?:sub|zwischen)?(?:{TOTAL_WORDS})(?:[^a-z]|$)"
_LABEL_COLUMNS, _MOST_COLUMNS_ADDED = 4, 20
_MOST_ALWAYS_SEARCHED = 20_000
_DEEPEST_NESTING = 4
_FEWEST_BEYOND_CHANCE = 20


def inner_totals(frame: pl.DataFrame, is_data: Bools) -> list[int]:
    """The rows that are labelled as totals and add up the run of rows above or below them."""
    if len(frame) > _MOST_ALWAYS_SEARCHED:
        # The first or last group has its total at an end, which spares other tables a search.
        ends = pl.concat([frame.head(DEEPEST_FOOTER), frame.tail(DEEPEST_FOOTER)])
        if not _is_labelled(ends).any():
            return []
    is_labelled = _is_labelled(frame) & is_data
    rows = np.flatnonzero(is_labelled)
    if not len(rows):
        return []
    summed = [
        cells for cells in frame if any(is_value(str(cell)) for cell in cells.gather(rows[:5]))
    ]
    if not summed:
        return []
    values = np.column_stack(
        [number_reader(cells)(cells).to_numpy() for cells in summed[:_MOST_COLUMNS_ADDED]]
    )
    is_part = is_data & ~is_labelled
    parts = np.column_stack([np.ones(len(frame)), np.nan_to_num(values)]) * is_part[:, None]
    left = rows
    with np.errstate(over="ignore", invalid="ignore"):  # A sum that overflows matches nothing.
        running = parts.cumsum(axis=0)
        for _ in range(_DEEPEST_NESTING):  # Without its towns' totals, a region's adds up too.
            left = left[~_add_up(left, values[left], running)]
    # If most do not add up, they are a name such as Total Energies, and the rest are chance.
    return np.setdiff1d(rows, left).tolist() if 2 * len(left) <= len(rows) else []


def _is_labelled(frame: pl.DataFrame) -> Bools:
    found = np.zeros(len(frame), bool)
    for cells in frame.get_columns()[:_LABEL_COLUMNS]:
        if cells.dtype == pl.String:
            found[cells.str.contains(_LABEL).arg_true().to_numpy()] = True
    return found


def _add_up(rows: Ints, totals: Floats, running: Floats) -> Bools:
    """`running` has the count of data rows so far, and then each column's sum."""
    runs = np.diff(running[rows], axis=0, prepend=0, append=running[-1:])
    is_given = np.nan_to_num(totals) != 0
    fewest_rows = 1 if len(rows) > 2 else 2
    found = np.zeros(len(rows), bool)
    for run in (runs[:-1], runs[1:], running[-1:]):
        agree = (is_given & np.isclose(run[:, 1:], totals, rtol=1e-6, atol=0)).sum(axis=1)
        # A rate or a year on the same row is no sum. But one short run may agree by chance.
        is_sure = (len(rows) > 2) | (run[:, 0] >= _FEWEST_BEYOND_CHANCE)
        most_agree = 2 * agree + is_sure > is_given.sum(axis=1)
        found |= (agree > 0) & most_agree & (run[:, 0] >= fewest_rows)
    return found
