"""The line or two that say how a table was read."""

from collections import Counter
from collections.abc import Sequence

from farout.table.cells import Cells
from farout.table.columns import Reading
from farout.table.model import Kind
from farout.table.wording import counted, some_of

_NOUNS: dict[Kind, str] = {"number": "number", "category": "category", "datetime": "date"}
_REASONS = {"text": "free text"}


def describe_reading(
    cells: Cells, rows: int, readings: Sequence[Reading], id_column: str | None
) -> list[str]:
    """What was read, and then, if there is any, what was skipped or assumed."""
    columns = [read.column for read in readings]
    used = Counter(column.kind for column in columns if column.used)
    kinds = ", ".join(counted(used[kind], noun) for kind, noun in _NOUNS.items() if used[kind])
    summary = f"Read {counted(rows, 'row')} from {cells.source}"
    summary += f": {kinds}" if kinds else ""
    summary += f"; {id_column} labels the rows." if id_column else "."
    left_out = [
        f"{column.name} ({_REASONS.get(column.left_out, column.left_out)})"
        for column in columns
        if not column.used and column.name != id_column
    ]
    summary += f" Left out: {some_of(left_out, 6)}." if left_out else ""

    details = list(cells.notes)
    if assumed := [read.assumed for read in readings if read.assumed]:
        details.append(f"Assumed that {some_of(assumed, 3)}.")
    wordy = [
        f"{read.column.name} ({counted(read.word_count[0], 'cell')}, "
        f"such as {read.word_count[1][:30]!r})"
        for read in readings
        if read.word_count[0] and read.column.used
    ]
    if wordy:
        details.append(f"Stray text counts as strange in {some_of(wordy, 3)}.")
    return [summary, " ".join(details)] if details else [summary]
