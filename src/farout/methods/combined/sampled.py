"""Summed differences between rows and the nearest row of each of several small samples."""

import numpy as np

from farout.neighbors.lanes import TILE, fill, least, load, store
from farout.neighbors.lens import Layout
from farout.neighbors.tree import aligned
from farout.neighbors.walk import measure
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel

_SLOTS = np.arange(TILE)


def nearest_in_samples(rows: Floats, pool: Floats, size: int, charge: Floats, width: int) -> Floats:
    """Samples by rows, where every `size` consecutive rows of `pool` are one sample.

    Rows hold `width` numbers and then codes. A differing code, or one blank, adds its `charge`.
    """
    tiles, samples = _as_tiles(rows), len(pool) // size
    nearest = aligned((samples, len(tiles) * TILE))
    layout = Layout(0, 0, width, charge.astype(np.float32), False, 0.0)
    _scan(tiles, _as_tiles(pool), layout, size, _SLOTS, aligned((TILE, TILE)), nearest)
    return nearest[:, : len(rows)]


def _as_tiles(rows: Floats) -> Floats:
    whole, rest = divmod(len(rows), TILE)
    tiles = aligned((whole + bool(rest), rows.shape[1], TILE))
    tiles[:whole] = rows[: whole * TILE].reshape(whole, TILE, rows.shape[1]).transpose(0, 2, 1)
    tiles[whole:] = 0
    tiles[whole:, :, :rest] = rows[whole * TILE :].T
    return tiles


@kernel(allocates=False)
def _scan(
    tiles: Floats,
    pool: Floats,
    layout: Layout,
    size: int,
    slots: Ints,
    totals: Floats,
    nearest: Floats,
) -> None:
    pooled = len(nearest) * size
    for tile in range(len(tiles)):
        sample, seen, best = 0, 0, fill(np.inf, TILE)
        for part in range(-(-pooled // TILE)):
            count = min(pooled - part * TILE, TILE)
            measure(tiles[tile], layout, pool[part], slots, count, totals)
            for i in range(count):
                best = least(load(totals, i * TILE, TILE), best)
                seen += 1
                if seen == size:
                    store(nearest[sample], tile * TILE, best)
                    sample, seen, best = sample + 1, 0, fill(np.inf, TILE)
