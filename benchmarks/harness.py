"""What every benchmark shares: data, timing, the check that answers agree, and the table."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter, sleep
from typing import Any

import numpy as np

DATA = Path(os.environ.get("FAROUT_DATA", Path(__file__).parents[2] / "shared" / "data"))


class MissingData(Exception):
    """A benchmark needs a public data set that is not here."""


def data_path(name: str) -> Path:
    if not (DATA / name).exists():
        raise MissingData(f"{name} is absent; set FAROUT_DATA to the folder of public data sets")
    return DATA / name


def adbench(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The values and labels of an ADBench set, by its name without the number."""
    with np.load(next(data_path("adbench").glob(f"*_{name}.npz"))) as arrays:
        return arrays["X"], arrays["y"]


def standardised(values: np.ndarray, seed: int = 0) -> np.ndarray:
    """Shuffled float32 rows, each column with mean 0 and deviation 1."""
    values = np.random.default_rng(seed).permutation(values.astype(np.float64))
    deviation = values.std(axis=0)
    scaled = (values - values.mean(axis=0)) / np.where(deviation > 0, deviation, 1)
    return np.ascontiguousarray(scaled, np.float32)


def timed(run: Callable[[], Any], budget: float = 1.0) -> tuple[float, Any]:
    """The best time of as many runs as start within `budget` seconds (at most 25), and the answer.

    Call anything that compiles once beforehand, on a small input of the same type.
    """
    sleep(0.2)  # OpenMP and BLAS threads of the previous contender spin for a while.
    times: list[float] = []
    while sum(times) < budget and len(times) < 25:
        start = perf_counter()
        answer = run()
        times.append(perf_counter() - start)
    return min(times), answer


def check(agree: bool, what: str) -> None:
    """A time means nothing beside a different answer, so stop."""
    if not agree:
        raise SystemExit(f"The answers differ: {what}")


def heading(title: str, columns: Sequence[str]) -> None:
    print(f"\n### {title}\n")
    row(columns)
    row(["---"] * len(columns))


def row(cells: Iterable[object]) -> None:
    """One line of a Markdown table. Floats are shown to three digits."""
    shown = (f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in cells)
    print("| " + " | ".join(shown) + " |", flush=True)


def summarise_ratios(what: str, ratios: Sequence[float]) -> None:
    print(f"\n{what}: geometric mean {geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x")
