"""Run a job's tasks on Dask. Tasks read and write only files, so any of them can be run again."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import polars as pl

from farout.runtime.arrays import Ints
from farout.runtime.blocks import thread_count
from farout.runtime.errors import FaroutError
from farout.scale.job import on_threads
from farout.scale.source import Source
from farout.table.cells import Cells
from farout.table.memory import cells_in_memory
from farout.table.parts import Batch, Part

try:
    import dask
    import distributed
except ImportError:
    raise FaroutError(
        "A cluster needs Dask, which is not installed. Run: pip install 'farout[dask]'"
    ) from None

_LOOPBACK = "127.0.0.1"
_SECONDS_TO_CONNECT = 10
_SECONDS_WITHOUT_WORKERS = 60
_SECONDS_BETWEEN_LOOKS = 2
_LEAST_MEMORY_OF_A_WORKER = 256 << 20


@dataclass(frozen=True, kw_only=True, eq=False)
class FramePart(Part):
    """One partition of a Dask frame. It is computed on a worker, just before it is read."""

    frame: Any

    def read(self) -> Batch:
        if not len(self.frame):
            return Batch(Cells(pl.DataFrame()))
        cells = cells_in_memory(self.frame.iloc[: self.stop])
        assert isinstance(cells, Cells)
        return Batch(cells)

    def around(self, row: int) -> tuple[int, int, int]:
        return self.start, self.stop, 0

    def rows_at_the_rate_of(self, opening: Part, rows: int) -> float:
        return len(self.frame)


def parts_of_frame(frame: Any) -> list[Part]:
    return [
        FramePart(path=Path(), name="the data", start=0, stop=2**62, frame=partition)
        for partition in frame.to_delayed()
    ]


def index_labels(source: Source, rows: Ints) -> Any:
    """The pandas index of some ascending rows of a Dask frame."""
    owners = np.searchsorted(source.starts, rows, side="right") - 1
    tasks = [
        (source.parts[owner], rows[owners == owner] - source.starts[owner])
        for owner in np.unique(owners)
    ]
    first, *rest = source.job.map(_labels, tasks, len(tasks), "Fetching")
    return first.append(rest)


def _labels(part: FramePart, rows: Ints) -> Any:
    return part.frame.index[rows]


@contextmanager
def connected(given: Any, scratch: Path, memory: int) -> Iterator["Cluster"]:
    """The caller's client, which stays open, or our own to an address or a local cluster."""
    with ExitStack() as stack:
        if isinstance(given, distributed.Client):
            client = given
        elif not isinstance(given, str) or not given.strip():
            raise FaroutError(
                f"client must be a Dask client, a scheduler's address or 'local', not {given!r}."
            )
        else:
            workers = min(thread_count(), max(memory // _LEAST_MEMORY_OF_A_WORKER, 2))
            is_local = given == "local"
            target = stack.enter_context(local_cluster(workers, scratch)) if is_local else given
            client = stack.enter_context(_client_of(target))
        yield Cluster(client, scratch)


@contextmanager
def local_cluster(workers: int, folder: Path) -> Iterator[Any]:
    """Single-threaded worker processes, with every port on the loopback interface."""
    with (
        dask.config.set({"temporary-directory": str(folder)}),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",
            worker_dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            env={"POLARS_MAX_THREADS": "1"},
            memory_limit=0,  # Tasks are sized to fit, and keep nothing.
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def _client_of(target: Any) -> Any:
    try:
        return distributed.Client(target, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FaroutError(
            f"No Dask scheduler answers at {target}. Check that it is running, and that the "
            "address is like tcp://HOST:8786, or use 'local'."
        ) from error


class Cluster:
    def __init__(self, client: Any, scratch: Path) -> None:
        self._client = client
        if client.status != "running":
            raise FaroutError("The Dask client is closed. Connect a new one.")
        if not self.result(self.submit(Path.is_dir, scratch)) or not all(
            client.run(Path.is_dir, scratch).values()
        ):
            raise FaroutError(
                f"The workers cannot see the scratch folder in {scratch.parent}. "
                "With --scratch, name a folder that they share with this machine."
            )
        threads = client.nthreads()
        self.width = 2 * sum(threads.values())  # Twice, so that no worker waits for us.
        self.where = f"on {len(threads):,} Dask worker{'s' * (len(threads) != 1)}"

    def share(self, work: Callable[..., Any]) -> Any:
        # The result of a task, unlike scattered data, is made again if its worker is lost.
        return self._client.submit(_same, _Sealed(work), pure=False)

    def submit(self, work: Any, *arguments: Any) -> Any:
        first, *rest = arguments
        frames = []
        if isinstance(first, FramePart):
            frames, first = [self._client.compute(first.frame)], replace(first, frame=None)
        return self._client.submit(_run, work, _Sealed((first, *rest)), *frames, pure=False)

    def result(self, future: Any) -> Any:
        alone_since = monotonic()
        try:
            while not self._ends_soon(future):
                if self._client.nthreads():
                    alone_since = monotonic()
                elif monotonic() - alone_since > _SECONDS_WITHOUT_WORKERS:
                    raise FaroutError("The Dask cluster has no workers. Start some, and try again.")
            outcome = future.result()
        except distributed.KilledWorker as error:
            raise FaroutError(
                "Dask workers keep dying on one task, most likely for lack of memory. "
                "Give them more, or set a lower --memory."
            ) from error
        except (CancelledError, OSError) as error:
            raise FaroutError(
                "The Dask scheduler was lost, or cancelled the job. Check it, and try again."
            ) from error
        if isinstance(outcome, FaroutError | OSError):
            raise outcome
        return outcome

    def _ends_soon(self, future: Any) -> bool:
        try:
            future.exception(timeout=_SECONDS_BETWEEN_LOOKS)
        except TimeoutError:
            return False
        return True


class _Sealed:
    """Keeps Dask from searching a value for tasks, and from rebuilding its dataclasses."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _same(sealed: _Sealed) -> Any:
    return sealed.value


def _run(work: Callable[..., Any], sealed: _Sealed, *frames: Any) -> Any:
    """Bad input comes back as a value, so that no worker logs it as a crash."""
    first, *rest = sealed.value
    try:
        return on_threads(1, work, replace(first, frame=frames[0]) if frames else first, *rest)
    except (FaroutError, OSError) as error:
        return error
