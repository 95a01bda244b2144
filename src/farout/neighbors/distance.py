"""The metrics.

Every metric is a sum of one term for each column, called the total, and then a rising function
of that total. Cosine and great-circle distances get this form by moving rows onto a sphere.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from farout.neighbors.exact import ARC, AS_IT_IS, EARTH_RADIUS_KM, SQUARE_ROOT, Formula, Points
from farout.runtime.arrays import Floats, Ints, frozen
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

Metric = Literal["euclidean", "manhattan", "cosine", "haversine"]


@dataclass(frozen=True, eq=False)
class Distance:
    """A metric, set up for the features of one matrix."""

    metric: Metric
    factor: Floats
    charge: Floats
    ending: int

    @classmethod
    def of(cls, data: Matrix, metric: Metric = "euclidean") -> "Distance":
        """A blank costs its column's weight, as a differing category does."""
        weights, width = data.weights, data.number_count
        if metric == "euclidean":
            return cls(metric, np.sqrt(weights[:width]) / data.spread, weights, SQUARE_ROOT)
        if metric == "manhattan":
            return cls(metric, weights[:width] / data.spread, weights, AS_IT_IS)
        if metric == "cosine":  # One minus the cosine is half the squared chord.
            charge = np.concatenate([np.zeros(width + 1), weights[width:]])
            return cls(metric, np.full(width + 1, math.sqrt(0.5)), charge, AS_IT_IS)
        _latitude_position(data)
        return cls(metric, np.ones(3), np.full(3, 1 / 3), ARC)

    @property
    def formula(self) -> Formula:
        factor, charge = frozen(self.factor, np.float64), frozen(self.charge, np.float64)
        return Formula(factor, charge, self.metric != "manhattan", self.ending)

    def points(self, data: Matrix) -> Points:
        """The rows in the coordinates that the formula applies to."""
        if self.metric == "cosine":
            return Points(frozen(_directions(data)), data.codes)
        if self.metric == "haversine":
            return Points(frozen(_on_the_globe(data)), data.codes)
        return Points(data.numbers, data.codes)

    def terms(self, data: Matrix, rows: Ints, others: Matrix, neighbors: Ints) -> Floats:
        """Each feature's term between `rows[i]` and `neighbors[i, j]`: rows by j by features."""
        here, there = self.points(data.take(rows)), self.points(others.take(neighbors.ravel()))
        width = len(self.factor)
        left = here.numbers[:, None].astype(np.float64)
        right = there.numbers.reshape(*neighbors.shape, width)
        with np.errstate(over="ignore"):
            terms: Floats = (left - right) * self.factor
            terms = np.abs(terms) if self.metric == "manhattan" else terms * terms
        if (blank := np.isnan(terms)).any():
            terms = np.where(
                blank, (np.isnan(left) != np.isnan(right)) * self.charge[:width], terms
            )
        if self.metric == "cosine":
            terms = terms[..., :-1] + terms[..., -1:] / max(width - 1, 1)
        elif self.metric == "haversine":
            terms = _split_chord(terms.sum(axis=-1), data, rows, others, neighbors)
        if not data.codes.shape[1]:
            return terms
        differs = here.codes[:, None] != there.codes.reshape(*neighbors.shape, data.codes.shape[1])
        return np.concatenate([terms, differs * self.charge[width:]], axis=-1)

    def from_totals(self, totals: Floats) -> Floats:
        if self.ending == ARC:
            return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(np.sqrt(totals) / 2, 1))
        return np.sqrt(totals) if self.ending == SQUARE_ROOT else totals

    def to_totals(self, distances: Floats) -> Floats:
        if self.ending == ARC:
            return (2 * np.sin(np.minimum(distances / EARTH_RADIUS_KM, np.pi) / 2)) ** 2
        return np.square(distances) if self.ending == SQUARE_ROOT else distances


def _directions(data: Matrix) -> Floats:
    """Unit vectors. A blank is at the centre, and the centre is at right angles to all else."""
    values = np.nan_to_num(data.scaled()) * np.sqrt(data.weights[: data.number_count])
    largest = np.abs(values).max(axis=1, initial=0, keepdims=True)
    values = np.hstack([values / np.where(largest > 0, largest, 1), largest == 0])
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def _latitude_position(data: Matrix) -> int:
    names = [feature.column.casefold() for feature in data.features]
    if len(names) == data.number_count == 2:
        named = ["lat" in name or name in ("y", "x0") for name in names]
        if sum(named) == 1:
            return named.index(True)
    raise FaroutError(
        "The haversine metric needs just two columns, in degrees: one with 'lat' in its name "
        "(first, in an array) and the longitude. Ignore the others."
    )


def _on_the_globe(data: Matrix) -> Floats:
    position = _latitude_position(data)
    latitude, longitude = np.radians(data.numbers[:, [position, 1 - position]].T, dtype=np.float64)
    if np.any(np.abs(latitude) > np.pi / 2):
        name = data.features[position].column
        raise FaroutError(f"{name!r} is the latitude, but has values outside -90 to 90 degrees.")
    ring, height = np.cos(latitude), np.where(np.isnan(longitude), np.nan, np.sin(latitude))
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), height])


def _split_chord(chord: Floats, data: Matrix, rows: Ints, others: Matrix, near: Ints) -> Floats:
    """A squared chord as the two terms of the haversine formula."""
    position = _latitude_position(data)
    rise = np.radians(data.numbers[rows, position, None] - others.numbers[near, position])
    north = np.fmin((2 * np.sin(rise / 2)) ** 2, chord)
    return np.stack([chord - north, north] if position else [north, chord - north], axis=-1)
