"""The life of the process: dispatch, exit status, Ctrl-C and closed pipes."""

import gc
import io
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from contextvars import copy_context
from typing import NoReturn

from farout.cli.streams import tell
from farout.runtime.errors import FaroutError
from farout.runtime.files import remove_unfinished
from farout.runtime.progress import always_speak

BAD_INPUT = 2
INTERNAL_ERROR = 70  # Python's own status, 1, means here that outliers were found.
INTERRUPTED = 130
CLOSED_PIPE = 141
TERMINATED = 143

_SECONDS_TO_TIDY_UP = 0.5
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main() -> NoReturn:
    """The `farout` program."""
    # Importing makes a great many objects and frees few, so searching them for cycles is waste.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        _watch_for_ctrl_c()
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # It was closed, and `print` would fall back on the other.
            setattr(sys, name, io.TextIOWrapper(io.FileIO(os.devnull, "w")))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    if status in (BAD_INPUT, INTERRUPTED, CLOSED_PIPE):
        _silence(1)  # Or unwritten output fails again on exit.
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        status = copy_context().run(_dispatch, list(arguments))
        sys.stdout.flush()
    except FaroutError as error:
        return _refuse(str(error))
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return CLOSED_PIPE
    except MemoryError:
        return _refuse("There is not enough memory. Use fewer rows or columns, or another method.")
    except OSError as error:
        return _refuse(f"{error.filename or 'Cannot go on'}: {error.strerror or error}.")
    except Exception:
        traceback.print_exc()
        return INTERNAL_ERROR
    return status or 0


def _dispatch(arguments: list[str]) -> int | None:
    always_speak.set(True)
    # These two keep the flags of the programs that they replace, so they parse their own.
    if arguments[:1] in (["orca"], ["dprep"]):
        from farout.cli.orca import run_dprep, run_orca

        return (run_orca if arguments[0] == "orca" else run_dprep)(arguments[1:])
    from farout.cli.app import parse_and_run

    return parse_and_run(arguments)


def _refuse(message: str) -> int:
    tell([f"farout: {message}"])
    return BAD_INPUT


def _watch_for_ctrl_c() -> None:
    """Unwind, so that half-written files are removed, but wait for no compiler or blocked read.

    Python runs a handler only between its own instructions, so a thread keeps the deadline.
    """
    bell, rope = socket.socketpair()
    rope.setblocking(False)
    signal.set_wakeup_fd(rope.detach())

    def keep_deadline() -> None:
        while (received := bell.recv(1)[0]) not in (signal.SIGINT, signal.SIGTERM):
            pass
        if received == signal.SIGINT:
            time.sleep(_SECONDS_TO_TIDY_UP)
        remove_unfinished()
        os._exit(INTERRUPTED if received == signal.SIGINT else TERMINATED)

    def unwind(*_: object) -> NoReturn:
        _silence(2)  # A library that swallows the exception, or wraps it, prints a traceback.
        raise KeyboardInterrupt

    threading.Thread(target=keep_deadline, daemon=True).start()
    signal.signal(signal.SIGINT, unwind)
    signal.signal(signal.SIGTERM, lambda *_: _silence(2))  # Any handler makes it ring the bell.


def _silence(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
