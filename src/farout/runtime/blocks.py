"""Run kernels on blocks of rows, on all cores, with progress and a prompt Ctrl-C."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import count
from numbers import Integral
from typing import Any, TypeVar

from farout.runtime.errors import FaroutError
from farout.runtime.progress import Progress

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_THREADS = 256
_threads: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """How many threads the current job may use."""
    if chosen := _threads.get():
        return chosen
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Limit the work inside to so many threads. None keeps the present limit."""
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise FaroutError(f"threads must be a whole number of 1 or more, not {threads!r}.")
    token = _threads.set(min(int(threads), _MOST_THREADS) if threads else _threads.get())
    try:
        yield
    finally:
        _threads.reset(token)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="farout")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # Threads do not survive a fork.


def run_tasks(
    work: Callable[[Task], Result], tasks: Sequence[Task], label: str = ""
) -> list[Result]:
    """`work(task)` for each task, in parallel, with the results in order.

    The calling thread works too, and sees Ctrl-C between tasks: keep each to about 30 ms.
    A job with a `label` shows progress if it runs long.
    """
    if len(tasks) == 1:
        return [work(tasks[0])]
    results: list[Any] = [None] * len(tasks)
    tickets = count()
    failed = False

    def drain(progress: Progress | None) -> None:
        nonlocal failed
        try:
            while not failed and (ticket := next(tickets)) < len(tasks):
                results[ticket] = work(tasks[ticket])
                if progress:
                    progress.update(ticket)
        except BaseException:
            failed = True
            raise

    others = min(thread_count(), len(tasks)) - 1
    helpers = []
    try:
        helpers = [_pool().submit(copy_context().run, drain, None) for _ in range(others)]
        with Progress(label, len(tasks)) as progress:
            drain(progress)
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    except BaseException:
        failed = True
        wait(helpers)
        raise
    return results


def run_blocks(
    work: Callable[[int, int], Result], rows: int, block: int, label: str = ""
) -> list[Result]:
    """`work(start, stop)` for each block of `block` rows, as `run_tasks` does.

    Blocks do not depend on the number of threads, so neither do sums over their results.
    """
    block = max(int(block), 1)
    return run_tasks(
        lambda start: work(start, min(start + block, rows)), range(0, rows, block), label
    )
