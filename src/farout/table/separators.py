"""Find what separates the cells of a text file, and turn aligned columns into tabs."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from farout.table.header import is_value
from farout.table.records import read_records, split_lines

ALIGNED = " "
ONE_COLUMN = "\x1f"  # A separator that is in no line.

_LINES_JUDGED = 60
_UNSPLIT = re.compile(r'[\t;|]|,\S|^\S*"\S*$')
_TOKEN = re.compile(r'"(?:[^"]|"")*"(?!\S)|\S+')


def find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts most lines into the same number of tidy cells."""
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    present = [mark for mark in "\t;|," if any(mark in line for line in lines)]
    scores = {mark: _score([row for _, row in read_records(lines, mark)]) for mark in present}
    later = [line.strip() for line in lines[1:][-_LINES_JUDGED:]]
    best = max(scores, key=scores.__getitem__, default=",")
    # Under a one-word header, 1,5 and 1,234 are single numbers.
    if later and best not in lines[0] and 2 * sum(map(is_value, later)) > len(later):
        several = best == "," and all(re.fullmatch(r"[0-9]+,[0-9]+", line) for line in later)
        if not (several and " " in lines[0].strip() and len(lines[0]) > 30):
            return ONE_COLUMN
    if scores.get(best, 0) >= 1.4:
        return best
    tokens = [_TOKEN.findall(line) for line in lines]
    judged = [row for row in tokens[-_LINES_JUDGED:] if len(row) > 1]
    with_values = sum(any(map(is_value, row)) for row in judged)
    gapped = sum("  " in line.strip() for line in lines[-_LINES_JUDGED:])
    is_aligned = (
        2 * max(with_values, gapped) > min(len(lines), _LINES_JUDGED) and len(tokens[0]) > 1
    )
    if is_aligned and 2 * sum(map(is_value, later)) <= len(later):
        score = _score(tokens)
        if scores.get(best, 0) < max(score, 0.5) and (score > 1.2 or 2 * gapped > len(judged)):
            return ALIGNED
    return best if scores.get(best, 0) else ONE_COLUMN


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
    """The same lines with tabs between their cells."""
    lines = [line.rstrip() for line in split_lines(text)]
    is_row = [bool(line) and not line.lstrip().startswith("#") for line in lines]
    tokens = [_TOKEN.findall(line) if '"' in line else line.split() for line in lines]
    counts = Counter(len(row) for row, counted in zip(tokens, is_row, strict=True) if counted)
    spans = _spans([line for line, counted in zip(lines, is_row, strict=True) if counted])
    if len(counts) > 1 and len(spans) > 1:
        output = io.StringIO()
        csv.writer(output, delimiter="\t", lineterminator="\n").writerows(
            _cut(line, spans) if counted else [line] * bool(line)
            for line, counted in zip(lines, is_row, strict=True)
        )
        return output.getvalue().encode()
    first = is_row.index(True) if any(is_row) else 0
    if first and len(named := lines[first - 1].lstrip("# ").split()) == len(tokens[first]):
        lines[first - 1] = "# " + "\t".join(named) if named else ""
    rows = zip(lines, tokens, is_row, strict=True)
    return "".join(("\t".join(row) if ok else line) + "\n" for line, row, ok in rows).encode()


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
