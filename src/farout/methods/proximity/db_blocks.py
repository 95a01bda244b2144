"""The DB(p, D) rule, and its outliers among rows that are read in blocks."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from farout.methods.proximity.db_cells import NoGrid, cell_outliers
from farout.methods.proximity.db_loops import block_outliers
from farout.neighbors.distance import Distance, Metric
from farout.runtime.arrays import Floats, Ints
from farout.table.blocks import Blocks


@dataclass(frozen=True, eq=False)
class BlockOutliers:
    """The outliers by falling score and then by row, and what it took to find them."""

    rows: Ints
    scores: Floats
    reads: int
    passes: int | None  # None unless the cell algorithm found them.
    note: str


def most_within(rows: int, fraction: float) -> int:
    """floor(n(1 - p)) for the fraction as it was meant: in floats, 10 x (1 - 0.9) is under 1."""
    return math.floor(rows * (1 - Fraction(fraction).limit_denominator(10**12)))


def share_farther(counts: Ints | int, rows: int) -> Floats:
    return (rows - np.asarray(counts)) / rows


def outliers_in_blocks(
    blocks: Blocks,
    radius: float,
    fraction: float,
    metric: Metric = "euclidean",
    algorithm: Literal["auto", "block", "cell"] = "auto",
    room: int | None = None,
) -> BlockOutliers:
    """The DB(fraction, radius) outliers. `auto` uses cells if the data suits them.

    Beside one block, the cell algorithm may hold `room` cells and as many rows.
    """
    distance, most = Distance.of(blocks.like, metric), most_within(blocks.rows, fraction)
    before, passes, count = blocks.reads, None, len(blocks)
    if algorithm != "block":
        try:
            rows, counts, passes = cell_outliers(
                blocks, distance, radius, most, room or blocks.rows
            )
        except NoGrid:
            if algorithm == "cell":
                raise
    if passes is None:
        parts = block_outliers(blocks, distance, radius, most)
        rows, counts = map(np.concatenate, zip(*parts, strict=True))
    reads, order = blocks.reads - before, np.lexsort((rows, counts))
    work = f"{reads:,} block read{'s' * (reads > 1)} for {count:,} block{'s' * (count > 1)}"
    if passes is None:
        note = f"The block algorithm made {work}."
    else:
        note = f"The cell algorithm made {passes} pass{'es' * (passes > 1)}, with {work}."
    scores = share_farther(counts[order], blocks.rows)
    return BlockOutliers(rows[order], scores, reads, passes, note)
