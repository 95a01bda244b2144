"""Results go to standard output, and everything else to standard error."""

import sys
from collections.abc import Iterable


def tell(notes: Iterable[str]) -> None:
    """Print notes, each on one line, with any control code in the user's text spelt out."""
    for note in notes:
        if not note.isprintable():
            from farout.table.writing import printable  # Late, because it loads Polars.

            note = printable(note)
        print(note, file=sys.stderr)


def emit(text: str) -> None:
    """Print JSON or CSV. Programs read these, so they are UTF-8 whatever the locale."""
    sys.stdout.flush()
    unwritten = memoryview(text.encode(errors="backslashreplace"))
    while unwritten:  # An unbuffered stream may take only a part.
        unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
