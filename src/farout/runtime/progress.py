"""Word on standard error about long waits: always from the command, else only on a terminal."""

import sys
from contextvars import ContextVar
from time import monotonic

always_speak: ContextVar[bool] = ContextVar("always_speak", default=False)

_SILENT_SECONDS = 2.0
_TERMINAL_INTERVAL = 0.2
_LOG_INTERVAL = 10.0
_CLEAR_LINE = "\r\x1b[K"


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def announce(message: str) -> None:
    """Say why the user is waiting."""
    if _on_terminal():
        print(_CLEAR_LINE + message, file=sys.stderr)
    elif always_speak.get():
        print(message, file=sys.stderr)


class Progress:
    """A percentage that appears once a job has run for a while, and is wiped at its end."""

    def __init__(self, label: str, total: float) -> None:
        self._label = label
        self._total = total
        self._due = monotonic() + _SILENT_SECONDS
        self._drawn = False

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._drawn:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def update(self, done: float) -> None:
        now = monotonic()
        if now < self._due or not self._label:
            return
        line = f"{self._label}: {done / max(self._total, 1):.0%}"
        if _on_terminal():
            print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)
            self._drawn = True
            self._due = now + _TERMINAL_INTERVAL
        else:
            announce(line)
            self._due = now + _LOG_INTERVAL
