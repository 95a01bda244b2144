"""Find what separates the cells of a text file, and turn aligned columns into tabs."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from farout.table.header import comment_lines, is_value
from farout.table.records import read_records, split_lines

ALIGNED = " "
ONE_COLUMN = "\x1f"  # A separator that is in no line.

_LINES_JUDGED = 60
_UNSPLIT = re.compile(r'[\t;|]|,\S|^\S*"\S*$')
_PAIR = re.compile("-?[0-9]+,[0-9]+")
_TOKEN = re.compile(r'"(?:[^"]|"")*"(?!\S)|\S+')
_SPACED_CELL = re.compile(r'("(?:[^"]|"")*"|[^ ]*) ')


def find_separator(lines: Sequence[str], decimal: str | None = None) -> str:
    """The separator that cuts most lines into the same number of tidy cells."""
    has_title = len(lines) > 2 and not lines[1].strip() and is_value(lines[2])
    lines = [line for line in lines if line.strip()]
    remarks = comment_lines(lines)
    lines = [line for line, is_remark in zip(lines, remarks, strict=True) if not is_remark] or lines
    present = [mark for mark in "\t;|," if any(mark in line for line in lines)]
    scores = {mark: _score([row for _, row in read_records(lines, mark)]) for mark in present}
    best = max(scores, key=scores.__getitem__, default=",")
    score = scores.get(best, 0)
    later = lines[len(lines) // 3 :][-_LINES_JUDGED:]
    if best == decimal == ",":
        if all(is_value(line) for line in lines if "," in line):
            return ONE_COLUMN
    elif best == "," and are_pairs(later) and (has_title or not _could_be_numbers(later, decimal)):
        return best
    if _is_one_column_of_values(lines, best):
        return ONE_COLUMN
    if score >= 1.4 and not (best == "," and all(map(_is_spaced_values, later))):
        return best
    tokens = [_TOKEN.findall(line) for line in later]
    with_values = sum(len(row) > 1 and any(map(is_value, row)) for row in tokens)
    is_gapped = 2 * sum("  " in line.strip() for line in later) > len(later)
    has_heading = any(len(line.split()) > 1 for line in lines[: len(lines) // 3 + 1])
    if has_heading and (is_gapped or 2 * with_values > len(later)):
        spaced = _score(tokens)
        if score <= max(spaced, 0.5) + 0.02 and (is_gapped or spaced > 1.1):
            return ALIGNED
    return best if score else ONE_COLUMN


def are_pairs(lines: Sequence[str]) -> bool:
    """Whether each line, like 22,07, could be one number or two."""
    return all(_PAIR.fullmatch(line.strip()) for line in lines)


def _could_be_numbers(pairs: Sequence[str], decimal: str | None) -> bool:
    """Decimals are written to one length, or else without zeros at the end."""
    ends = [line.strip().partition(",")[2] for line in pairs]
    lengths = set(map(len, ends))
    if decimal == ".":
        return lengths == {3}
    return len(lengths) == 1 or not any(len(end) > 1 and end[-1] == "0" for end in ends)


def _is_one_column_of_values(lines: Sequence[str], separator: str) -> bool:
    """Under a header that has no separator, 1,5 and 1,234 are single numbers."""
    below = lines[1:][-_LINES_JUDGED:]
    names = (line for line in lines[: len(lines) // 3 + 1] if not is_value(line))
    return (
        separator not in lines[0]
        and 2 * sum(map(is_value, below)) > len(below)
        and not any(separator in line for line in names)
        and not (is_value(lines[0]) and " " in lines[0].strip() and ":" not in lines[0])
    )


def _is_spaced_values(line: str) -> bool:
    """Whether a line is like 1,5 2,25, where the commas are decimal marks."""
    return bool(re.fullmatch(r"\s*(-?[0-9]+(,[0-9]+)?\s+)+-?[0-9]+(,[0-9]+)?\s*", line))


def _score(rows: Sequence[Sequence[str]]) -> float:
    """Up to 1 for an even number of cells in each row, and up to 0.5 for cells that are whole."""
    later = rows[len(rows) // 3 :]
    width = Counter(map(len, later)).most_common(1)[0][0]
    if width < 2:
        width = len(rows[0]) if len(rows) < 4 else 0
    if width < 2:
        return 0
    cells = [cell for row in later[-8:] for cell in row[:50]]
    whole = sum(not _UNSPLIT.search(cell) or is_value(cell) for cell in cells)
    even = sum(len(row) == width for row in later) / len(later)
    headed = any(len(row) == width and not any(map(is_value, row)) for row in rows[:3])
    return max(even, 0.01) + 0.5 * whole / len(cells) + 0.01 * headed


def aligned_to_tabs(text: str) -> bytes:
    """The same lines with tabs between their cells. Comments and empty lines stay as they are."""
    lines = [line.rstrip("\r\n") for line in split_lines(text)]
    numbers = [n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#")]
    rows = _aligned_cells([lines[number] for number in numbers])
    if numbers and numbers[0] and len(names := lines[numbers[0] - 1].split()[1:]) == len(rows[0]):
        lines[numbers[0] - 1] = "# " + "\t".join(names)  # A header written as a comment.
    for number, row in zip(numbers, rows, strict=True):
        lines[number] = "\t".join(row)
    return "".join(f"{line}\n" for line in lines).encode()


def _aligned_cells(lines: Sequence[str]) -> list[list[str]]:
    """Cut at runs of spaces, at single spaces or at fixed places, whichever gives even rows."""

    def is_even(rows: Sequence[Sequence[str]]) -> bool:
        return len(set(map(len, rows[len(rows) // 10 :]))) <= 1

    tokens = [_TOKEN.findall(line) if '"' in line else line.split() for line in lines]
    is_gapped = 2 * sum("  " in line.strip() for line in lines) > len(lines)
    if len(set(map(len, tokens))) <= 1:
        return tokens
    if not is_gapped:  # Two spaces together enclose an empty cell.
        cells = [_SPACED_CELL.findall(f"{line} ") for line in lines]
        return cells if is_even(cells) and not is_even(tokens) else tokens
    spans = _spans([line.rstrip() for line in lines])
    if len(spans) < max(len(re.split("  +", lines[-1].strip())), 2):
        return tokens
    return [_cut(line.rstrip(), spans) for line in lines]


def _spans(lines: Sequence[str]) -> list[tuple[int, int]]:
    """The stretches of a line that hold cells, if the same gaps run down the whole table."""
    lines = lines[:: max(len(lines) // 5000, 1)]
    width = min(max(map(len, lines), default=0), 2000)
    padded = "".join(line[:width].ljust(width) for line in lines)
    ink = np.frombuffer(padded.encode("utf-32-le"), "<u4").reshape(len(lines), width) != ord(" ")
    # A title may run across the gaps. The header is the first line that respects them.
    gaps = ~ink[len(lines) // 3 :].any(axis=0)
    edges = np.flatnonzero(np.diff(np.concatenate([[True], gaps, [True]])))
    top = next((i for i, row in enumerate(ink) if row[edges[-2] :].any() or row[edges[-1] - 1]), 0)
    edges = np.flatnonzero(np.diff(np.concatenate([[False], ink[top:].any(axis=0), [False]])))
    spans: list[tuple[int, int]] = []
    for start, stop in edges.reshape(-1, 2).tolist():
        # One space inside a date or a name, with no heading on one side of it, is no gap.
        if spans and start == spans[-1][1] + 1:
            headed = ink[top, start:stop].any() and ink[top, slice(*spans[-1])].any()
            if not (headed and ink[top + 1 :, start:stop].any()):
                start = spans.pop()[0]
        spans.append((start, stop))
    return spans


def _cut(line: str, spans: Sequence[tuple[int, int]]) -> list[str]:
    """A line's cells. A word that sticks out of its span stays whole, and a title is one cell."""
    cuts = [0]
    for start, _ in spans[1:]:
        cuts.append(start if start >= len(line) else line.rfind(" ", 0, start) + 1)
    if len(line) < spans[-1][0] and "  " not in line and len(spans) > 2:
        return [line]
    return [line[start:stop].strip() for start, stop in zip(cuts, [*cuts[1:], None], strict=True)]
