"""Recognise the totals and footnotes at the foot of a table."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

import polars as pl

from farout.runtime.arrays import Ints
from farout.table import numbers
from farout.table.categories import is_blank
from farout.table.cells import spread_sample
from farout.table.header import Row, extent, filled, is_prose, is_value

DEEPEST_FOOTER = 30
TOTALS = "totals row"

TOTAL_WORDS = "totals?|sum|summe|gesamt(summe)?|totaal|totale"
_STATISTICS = "average|avg|mean|median|minimum|maximum|variance|(std?|standard)[. _]*dev(iation)?"
_ALSO_NAMES = "min|max|sd|std|count"
_LABEL = rf"\W*((grand|sub|overall)[- ]?)?({TOTAL_WORDS}|{_STATISTICS}|({_ALSO_NAMES})(?=\W*$))"
_STATISTIC = re.compile(rf"\W*(?:{_STATISTICS}|(?P<name>{_ALSO_NAMES}))\W*", re.IGNORECASE)
_TOTAL = re.compile(_LABEL + r"\b.{0,30}", re.IGNORECASE | re.DOTALL)
_BARE_TOTAL = re.compile(_LABEL + r"\W*", re.IGNORECASE)


def footer_rows(
    frame: pl.DataFrame, kept: Ints, short: Collection[int], is_whole: bool = True
) -> dict[str, list[int]]:
    """The totals and footnotes among the last of the `kept` rows. `short` rows lack cells.

    Unless the frame `is_whole`, a total cannot be added up, so its label alone must tell.
    """
    found: dict[str, list[int]] = {}
    tail = kept[-DEEPEST_FOOTER:].tolist()
    rows = [["" if cell is None else str(cell) for cell in row] for row in frame[tail].iter_rows()]
    after_gap = min((row for above, row in pairwise(tail) if row > above + 1), default=len(frame))
    for end in range(len(tail) - 1, 0, -1):
        row, cells, above = tail[end], rows[end], rows[:end]
        is_set_off = row >= after_gap
        if _is_sentence(cells, rows[0], is_set_off) or _is_footnote(
            cells, above, is_set_off or row in short
        ):
            found.setdefault("footnote", []).insert(0, row)
        elif _is_totals(
            cells, above, rows[end + 1 :], frame, kept[: len(kept) - len(tail) + end], is_whole
        ):
            found.setdefault(TOTALS, []).insert(0, row)
        else:
            break
    return found


def _is_sentence(cells: Row, data: Row, is_set_off: bool) -> bool:
    """A footnote that was cut at its commas, and no row typed with spaces after them."""
    if filled(cells) < 2 or any(cell.startswith(" ") for cell in data):
        return False
    if not is_prose(",".join(cells[: extent(cells)]), is_set_off):
        return False
    fits = filled(cells) >= filled(data) and [*map(is_value, cells)] == [*map(is_value, data)]
    return not fits or (is_set_off and len(cells[0].split()) > len(data[0].split()) + 1)


def _is_footnote(cells: Row, above: Sequence[Row], is_set_off: bool) -> bool:
    """A lone cell with more words than its column's cells have."""
    widest = max(map(filled, above))
    if filled(cells) != 1 or widest < (2 if is_set_off else 3):
        return False
    column, text = next((j, cell.strip()) for j, cell in enumerate(cells) if cell.strip())
    usual = max(len(row[column].split()) for row in above if filled(row) > 1)
    ends_dos_file = text == "\x1a"
    return ends_dos_file or (len(text.split()) > usual and (is_set_off or not is_value(text)))


def _is_totals(
    cells: Row,
    above: Sequence[Row],
    below: Sequence[Row],
    frame: pl.DataFrame,
    data: Ints,
    is_whole: bool,
) -> bool:
    """A row labelled as a total that has gaps or adds up, or one that only adds up."""
    values = [j for j, cell in enumerate(cells) if is_value(cell)]
    words = [j for j, cell in enumerate(cells) if j not in values and not is_blank(cell)]
    labels = [j for j in words if _TOTAL.fullmatch(cells[j].strip())]
    if len(data) < 2 or (words and not labels):
        return False
    if not labels:
        add_up = (_adds_up(cells[j], frame.to_series(j), data, 1e-5) for j in values)
        return len(values) > (0 if len(data) > 9 else 1) and all(add_up)
    label = labels[0]
    if (frame.to_series(label) == cells[label]).sum() > 1:
        return False  # A category that happens to be called Total.
    regular = [row for row in above if not _TOTAL.fullmatch(row[label].strip())] or above
    has_gaps = any(
        is_blank(cell) and not any(is_blank(row[j]) for row in regular[-5:])
        for j, cell in enumerate(cells)
    )
    is_out_of_place = all(is_value(row[label]) for row in regular[-3:])
    follows_a_total = len(regular) < len(above) and above[-1] is not regular[-1]
    is_bare = words == labels and _BARE_TOTAL.fullmatch(cells[label])  # Unlike Total Energies.
    if (statistic := _STATISTIC.fullmatch(cells[label])) and statistic["name"]:
        # Max may be a person and SD a state, unless another statistic is beside them.
        in_company = any(_STATISTIC.fullmatch(row[label]) for row in (above[-1], *below[:1]))
        return words == labels and (is_out_of_place or in_company)
    precedes_a_total = any(_BARE_TOTAL.fullmatch(row[label]) for row in below[:1])
    if words == labels and 2 * filled(cells) <= filled(regular[-1]) and has_gaps:
        return True
    if is_bare and (
        not is_whole or has_gaps or is_out_of_place or follows_a_total or precedes_a_total
    ):
        return True
    return any(_adds_up(cells[j], frame.to_series(j), data, 0.01) for j in values)


def _adds_up(cell: str, column: pl.Series, data: Ints, tolerance: float) -> bool:
    """Whether a cell is the sum of its column's `data` rows."""
    parse = number_reader(column, cell)
    total = parse(pl.Series([cell])).item()
    if not total:
        return False
    last = parse(column.gather(data[-500:]))
    if not (last < 0).any() and ((last >= total).any() or last.sum() > 1.1 * total):
        return False  # Nearly every last row fails here, without a pass over the column.
    return bool(abs(float(parse(column.gather(data)).sum()) - total) <= tolerance * abs(total))


def number_reader(column: pl.Series, *more: str) -> Callable[[pl.Series], pl.Series]:
    """What turns cells into numbers as a column, not yet typed, spells them."""
    sample = [*spread_sample(column, 20).cast(pl.String).to_list(), *more]
    votes = numbers.decimal_votes(sample)
    spelling = numbers.learn_spelling(sample, max(".,", key=votes.__getitem__))

    def parse(cells: pl.Series) -> pl.Series:
        is_text = cells.dtype == pl.String
        return numbers.parse_numbers(cells, spelling) if is_text else cells.cast(pl.Float64)

    return parse
