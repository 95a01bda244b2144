"""One run over a large table: where its tasks go, its scratch folder, and what it has moved."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from farout.runtime.blocks import thread_count, using_threads
from farout.runtime.files import PathLike, scratch_folder
from farout.runtime.progress import Progress
from farout.scale.budget import Size, describe_size, memory_limit

Result = TypeVar("Result")

# A task at work takes several times the size of its part or region.
_LARGEST_PART, _PARTS_IN_MEMORY = 12 << 20, 32
_LARGEST_REGION, _REGIONS_IN_MEMORY = 128 << 20, 4
# Below these sizes, more pieces would cost more than they save.
_SMALL_PART, _MOST_SMALL_PARTS = 2 << 20, 256
_SMALL_REGION, _MOST_SMALL_REGIONS = 16 << 20, 128


class Runner(Protocol):
    """Threads, or a Dask cluster."""

    where: str
    width: int  # How many tasks run at once.

    def share(self, work: Callable[..., Any]) -> Any:
        """`work` in the form that `submit` takes. A cluster gets it once, not with every task."""

    def submit(self, work: Any, *arguments: Any) -> Any: ...
    def result(self, future: Any) -> Any: ...


@dataclass(eq=False)
class Job:
    """Sizes do not depend on the number of threads or workers, so neither does any result."""

    runner: Runner
    memory: int
    scratch: Path
    passes: float = 0  # Over the table or a copy of it; a pass over some of it counts in part.
    scratch_bytes: int = 0

    def part_bytes(self, total: int) -> int:
        fitting = min(self.memory // _PARTS_IN_MEMORY, _LARGEST_PART)
        return max(fitting, min(total // _MOST_SMALL_PARTS, _SMALL_PART))

    def region_bytes(self, total: int) -> int:
        fitting = min(self.memory // _REGIONS_IN_MEMORY, _LARGEST_REGION)
        return max(fitting, min(total // _MOST_SMALL_REGIONS, _SMALL_REGION))

    def map(
        self, work: Callable[..., Result], tasks: Iterable[tuple[Any, ...]], count: int, label: str
    ) -> Iterator[Result]:
        """`work(*task)` for each of about `count` tasks, in order.

        A task is drawn only when there is room for it, so it can carry the latest cutoff.
        """
        shared, pending, waiting = self.runner.share(work), deque[Any](), iter(tasks)
        done = 0
        try:
            with Progress(label, count) as progress:
                while True:
                    while len(pending) < 2 * self.runner.width and (task := next(waiting, None)):
                        pending.append(self.runner.submit(shared, *task))
                    if not pending:
                        return
                    yield self.runner.result(pending.popleft())
                    progress.update(done := done + 1)
        finally:
            for future in pending:
                future.cancel()

    def note(self) -> str:
        scratch = f", with {describe_size(self.scratch_bytes)} of scratch files"
        return (
            f"Worked part by part {self.runner.where}, in {self.passes:.2g} passes"
            f"{scratch if self.scratch_bytes else ''}."
        )


@contextmanager
def open_job(
    memory: Size | None, client: Any = None, scratch: PathLike | None = None
) -> Iterator[Job]:
    """A job on this machine's threads, or on `client`: a Dask client, an address or "local"."""
    limit = memory_limit(memory)
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder(scratch))
        runner: Runner
        if client is None:
            runner = stack.enter_context(_Threads(limit))
        else:
            from farout.scale.cluster import connected

            runner = stack.enter_context(connected(client, folder, limit))
        yield Job(runner, limit, folder)


class _Threads:
    """As many tasks at once as fit in memory. Spare threads work inside the tasks."""

    def __init__(self, memory: int) -> None:
        self.where = f"within {describe_size(memory)}"
        self.width = min(thread_count(), max(memory // (2 * _LARGEST_REGION), 2))
        self._threads_each = thread_count() // self.width
        self._pool = ThreadPoolExecutor(self.width, thread_name_prefix="farout-part")

    def __enter__(self) -> "_Threads":
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def share(self, work: Callable[..., Any]) -> Any:
        return work

    def submit(self, work: Any, *arguments: Any) -> Any:
        return self._pool.submit(on_threads, self._threads_each, work, *arguments)

    def result(self, future: Any) -> Any:
        return future.result()


def on_threads(threads: int, work: Callable[..., Result], *arguments: Any) -> Result:
    with using_threads(threads):
        return work(*arguments)
