"""Find the header and the first data row among the opening rows of a file or sheet."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from farout.table.categories import is_blank
from farout.table.dates import looks_like_date, shape_of
from farout.table.matching import name_key
from farout.table.numbers import looks_like_number

Row = Sequence[str]

_DEEPEST_TITLE = 40  # Rows after the first full one in which a better header may yet come.
_YEAR = re.compile("(19|20)[0-9]{2}")
_COMMENT = re.compile(r"\s*(#+(\s|$)|##)")
_SENTENCE = re.compile(r"[^,]+(?:(?:, |(?<=[0-9]),(?=[0-9]{3} ))[^,]+)+")
_RULE = re.compile(r"[-=_+|:\s]*[-=_]{3}[-=_+|:\s]*|```\w*")


@dataclass(frozen=True)
class Header:
    """Where a table starts. Rows count from 0."""

    names: list[str] | None
    width: int
    first_row: int  # Of the header, or of the data if there is no header.
    data_row: int


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date."""
    return _shape_is_value(shape_of(cell.strip()))


@lru_cache(4096)
def _shape_is_value(shape: str) -> bool:
    return "1" in shape and len(shape) < 50 and (looks_like_number(shape) or looks_like_date(shape))


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def extent(row: Row) -> int:
    """How many cells a row has without its empty last ones."""
    end = len(row)
    while end and not row[end - 1].strip():
        end -= 1
    return end


def is_comment(row: Row, width: int) -> bool:
    """Whether a row is a remark or a ruled line. A full row that starts with #17 is data."""
    if row and row[0].lstrip().startswith("#"):
        return len(row) != width or bool(_COMMENT.match(row[0])) or filled(row) == 1 < width
    return bool(row) and bool(_RULE.fullmatch("".join(row)))


def is_prose(line: str, is_set_off: bool) -> bool:
    """Whether a line's commas are those of a sentence, and not between cells."""
    opening = line.partition(",")[0]
    is_wordy = len(opening.split()) > 2 or ": " in opening or is_set_off
    if not is_wordy or not _SENTENCE.fullmatch(line):
        return False
    return not is_value(opening) and sum(map(is_value, line.split(", "))) <= 1


def comment_lines(starts: Sequence[str]) -> list[bool]:
    """Which opening lines are comments. If the last is like #1017, a bare # starts the data."""
    is_data_marked = starts[-1].startswith("#") and not _COMMENT.match(starts[-1])
    return [
        bool(_COMMENT.match(start)) or (start.startswith("#") and not is_data_marked)
        for start in starts
    ]


class _Body:
    """What the data rows look like, judged by the later of the opening rows."""

    def __init__(self, rows: Sequence[Row]) -> None:
        rows = [row for row in rows if filled(row)]
        remarks = comment_lines([row[0] for row in rows])
        rows = [row for row, is_remark in zip(rows, remarks, strict=True) if not is_remark] or rows
        later = rows[len(rows) // 3 :]
        self.width = Counter(map(len, later)).most_common(1)[0][0]
        self.rows = [row for row in later if len(row) == self.width and row is not rows[0]][-40:]
        self.columns = [[row[j].strip() for row in self.rows] for j in range(self.width)]
        present = [[cell for cell in cells[-12:] if not is_blank(cell)] for cells in self.columns]
        self.numeric = [
            j for j, cells in enumerate(present) if 2 * sum(map(is_value, cells)) > len(cells)
        ]
        self.used = sum(map(any, self.columns)) or self.width
        self.usual_fill = sorted(map(filled, self.rows or rows))[len(self.rows or rows) // 2]

    def could_start(self, row: Row) -> bool:
        """Whether a row is full enough to be the header or a data row, and no title."""
        is_setting = bool(row) and row[0].rstrip().endswith(":") and filled(row) <= 2
        return (
            2 * filled(row) > self.usual_fill and not is_setting and not is_comment(row, self.width)
        )

    def words_and_values(self, row: Row) -> tuple[int, int]:
        """How many words, and how many numbers or dates, a row has where the data has values."""
        cells = [row[j] for j in self.numeric if j < len(row) and not is_blank(row[j])]
        values = sum(map(is_value, cells))
        return len(cells) - values, values

    def repeats(self, row: Row) -> int:
        """How many of a row's cells turn up again in their own columns."""
        own = any(row is other for other in self.rows)
        pairs = zip(row, self.columns, strict=False)
        return sum(bool(cell.strip()) and cells.count(cell.strip()) > own for cell, cells in pairs)

    def is_all_names(self, row: Row) -> bool:
        words, values = self.words_and_values(row)
        return words > 0 and not values and not self.repeats(row)

    def is_header(self, row: Row) -> bool:
        words, values = self.words_and_values(row)
        if not self.rows:
            return not any(map(is_value, row))
        if values:
            return words > values or self._values_are_names(row, words)
        # One word where numbers belong could be a stray. The other cells then tell.
        alike = sum(
            any(map(str.isdigit, cell)) and shape_of(cell.strip()) in map(shape_of, cells)
            for cell, cells in zip(row, self.columns, strict=False)
        )
        return words > 1 or 2 * (self.repeats(row) + alike) < filled(row)

    def _values_are_names(self, row: Row, words: int) -> bool:
        """Whether numbers or dates name the columns, as 2024, 2025 or 0, 1, 2 can."""
        labels = ["" if j in self.numeric else cell for j, cell in enumerate(row)]
        if self.repeats(labels):
            return False
        cells = {j: row[j].strip() for j in self.numeric if j < len(row) and is_value(row[j])}
        below = [cell for j in cells for cell in self.columns[j]]
        for is_special in (looks_like_date, _YEAR.fullmatch):
            if all(map(is_special, cells.values())) and not any(map(is_special, below)):
                return len(row) > 1 and (len(cells) > 1 or len(self.rows) > 5)
        steps = _steps(list(cells.values()))
        if not steps or any(steps == _steps([other[j] for j in cells]) for other in self.rows):
            return False
        if all(map(_YEAR.fullmatch, cells.values())) and _are_years_in_order(steps, below):
            return True
        if not 0 < min(steps) <= max(steps) <= 1.2 * min(steps):
            return False
        counts_from_zero = list(cells.values()) == [str(n) for n in range(len(cells))]
        if counts_from_zero and all("." in cell for cell in below if cell):
            return True
        return len(cells) >= (3 if words else 6)


def _steps(cells: Sequence[str]) -> list[float]:
    try:
        return [float(after) - float(before) for before, after in pairwise(cells)]
    except ValueError:
        return []


def _are_years_in_order(steps: Sequence[float], below: Sequence[str]) -> bool:
    """Whether years run on too neatly to be data, though some of the data looks like years."""
    in_order = min(steps) * max(steps) > 0 and max(map(abs, steps)) <= 10
    are_rare = 2 * sum(bool(_YEAR.fullmatch(cell)) for cell in below) < len(below)
    return in_order and (len(steps) > 1) + are_rare + (set(map(abs, steps)) == {1}) >= 2


def find_header(
    rows: Sequence[Row], known: Collection[str] = (), has_header: bool | None = None
) -> Header:
    """Find the table in rows of which some are filled. `known` are names that it may have."""
    body = _Body(rows)
    keys = set(map(name_key, known))
    named = (i for i, row in enumerate(rows) if keys and _has_names(row, keys))
    main = next(named, None)
    if has_header is False:
        main = _look_above(rows, _first_full_row(rows, body), body, data_only=True)[0]
        return Header(None, body.width, main, main)
    if main is None:
        main = _first_full_row(rows, body)
        is_lone_new_row = len(known) == len(rows[main]) and sum(map(bool, map(filled, rows))) == 1
        if is_lone_new_row or not body.is_header(rows[main]):
            main, is_header = _look_above(rows, main, body)
            if not is_header and not has_header:
                return Header(None, body.width, main, main)
    first, last = main, main
    while last + 2 < len(rows) and last - main < 2 and _is_subheader(rows[last + 1], body):
        last += 1
    names = [cell.strip() for cell in rows[main]]
    names[0] = re.sub(r"^(##+\s*|#\s+(?!of\b))(?=\S)", "", names[0])
    width = max(body.width, extent(names))
    names = (names + [""] * width)[: max(min(len(names), width), extent(names))]
    if _lacks_names(names, body):
        while first and main - first < 2 and _is_group_row(rows[first - 1], body):
            first -= 1
        if last > first:
            names = _joined([*rows[first:main], names, *rows[main + 1 : last + 1]], width)
    if len(names) == width - 1 and _has_row_names(body):
        names.insert(0, "")  # R writes no name above its row names.
    return Header(names, len(names), first, last + 1)


def _has_names(row: Row, keys: set[str]) -> bool:
    found = len(keys.intersection(name_key(cell.lstrip("# ")) for cell in row))
    return 2 * found > max(min(len(keys), filled(row)), min(len(keys), 2))


def _first_full_row(rows: Sequence[Row], body: _Body) -> int:
    full = [i for i, row in enumerate(rows) if body.could_start(row)]
    full = full or [i for i, row in enumerate(rows) if filled(row)]
    if body.used == 1:
        return _below_titles(rows, full, body)
    first = full[0]
    for seen, later in enumerate(full[1:_DEEPEST_TITLE], 1):
        row = rows[later]
        if seen >= len(full) - seen + 2 or extent(row) > body.width or not body.is_all_names(row):
            continue
        before = [rows[i] for i in full[:seen]]
        fuller = all(filled(row) > filled(other) or extent(other) > body.width for other in before)
        set_apart = not filled(rows[later - 1]) and filled(row) >= body.used
        kinds = [body.words_and_values(other) for other in before]
        after_settings = all(words for words, _ in kinds) and any(values for _, values in kinds)
        if (fuller or set_apart or (after_settings and filled(row) >= body.used)) and list(
            row
        ) != list(rows[first]):
            first = later
    return first


def _below_titles(rows: Sequence[Row], full: Sequence[int], body: _Body) -> int:
    """Above one column, a title is as full as the header. It is set apart, or has more words."""
    first = full[0]
    for later in full[1 : min(_DEEPEST_TITLE, len(full) - 2)]:
        title, row = " ".join(rows[first]), rows[later]
        if is_value(title) or body.repeats(rows[first]) or body.words_and_values(row)[1]:
            break
        is_name = body.is_all_names(row) and not "".join(row).strip().startswith(("(", "["))
        is_set_apart = later > first + 1 and (is_name or not (body.numeric or body.repeats(row)))
        if is_set_apart or (is_name and len(title.split()) > len(" ".join(row).split())):
            first = later
    return first


def _look_above(
    rows: Sequence[Row], first: int, body: _Body, data_only: bool = False
) -> tuple[int, bool]:
    """Above the first full data row there may be sparse ones, or a sparse or commented header."""
    for above in range(first - 1, -1, -1):
        row = rows[above]
        if not filled(row):
            continue
        words, values = body.words_and_values(row)
        if len(row) == body.width and (values or body.repeats(row)) and not words:
            if is_comment(row, body.width):
                break
            first = above
        else:
            is_wide = len(row) == body.width and (filled(row) > 1 or body.width == 1)
            if is_wide and words and not values and not data_only:
                return above, True
            break
    return first, False


def _is_subheader(row: Row, body: _Body) -> bool:
    """Units or a second tier of names: words where the data has numbers, and nothing like data."""
    if 1 < body.width > filled(row) > 0 and all(cell.strip() in ("", "-") for cell in row):
        return True  # A dash is the unit of a plain count.
    words, _ = body.words_and_values(row)
    if not body.is_all_names(row) or is_comment(row, body.width) or any(map(is_value, row)):
        return False
    texts = [cell for j, cell in enumerate(row) if j not in body.numeric and cell.strip()]
    if any(map(str.isdigit, "".join(texts))):
        return False
    bracketed = any(cell.strip().startswith(("(", "[")) for cell in row)
    return words > 1 or bracketed or (not texts and body.used > len(body.numeric))


def _lacks_names(names: Row, body: _Body) -> bool:
    needed = [name for name, cells in zip(names, body.columns, strict=False) if any(cells)]
    return "" in needed[1:] or len(set(needed)) < len(needed)


def _is_group_row(row: Row, body: _Body) -> bool:
    return filled(row) > 1 and extent(row) <= body.width and not is_comment(row, body.width)


def _joined(tiers: Sequence[Row], width: int) -> list[str]:
    """One name from several tiers. A merged cell covers the empty ones on its right."""
    names, spanning = [], [""] * len(tiers)
    for column in range(width):
        cells = [tier[column].strip() if column < len(tier) else "" for tier in tiers]
        started = next((level for level, cell in enumerate(cells) if cell), 0)
        spanning[started:] = cells[started:]
        names.append(" ".join(dict.fromkeys(filter(None, spanning))))
    return names


def _has_row_names(body: _Body) -> bool:
    first = body.columns[0]
    return len(first) > 1 and len(set(first)) == len(first) and any(body.columns[-1])
