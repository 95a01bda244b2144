"""Set each group's share of rows in some cells beside the usual share."""

import math

import numpy as np

from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel

_MOST_CELLS_MISSED = 40  # Among so few cells, one in which a group has no row is judged too.


@kernel
def chi_squares(cells: Ints, starts: Ints, shares: Floats, squares: Floats, sizes: Floats) -> None:
    """Each group's chi-square and its rows. Rows come group by group; cell -1 does not count."""
    counts = np.zeros(len(shares), np.int64)
    for group in range(len(squares)):
        own, size, total = cells[starts[group] : starts[group + 1]], 0, 0.0
        for cell in own:
            if cell >= 0:
                total += (2 * counts[cell] + 1) / shares[cell]
                counts[cell] += 1
                size += 1
        for cell in own:
            counts[cell] = 0
        squares[group], sizes[group] = total / max(size, 1) - size, size


@kernel
def oddest_cells(
    cells: Ints, starts: Ints, shares: Floats, likeness: float, surprises: Floats, which: Ints
) -> None:
    """Each group's most surprising cell, and the surprise.

    That is Chernoff's bound on minus the log chance of so many rows in the cell, or so few, less
    the surprise of one row being there: a finer cell was one of more that were tried. Rows of a
    group that are alike by `likeness` count as fewer.
    """
    counts = np.zeros(len(shares), np.int64)
    for group in range(len(surprises)):
        own, size = cells[starts[group] : starts[group + 1]], 0
        for cell in own:
            if cell >= 0:
                counts[cell] += 1
                size += 1
        worth, best, oddest = size / (1 + (size - 1) * likeness), 0.0, 0
        every = len(shares) <= max(_MOST_CELLS_MISSED, len(own))
        for at in range(0 if size < 2 else len(shares) if every else len(own)):
            cell = at if every else own[at]
            usual, share = shares[cell], counts[cell] / size
            # The chi-square term is the larger, and spares most cells their logarithms.
            if cell >= 0 and worth * (share - usual) ** 2 > (best + 1e-9) * usual * (1 - usual):
                surprise = math.log(usual)
                if share > 0:
                    surprise += worth * share * math.log(share / usual)
                if share < 1:
                    surprise += worth * (1 - share) * math.log((1 - share) / (1 - usual))
                if surprise > best or (surprise == best and cell < oddest):
                    best, oddest = surprise, cell
        for cell in own:
            counts[cell] = 0
        surprises[group], which[group] = best, oddest
