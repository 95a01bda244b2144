"""Run kernels on blocks of rows, on all cores, with progress and a prompt Ctrl-C."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import count
from numbers import Integral
from threading import Lock
from time import perf_counter
from typing import Any, TypeVar

from farout.runtime.errors import FaroutError
from farout.runtime.progress import Progress

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_THREADS = 256
_BLOCK_SECONDS = 0.03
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


def _run_everywhere(
    step: Callable[[], float | None], most_threads: int, progress: Progress
) -> None:
    """Call `step` on all threads until it gives None; otherwise it says how much is done.

    The calling thread works too, and sees Ctrl-C between steps.
    """
    failed = False

    def drain(report: Callable[[float], object]) -> None:
        nonlocal failed
        try:
            while not failed and (done := step()) is not None:
                report(done)
        except BaseException:
            failed = True
            raise

    helpers = []
    try:
        for _ in range(min(thread_count(), most_threads) - 1):
            helpers.append(_pool().submit(copy_context().run, drain, lambda _: None))
        with progress:
            drain(progress.update)
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    except BaseException:
        failed = True
        wait(helpers)
        raise


def run_tasks(
    work: Callable[[Task], Result], tasks: Sequence[Task], label: str = ""
) -> list[Result]:
    """`work(task)` for each task, in parallel, with the results in order.

    Keep a task to about 30 ms, for Ctrl-C. A job with a `label` shows progress if it runs long.
    """
    if len(tasks) == 1:
        return [work(tasks[0])]
    results: list[Any] = [None] * len(tasks)
    tickets = count()

    def step() -> int | None:
        if (ticket := next(tickets)) >= len(tasks):
            return None
        results[ticket] = work(tasks[ticket])
        return ticket

    _run_everywhere(step, len(tasks), Progress(label, len(tasks)))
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


def run_paced(
    work: Callable[[int, int], Result], rows: int, least: int, most: int, label: str = ""
) -> list[Result]:
    """As `run_blocks`, where the cost of a row is unknown: blocks are sized by the clock.

    Each row's result must not depend on which block it falls in.
    """
    if rows <= least:
        return [work(0, rows)] if rows else []
    results: dict[int, Result] = {}
    lock, threads = Lock(), thread_count()
    taken, block = 0, least

    def step() -> int | None:
        nonlocal taken, block
        with lock:
            fair_share = max((rows - taken) // (2 * threads), least)
            start, stop = taken, min(taken + min(block, fair_share), rows)
            taken = stop
        if start == stop:
            return None
        began = perf_counter()
        results[start] = work(start, stop)
        growth = min(_BLOCK_SECONDS / (perf_counter() - began + 1e-9), 16)
        block = max(min(int((stop - start) * growth), most), least)
        return stop

    _run_everywhere(step, -(-rows // least), Progress(label, rows))
    return [results[start] for start in sorted(results)]
