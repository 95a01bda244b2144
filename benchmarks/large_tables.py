"""Large files to stream, and a run of the command whose time and peak memory are known."""

import json
import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
import polars as pl

_ROWS_AT_ONCE = 1 << 20


class Run(NamedTuple):
    seconds: float
    peak: int  # Resident bytes.
    result: dict


def write_numbers(path: Path, rows: int, shape: str = "Gaussian", columns: int = 10) -> None:
    """Float32 Parquet. "sorted" is Gaussian in order of the first column."""
    rng = np.random.default_rng(0)
    first = np.sort(rng.standard_normal(rows, np.float32)) if shape == "sorted" else None
    few = rng.standard_normal((rows // 20, columns), np.float32) if shape == "duplicates" else None
    frames = []
    for start in range(0, rows, _ROWS_AT_ONCE):
        size = (min(_ROWS_AT_ONCE, rows - start), columns)
        draw = rng.random if shape == "uniform" else rng.standard_normal
        values = draw(size, np.float32) if few is None else few[rng.integers(0, len(few), size[0])]
        if first is not None:
            values[:, 0] = first[start : start + len(values)]
        frames.append(pl.DataFrame(values, orient="row"))
    pl.concat(frames).write_parquet(path, compression="snappy", row_group_size=_ROWS_AT_ONCE)


def write_orders(path: Path, rows: int) -> None:
    """A mixed CSV in which a category and a decimal point first appear ten rows from the end."""
    rng = np.random.default_rng(0)

    def drawn(labels: list[str], count: int) -> pl.Series:
        return pl.Series(labels).gather((rng.random(count) ** 2 * len(labels)).astype(int))

    with path.open("wb") as file:
        for start in range(0, rows, _ROWS_AT_ONCE):
            count = min(_ROWS_AT_ONCE, rows - start)
            seconds = np.sort(rng.integers(3 * start, 3 * (start + count), count))
            frame = pl.DataFrame(
                {
                    "order": "A" + pl.Series(np.arange(start, start + count)).cast(pl.String),
                    "placed": np.datetime64("2024-01-01", "ms") + 1000 * seconds,
                    "region": drawn(["north", "south", "east", "west"], count),
                    "product": drawn([f"item {number}" for number in range(40)], count),
                    "quantity": pl.Series(rng.poisson(4, count) + 1).cast(pl.String),
                    "price": rng.lognormal(3, 0.7, count).round(2),
                    "weight": pl.Series(rng.normal(20, 3, count).round(3)).scatter(
                        rng.integers(0, count, count // 100), None
                    ),
                    "days": rng.poisson(3, count),
                }
            )
            if start + count == rows:
                frame[count - 10, "region"], frame[count - 9, "quantity"] = "offshore", "61.5"
            frame.write_csv(file, include_header=not start, datetime_format="%Y-%m-%d %H:%M:%S")


def run_command(*arguments: object) -> Run:
    """`farout ARGUMENTS --format json` as a process of its own."""
    command = [sys.executable, "-m", "farout", *map(str, arguments), "--format", "json"]
    start = perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    if status:
        raise SystemExit(f"This failed: {' '.join(command)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Run(perf_counter() - start, usage.ru_maxrss * unit, json.loads(output))
