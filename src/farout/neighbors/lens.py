"""Rows as float32 coordinates, and how far a distance between those can be from the true one.

Coordinates only ever filter. The "length" of a pair is the root of its total if terms are
squared, and else the total. A rough length is within `blur` x length + the query's slack of the
true one. The slack grows with the query's own distance from the origin and with nothing else,
so one huge value leaves every other row sharp.
"""

from typing import NamedTuple

import numpy as np

from farout.neighbors.exact import Formula, Points
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import routine
from farout.table.summary import Summary

# Fitted rows are magnified to fill _EXTENT. Then squares neither overflow nor, for gaps down
# to 1e-30 of the extent, vanish. New rows are held at _EDGE, and the filter lets all through.
_EXTENT = 2.0**40
_EDGE = 2.0**54
SLACK_PER_LENGTH = 2.0**-22  # Twice the rounding of two coordinates.
LEAST_SLACK = 2.0**-54  # Covers squares that underflow.


class Lens(NamedTuple):
    origin: Floats  # For each number.
    gain: Floats  # For each number.
    place: Ints  # Each column's position among the coordinates.
    zoom: float  # Rough length over true length.


class Layout(NamedTuple):
    """Coordinates are `plain` numbers, squared and never blank; other numbers; then codes.

    The `idle` ones at the front are the same in every row and query, so they can be skipped.
    """

    idle: int
    plain: int
    numbers: int
    charge: Floats  # For each coordinate.
    squared: bool
    blur: float


def focus(formula: Formula, summary: Summary) -> tuple[Lens, Layout]:
    """The coordinates for rows with these statistics."""
    width, columns = len(formula.factor), len(formula.charge)
    power = 2 if formula.squared else 1
    extents = (summary.high - summary.low) * formula.factor
    charged_lengths = formula.charge ** (1 / power)
    zoom = _EXTENT / (max(extents.max(initial=0), charged_lengths.max(initial=0)) or 1.0)
    columns_in_order = np.arange(columns)
    constant = (summary.low == summary.high) & (summary.blanks == 0)
    columns_in_order[:width] = np.lexsort((~constant, summary.blanks > 0))
    charge = ((charged_lengths[columns_in_order] * zoom) ** power).astype(np.float32)
    plain = int(np.count_nonzero(summary.blanks == 0)) if formula.squared else 0
    return (
        Lens(summary.typical, formula.factor * zoom, np.argsort(columns_in_order), float(zoom)),
        Layout(
            int(constant.sum()), plain, width, charge, formula.squared, (columns + 8) * 2.0**-23
        ),
    )


@routine(inline=True)
def coordinate(lens: Lens, points: Points, row: int, column: int) -> float:
    return (points.numbers[row, column] - lens.origin[column]) * lens.gain[column]


@routine
def gather_coordinates(points: Points, lens: Lens, rows: Ints, column: int, out: Floats) -> None:
    """One coordinate of some fitted rows."""
    width = points.numbers.shape[1]
    if column < width:
        values, origin, gain = points.numbers[:, column], lens.origin[column], lens.gain[column]
        for i in range(len(rows)):
            out[i] = (values[np.uint32(rows[i])] - origin) * gain
    else:
        codes = points.codes[:, column - width]
        for i in range(len(rows)):
            out[i] = codes[np.uint32(rows[i])]


@routine(inline=True)
def place_query(
    lens: Lens, layout: Layout, points: Points, row: int, tile: Floats, lane: int
) -> float:
    """Write a row's coordinates into one lane of a tile, and return its slack."""
    total = 0.0
    for j in range(layout.numbers):
        value = coordinate(lens, points, row, j)
        size = abs(value) if value == value else 0.0
        tile[np.uint64(lens.place[j]), lane] = value if size < _EDGE else _EDGE
        total += size * size if layout.squared else size
    for j in range(points.codes.shape[1]):
        tile[layout.numbers + j, lane] = points.codes[row, j]
    length = length_of(layout, total)
    return length * SLACK_PER_LENGTH + LEAST_SLACK if length < _EDGE else np.inf


@routine(inline=True)
def length_of(layout: Layout, total: float) -> float:
    return np.sqrt(total) if layout.squared else total


@routine(inline=True)
def widened(layout: Layout, length: float, slack: float) -> float:
    """The most that a length can be in the other precision."""
    return (length + slack) * (1 + layout.blur)


@routine(inline=True)
def narrowed(layout: Layout, length: float, slack: float) -> float:
    """The least that a length can be in the other precision. It may be negative."""
    return length * (1 - layout.blur) - slack


@routine(inline=True)
def total_of(layout: Layout, length: float) -> float:
    return length * length if layout.squared else length
