"""Small seeded tables. Values lie around 10, so that methods for counts can take them too."""

import numpy as np
import polars as pl

FAR_ROW = 37


def gaussian(rows=120, columns="abc", seed=0):
    """Clean rows, on a grid coarse enough that adding a large offset changes no digit."""
    values = np.random.default_rng(seed).normal(10, 1, (rows, len(columns)))
    return pl.DataFrame(np.round(values * 2**20) / 2**20, list(columns), orient="row")


def with_values(frame, row, **values):
    """A copy in which one row has other values."""
    return frame.with_columns(
        frame[name].clone().scatter(row, value) for name, value in values.items()
    )


def planted(rows=120):
    """One row is far out in every column."""
    return with_values(gaussian(rows), FAR_ROW, a=40.0, b=35.0, c=45.0)


def mixed(rows=120):
    """Numbers and a category, each with blanks."""
    kinds = np.random.default_rng(1).choice(["red", "green", "blue"], rows, p=[0.6, 0.3, 0.1])
    frame = gaussian(rows, "ab").with_columns(kind=pl.Series(kinds))
    frame = with_values(frame, [5, 17, 29], b=None)
    frame = with_values(frame, [8, 17], kind=None)
    return with_values(frame, FAR_ROW, a=30.0)


def lattice(rows=120):
    """Few distinct values, so that rows repeat and distances tie."""
    values = np.random.default_rng(2).binomial(8, 0.5, (rows, 2)) + 6.5
    return pl.DataFrame(values, ["a", "b"], orient="row")


def awkward():
    """Tables at the edge of what makes sense, by name."""
    clean, blank = gaussian(40), pl.Series([None] * 40, dtype=pl.Float64)
    return {
        "one row": clean[:1],
        "two rows": clean[:2],
        "six rows": clean[:6],
        "one column": clean.select("a"),
        "more columns than rows": gaussian(8, "abcdefghijkl"),
        "all blanks": clean.with_columns(a=blank, b=blank, c=blank),
        "a blank column": clean.with_columns(c=blank),
        "a blank row": with_values(clean, 3, a=None, b=None, c=None),
        "one value in a column": with_values(clean.with_columns(c=blank), 3, c=1.5),
        "all duplicates": clean[[0] * 40],
        "two distinct rows": clean[[0, 1] * 20],
        "equal columns": clean.with_columns(b="a", c="a"),
        "only categories": pl.DataFrame(
            {"a": ["x"] * 24 + ["y"] * 15 + ["z"], "b": ["p", "q"] * 20}
        ),
        "both ends of the floats": with_values(with_values(clean, 1, a=1.7e308), 2, a=-1.7e308),
        "a tiny gap": with_values(clean.with_columns(c=0.0), [1, 2], c=5e-324),
    }
