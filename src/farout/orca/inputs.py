"""Check Orca's files against each other, and turn their rows into matrices."""

import os
from dataclasses import replace

import numpy as np

from farout.orca.text import quoted, read_text
from farout.orca.weights import Weights, parse_weights
from farout.runtime.arrays import Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix
from farout.table.orca_binary import OrcaFile, OrcaHeader, read_orca_header

_MOST_CODE = 2**24  # The search keeps codes as float32.


def check_inputs(test: str, reference: str, weights_file: str, k: int) -> tuple[Weights, bool]:
    """The weights, and whether the two binary files are one. No row is read."""
    here, there = read_orca_header(test), read_orca_header(reference)
    if here[1:] != there[1:]:
        raise FaroutError(
            f"{test} has {_columns(here)}, but {reference} has {_columns(there)}. "
            "Make both with the same fields file."
        )
    weights = parse_weights(read_text(weights_file), weights_file)
    if len(weights.values) != here.numbers + here.categories:
        raise FaroutError(
            f"{weights_file} has {len(weights.values):,} weights, but {test} has "
            f"{_columns(here)}. Give one weight for each, numbers first."
        )
    same = os.path.samefile(test, reference)
    if (most := there.rows - same) < k:
        remedy = f"Set -k to {most} or less." if most else "More rows are needed."
        raise FaroutError(
            f"-k {k} needs {k + same} rows, but {reference} has only {there.rows:,}. {remedy}"
        )
    return weights, same


def by_id(rows: OrcaFile) -> OrcaFile:
    """Ties go to the earlier row, so in this order no shuffle can change the result."""
    if np.all(rows.ids[:-1] <= rows.ids[1:]):
        return rows
    return rows.take(np.argsort(rows.ids, kind="stable"))


def as_matrix(rows: OrcaFile, source: str, names: list[str], marker: float) -> Matrix:
    """The rows with blanks for their markers. Their numbers are changed in place."""
    numbers = rows.numbers
    if (infinite := np.isinf(numbers)).any():
        row, column = divmod(int(infinite.argmax()), numbers.shape[1])
        raise FaroutError(
            f"{source}, record {rows.ids[row]}: {quoted(names[column])} is infinite. "
            "Replace it with a number or the marker for a missing one."
        )
    numbers[numbers == np.float32(marker)] = np.nan
    return Matrix.from_arrays(numbers, rows.codes)


def with_small_codes(matrices: list[Matrix]) -> list[Matrix]:
    """The matrices with codes that the search can tell apart, equal where they were equal."""
    large = np.flatnonzero(np.any([_has_large_codes(each.codes) for each in matrices], axis=0))
    if not len(large):
        return matrices
    codes = np.concatenate([each.codes for each in matrices])
    for column in large:
        codes[:, column] = np.unique(codes[:, column], return_inverse=True)[1]
    parts = np.split(codes, np.cumsum([len(each) for each in matrices])[:-1])
    return [replace(each, codes=part) for each, part in zip(matrices, parts, strict=True)]


def _has_large_codes(codes: Ints) -> np.ndarray:
    if not codes.size or (codes.min() > -_MOST_CODE and codes.max() < _MOST_CODE):
        return np.zeros(codes.shape[1], np.bool_)
    return (codes.min(axis=0) <= -_MOST_CODE) | (codes.max(axis=0) >= _MOST_CODE)


def _columns(header: OrcaHeader) -> str:
    return f"{header.numbers:,} numeric and {header.categories:,} categorical fields"
