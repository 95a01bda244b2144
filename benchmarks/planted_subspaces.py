"""Seeded tables whose planted rows are ordinary in every column, and odd only in a few together.

Each generator returns a frame, the planted rows, and the columns in which they are odd.
"""

import numpy as np
import polars as pl

Case = tuple[pl.DataFrame, np.ndarray, set[str]]


def hidden_plane(seed: int, rows: int = 5000, columns: int = 100, planted: int = 20) -> Case:
    """Three columns lie near a plane, which the planted rows are off. The rest are noise."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, columns))
    values[:, 2] = (values[:, 0] + values[:, 1]) / 2**0.5 + random.normal(0, 0.05, rows)
    for row in range(planted):
        while abs(values[row, 2] - values[row, :2].sum() / 2**0.5) < 1.5:
            values[row, :3] = random.uniform(-1.5, 1.5, 3)
    return _shuffled(values, planted, 3, random)


def hidden_parity(seed: int, rows: int = 5000, columns: int = 100, planted: int = 20) -> Case:
    """Three skewed columns, any two of them independent, fill four of the eight corners of a cube.

    The planted rows are in the other four.
    """
    random = np.random.default_rng(seed)
    sides = random.integers(2, size=(rows, columns))
    sides[:, 2] = sides[:, 0] ^ sides[:, 1] ^ (np.arange(rows) < planted)
    values = np.exp(sides + random.normal(0, 0.12, sides.shape))
    return _shuffled(values, planted, 3, random)


def empty_corner(seed: int, rows: int = 5000, columns: int = 100, planted: int = 20) -> Case:
    """Of three columns, two are never both high or both low unless the third is so too.

    The planted rows break that rule, each value well within its column's range.
    """
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, columns))
    agree = np.sign(values[:, 0]) == np.sign(values[:, 1])
    values[agree, 2] = np.copysign(values[agree, 2], values[agree, 0])
    sides = random.choice([-1, 1], (planted, 1)) * np.array([1, 1, -1])
    values[:planted, :3] = sides * random.uniform(0.5, 1.5, (planted, 3))
    return _shuffled(values, planted, 3, random)


def broken_factors(seed: int, rows: int = 5000, columns: int = 100, planted: int = 20) -> Case:
    """Five factors drive every column. In the planted rows, three columns do not follow them."""
    random = np.random.default_rng(seed)
    loadings = random.normal(size=(5, columns))
    loadings /= np.linalg.norm(loadings, axis=0)
    values = random.normal(size=(rows, 5)) @ loadings + random.normal(0, 0.05, (rows, columns))
    values[:planted, :3] -= np.sign(values[:planted, :3]) * random.uniform(0.5, 1, (planted, 3))
    return _shuffled(values, planted, 3, random)


def _shuffled(values: np.ndarray, planted: int, odd: int, random: np.random.Generator) -> Case:
    """The first rows are planted, in the first columns. Both move to random places."""
    order = random.permutation(len(values))
    names = [f"c{number:03}" for number in random.permutation(values.shape[1])]
    frame = pl.DataFrame(values[order], names, orient="row").select(sorted(names))
    return frame, np.flatnonzero(order < planted), set(names[:odd])
