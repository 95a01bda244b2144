"""Write every row with its score and label, a part at a time."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from farout.report.frames import beside
from farout.runtime.arrays import Floats
from farout.runtime.errors import FaroutError
from farout.runtime.files import PathLike, atomic_output
from farout.scale.source import Source
from farout.scale.spill import written
from farout.table.cells import Cells
from farout.table.parts import Batch
from farout.table.writing import csv_text, separator_of

Scorer = Callable[[Cells], Floats]

_ROWS_IN_A_GROUP = 1 << 17


def print_scored(
    source: Source, scorer: Scorer, cut: float, emit: Callable[[str], object], separator: str = ","
) -> int:
    """Hand CSV text to `emit`, and count the outliers."""
    outliers = 0
    for text, count in source.map(partial(_as_text, scorer, cut, separator), "Scoring"):
        emit(text)
        outliers += count
    return outliers


def write_scored(
    source: Source, scorer: Scorer, cut: float, path: PathLike, inputs: Iterable[PathLike]
) -> int:
    """Write CSV, TSV or Parquet, whole or not at all, and count the outliers."""
    if separator := separator_of(path):
        with (
            atomic_output(path, inputs) as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            return print_scored(source, scorer, cut, file.write, separator)
    work = partial(_as_file, scorer, cut, source.job.scratch)
    files, counts = zip(*source.map(work, "Scoring"), strict=True)
    source.job.scratch_bytes += sum(file.stat().st_size for file in files)
    rows = pl.concat(
        [pl.scan_ipc(file, glob=False) for file in files], how="vertical_relaxed", parallel=False
    )
    with atomic_output(path, inputs) as draft, draft.open("wb") as binary:
        try:
            rows.sink_parquet(binary, row_group_size=_ROWS_IN_A_GROUP)
        except pl.exceptions.PolarsError as error:
            raise FaroutError(f"Cannot write {path}: {str(error).splitlines()[0]}.") from error
    return sum(counts)


def _scored(scorer: Scorer, cut: float, cells: Cells) -> tuple[pl.DataFrame, int]:
    scores = scorer(cells)
    added = [pl.Series("score", scores), pl.Series("outlier", scores > cut)]
    return beside(cells.as_given(), added), int(added[1].sum())


def _as_text(scorer: Scorer, cut: float, separator: str, batch: Batch, _: int) -> tuple[str, int]:
    frame, count = _scored(scorer, cut, batch.cells)
    return csv_text(frame, header=not batch.cells.first_row, separator=separator), count


def _as_file(
    scorer: Scorer, cut: float, folder: Path, batch: Batch, number: int
) -> tuple[Any, int]:
    frame, count = _scored(scorer, cut, batch.cells)
    with written(path := folder / f"scored-{number}") as file:
        file.write(frame.write_ipc(None, compression="lz4").getbuffer())
    return path, count
