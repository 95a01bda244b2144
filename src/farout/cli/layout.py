"""Lines for a terminal: aligned, wrapped to its width, and with the user's text kept as text."""

import os
import shutil
import sys
from collections.abc import Collection, Iterable, Sequence

from rich.cells import cell_len, chop_cells, set_cell_size

from farout.table.writing import printable

BOLD, DIM = "1", "2"
GAP = "  "

_NARROWEST_TEXT = 20


def width() -> int:
    return shutil.get_terminal_size().columns


def styled(line: str, style: str) -> str:
    plain = (
        not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    )
    return line if plain else f"\x1b[{style}m{line}\x1b[0m"


def clipped(text: str, size: int) -> str:
    text = printable(text)
    return text if cell_len(text) <= size else set_cell_size(text, size - 3) + "..."


def aligned(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> list[str]:
    """Rows of printable cells as lines of one width. Columns in `right` are set to the right."""
    sizes = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(position: int, cell: str) -> str:
        padding = " " * (sizes[position] - cell_len(cell))
        return padding + cell if position in right else cell + padding

    return [GAP.join(padded(*each) for each in enumerate(row)) for row in rows]


def hanging(lead: str, text: str) -> list[str]:
    """Text wrapped between words, beside `lead` on its first line and below itself on the rest."""
    indent = cell_len(lead)
    room = max(width() - indent, _NARROWEST_TEXT)
    lines = [""]
    for word in printable(text).split():
        if lines[-1] and cell_len(lines[-1]) + 1 + cell_len(word) <= room:
            lines[-1] += f" {word}"
        else:
            lines[len(lines) - (not lines[-1]) :] = chop_cells(word, room)
    return [((" " * indent if i else lead) + line).rstrip() for i, line in enumerate(lines)]


def listing(
    header: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[int] = ()
) -> list[str]:
    """A table whose last column wraps."""
    every = [header, *rows]
    leads = aligned([row[:-1] for row in every], right)
    lines = [hanging(lead + GAP, row[-1]) for lead, row in zip(leads, every, strict=True)]
    return [*(styled(line, BOLD) for line in lines[0]), *(x for row in lines[1:] for x in row)]


def show(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)
