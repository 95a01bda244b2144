"""Orca's job: the top outliers of one binary file against another, by Orca's distance."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from farout.methods.proximity.contrast import distance_drops
from farout.neighbors.distance import Distance
from farout.neighbors.exact import AS_IT_IS
from farout.neighbors.index import Index
from farout.neighbors.top import farthest_rows
from farout.orca.inputs import as_matrix, by_id, check_inputs, with_small_codes
from farout.runtime.arrays import Floats, Ints
from farout.scale.budget import Size, fits
from farout.table.matrix import Matrix
from farout.table.orca_binary import read_orca_binary

# A score this close to the cutoff, as 0.4 + 0.4 + 0.4 is to 1.2, is not above it.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Settings:
    n: int
    k: int
    summed: bool  # The score is the sum of the k distances, or else the last of them.
    cutoff: float
    marker: float
    missing_charge: float
    weighted: bool
    explained: bool
    # These four matter only for files that are read in parts, and never change the result.
    memory: Size | None = None
    scratch: str | None = None
    first_batch: int = 1000
    batch: int = 1000

    @property
    def terms(self) -> int:
        """What turns the mean that the search takes into a score."""
        return self.k if self.summed else 1

    @property
    def floor(self) -> float:
        return self.cutoff * (1 + _ROUNDING) / self.terms


class Outliers(NamedTuple):
    """Strangest first. Rows and their neighbours, nearest first, are given by their IDs."""

    ids: Ints
    scores: Floats
    neighbors: Ints
    importances: Floats | None  # Outlier, field.
    names: list[str]


def find_outliers(test: str, reference: str, weights_file: str, settings: Settings) -> Outliers:
    weights, same = check_inputs(test, reference, weights_file, settings.k)
    if not fits([Path(test)] if same else [Path(test), Path(reference)], settings.memory, "orca"):
        from farout.orca.large import find_in_parts
        from farout.scale.job import open_job

        with open_job(settings.memory, None, settings.scratch) as job:
            return find_in_parts(job, test, reference, weights, same, settings)
    ids, matrices = [], []
    for path in [test] if same else [test, reference]:
        rows = by_id(read_orca_binary(path))
        ids.append(rows.ids)
        matrices.append(as_matrix(rows, path, weights.names, settings.marker))
    matrices = with_small_codes(matrices)
    data = matrices[0] if same else replace(matrices[0], foreign=True)
    index = Index(matrices[-1], orca_distance(weights.values, data.number_count, settings))
    found = top_rows(index, data, settings, weights.names)
    return found._replace(ids=ids[0][found.ids], neighbors=ids[-1][found.neighbors])


def orca_distance(weights: list[float], numbers: int, settings: Settings) -> Distance:
    """Weighted squares with no root. One missing number costs a flat, unweighted charge."""
    charge = np.array(weights) if settings.weighted else np.ones(len(weights))
    factor = np.sqrt(charge[:numbers])
    charge[:numbers] = settings.missing_charge
    return Distance("euclidean", factor, charge, AS_IT_IS)


def top_rows(index: Index, data: Matrix, settings: Settings, names: list[str]) -> Outliers:
    """The outliers of `data` among the indexed rows, with positions for IDs."""
    n = min(settings.n, len(data))
    found = farthest_rows(index, data, n, settings.k, settings.summed, settings.floor)
    return described(index, data, *found, settings, names)


def described(
    index: Index,
    data: Matrix,
    rows: Ints,
    means: Floats,
    neighbors: Ints,
    settings: Settings,
    names: list[str],
) -> Outliers:
    above = means > settings.floor
    rows, scores, neighbors = rows[above], means[above] * settings.terms, neighbors[above]
    if not settings.explained:
        return Outliers(rows, scores, neighbors, None, names)
    drops = distance_drops(index, data, rows, neighbors, np.sum if settings.summed else np.max)
    return Outliers(rows, scores, neighbors, drops, names)
