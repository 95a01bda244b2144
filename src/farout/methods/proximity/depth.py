"""Depth: how far inside the cloud of rows a row lies."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from farout.methods.base import Method
from farout.methods.evidence import Between, Explanation, explain_rows
from farout.methods.parameters import learned, parameter
from farout.methods.proximity.halfspace import Plane, Shadows, quartiles_and_spreads
from farout.methods.proximity.peeling import Layers, peel
from farout.methods.remembered import remembered
from farout.methods.requirements import require, require_shapes
from farout.runtime.arrays import Bools, Floats, Ints
from farout.runtime.blocks import run_blocks
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_FENCE = 3.0  # Interquartile ranges beyond a quartile: Tukey's outer fence.
_DIRECTIONS, _FENCE_DIRECTIONS = 500, 32
_MOST_PEELED_COLUMNS, _MOST_EXACT_COLUMNS = 3, 2
_MOST_PEELED_ROWS, _MOST_PAIRS = 3_000_000, 5e10
_MOST_WHITENED_COLUMNS = 200
_FLAT, _FARTHEST = 1e-9, 1e100


@dataclass(frozen=True)
class Contour:
    """The outline of the fitted rows that are at least so deep."""

    depth: int
    corners: Floats  # In order around the outline, as the matrix stores the two features.


@dataclass(kw_only=True, eq=False)
class Depth(Method):
    """Rows on the outside of the cloud, whatever its shape. It suits two or three numbers.

    The score is minus the depth. By peeling, depth is the row's layer of nested convex hulls. By
    half-spaces, it is the fewest rows on one side of any plane through the row. Unless the scale
    is none, an outermost row that is also beyond Tukey's outer fence in some direction gains up
    to 1, more the farther out it is.
    """

    citation = "Tukey, ICM 1975; Barnett, JRSS A 1976; Ruts and Rousseeuw, CSDA 1996"

    kind: Literal["auto", "peeling", "halfspace"] = parameter(
        "auto", "Hull layers or Tukey depth. With auto, layers for up to 3 columns."
    )
    directions: int | None = parameter(
        None,
        f"How many random half-spaces to try. None is exact for 2 columns, else {_DIRECTIONS}.",
        at_least=1,
        at_most=20_000,
    )
    _data: Matrix | None = remembered()  # noqa: RUF009
    unscaled: bool = learned()
    column_notes: list[str] = learned()
    median: Floats = learned()
    box: Floats = learned()  # Each number's lower quartile, upper quartile and spread.
    limits: Floats = learned()  # Each number's least and greatest value.
    origin: Floats = learned()
    basis: Floats | None = learned()  # Of the flat that the rows lie in, for an exact depth.
    shadows: Shadows = learned()
    exact: Layers | Plane | None = learned()
    fitted_depths: Ints = learned()

    def fit(self, data: Matrix) -> None:
        if not data.number_count:
            raise FaroutError("depth needs a column of numbers. For categories, use knn or lof.")
        self._data, self.column_notes = data, _column_notes(data)
        self.unscaled = not data.center.any() and bool(np.all(data.spread == 1))
        self._learn_columns(data)
        points, varies = self._points(data), self.limits[0] < self.limits[1]
        peeling, exact = self._choose_kind(int(varies.sum()), len(data))
        count = _FENCE_DIRECTIONS if exact else self.directions or _DIRECTIONS
        self.shadows = Shadows.of(points, _directions(points, varies, count, self.seed))
        self.origin, self.basis, self.exact = np.zeros(data.number_count), None, None
        if not exact:
            self.fitted_depths = self.shadows.depths(points)
            return
        self.origin, self.basis = _flat_of(points, varies)
        distinct, place, copies = _distinct((points - self.origin) @ self.basis)
        if peeling:
            self.exact, depths = peel(distinct)
        else:
            self.exact = Plane(distinct, copies)
            depths = self.exact.depths(distinct)
        self.fitted_depths = depths[place]

    def depths(self, data: Matrix) -> Ints:
        """Each row's depth among the fitted rows: 0 outside their hull."""
        if data is self._data:
            return self.fitted_depths
        points = self._points(data) - self.origin
        outside = ((data.numbers < self.limits[0]) | (data.numbers > self.limits[1])).any(axis=1)
        if self.exact is None or self.basis is None:
            return np.where(outside, 0, self.shadows.depths(points))
        within = points @ self.basis
        aside = np.abs(points - within @ self.basis.T).max(axis=1)
        outside |= aside > 10 * _FLAT * np.abs(points).max(axis=1)
        return np.where(outside, 0, self.exact.depths(within))

    def score(self, data: Matrix) -> Floats:
        depths = self.depths(data).astype(np.float64)
        if self.unscaled:
            return 0 - depths
        outermost = np.flatnonzero(depths <= 1)

        def rank_outermost(start: int, stop: int) -> None:
            rows = outermost[start:stop]
            excess = self._excess(self._points(data.take(rows))).max(axis=1)
            depths[rows] = _FENCE / np.maximum(excess, _FENCE)

        run_blocks(rank_outermost, len(outermost), 1024)
        return -depths

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        """Share out the row's offset from the median, along the direction where it is farthest."""
        points, width = self._points(data.take(rows)), data.number_count
        excess = self._excess(points)
        farthest = excess.argmax(axis=1)
        along = self.shadows.directions[:, np.maximum(farthest - width, 0)].T
        parts = points * np.where(
            farthest[:, None] < width, farthest[:, None] == range(width), along
        )
        parts = np.maximum(parts * np.sign(parts.sum(axis=1, keepdims=True)), 0)
        sizes = np.maximum(excess.max(axis=1) + 0.5, 0) / np.maximum(parts.sum(axis=1), 1e-200)
        contributions = np.zeros((len(rows), len(data.features)))
        contributions[:, :width] = parts * sizes[:, None]
        return explain_rows(data, rows, contributions, lambda _, at: Between(*self.box[:2, at]))

    def contours(self, x: int = 0, y: int = 1, count: int = 8) -> list[Contour]:
        """Up to `count` outlines, outermost first, over the number features at two positions.

        A saved model does not keep the rows, so it has none.
        """
        if self._data is None:
            return []
        values = self._filled(self._data)[:, [x, y]]
        points = (values - self.median[[x, y]]) / self.box[2, [x, y]]
        levels = np.quantile(self.fitted_depths, np.linspace(0, 0.95, count) ** 2, method="lower")
        contours = []
        for level in np.unique(levels).tolist():
            rows = np.flatnonzero(self.fitted_depths >= level)
            try:
                corners = ConvexHull(points[rows]).vertices
            except QhullError:  # The rows are in a line.
                corners = np.lexsort(points[rows].T)[[0, -1]]
            contours.append(Contour(level, values[rows[corners]]))
        return contours

    def default_cut(self, scores: Floats) -> float:
        """Flag what is beyond the fence; with no scale, and so no fence, the outermost rows."""
        return -1.5 if self.unscaled and scores.min() < -1 else -1.0

    def notes(self) -> list[str]:
        notes = list(self.column_notes)
        if self.exact is None:
            count = len(self.shadows.spreads)
            notes.append(f"Half-space depth is estimated from {count:,} directions.")
        return notes

    def check(self, like: Matrix) -> None:
        self.shadows.check()
        if self.exact is not None:
            self.exact.check()
        width = like.number_count
        require(self.shadows.directions.shape[:-1] == (width,))
        require_shapes((width,), self.median, self.origin)
        require_shapes((3, width), self.box)
        require_shapes((2, width), self.limits)
        require(self.basis is None or (self.basis.ndim == 2 and len(self.basis) == width))
        if isinstance(self.exact, Plane) and self.basis is not None:
            require(self.basis.shape[1] == self.exact.points.shape[1])
        require(self.basis is None or 0 < self.basis.shape[1] <= _MOST_PEELED_COLUMNS)

    def _choose_kind(self, columns: int, rows: int) -> tuple[bool, bool]:
        """Whether to peel, and whether the depth is exact."""
        can_peel = columns <= 1 or (columns <= _MOST_PEELED_COLUMNS and rows <= _MOST_PEELED_ROWS)
        if self.kind == "peeling" and not can_peel:
            raise FaroutError(
                f"Peeling takes up to {_MOST_PEELED_COLUMNS} columns of numbers and "
                f"{_MOST_PEELED_ROWS:,} rows, not {columns:,} and {rows:,}. Set kind=halfspace."
            )
        if self.kind == "peeling" or (self.kind == "auto" and can_peel and not self.directions):
            return True, True
        exact = self.kind == "halfspace" and columns <= _MOST_EXACT_COLUMNS and not self.directions
        if exact and columns > 1 and rows**2 > _MOST_PAIRS:
            raise FaroutError(
                f"The exact half-space depth of {rows:,} rows would take too long. "
                f"Set directions={_DIRECTIONS} for a close estimate."
            )
        return False, exact

    def _learn_columns(self, data: Matrix) -> None:
        self.median, self.box = np.zeros(data.number_count), np.zeros((3, data.number_count))
        self.limits = np.stack([data.summary.low, data.summary.high])
        for position, column in enumerate(data.numbers.T):
            values = np.sort(column[column == column]).astype(np.float64)
            if len(values):
                self.median[position] = (
                    values[(len(values) - 1) // 2] + values[len(values) // 2]
                ) / 2
                self.box[:, position] = quartiles_and_spreads(values[None])[:, 0]
        # Any change in a constant column is far out.
        self.box[2] = np.where(self.box[2] > 0, self.box[2], _FLAT * data.spread)

    def _filled(self, data: Matrix) -> Floats:
        return np.where(np.isnan(data.numbers), self.median, data.numbers)

    def _points(self, data: Matrix) -> Floats:
        """Depth is the same in any units, so these are chosen for precision."""
        with np.errstate(over="ignore"):
            points = (self._filled(data) - self.median) / self.box[2]
        return np.clip(points, -_FARTHEST, _FARTHEST)

    def _excess(self, points: Floats) -> Floats:
        """How many spreads each point is beyond a quartile: in each column, then each direction."""
        shadows = self.shadows
        lower, upper = np.hstack([(self.box[:2] - self.median) / self.box[2], shadows.quartiles])
        values = np.hstack([points, points @ shadows.directions])
        spreads = np.append(np.ones(len(self.median)), np.maximum(shadows.spreads, _FLAT))
        return np.maximum(lower - values, values - upper) / spreads


def _column_notes(data: Matrix) -> list[str]:
    numbers = data.features[: data.number_count]
    blanks = zip(numbers, data.summary.blanks, strict=True)
    filled = dict.fromkeys(repr(feature.column) for feature, count in blanks if count)
    left_out = dict.fromkeys(
        repr(feature.column) if feature.part == "value" else f"the weekday of {feature.column!r}"
        for feature in data.features[len(numbers) :]
    )
    notes = [f"depth uses only numbers, and left out {', '.join(left_out)}."] * bool(left_out)
    notes += [f"depth took blanks as the median in {', '.join(filled)}."] * bool(filled)
    return notes


def _directions(points: Floats, varies: Bools, count: int, seed: int) -> Floats:
    """Random unit vectors, then the axes. They favour the directions in which the cloud is thin."""
    width = max(int(varies.sum()), 1)
    drawn = np.random.default_rng(seed).normal(size=(count, width)).T
    if 1 < width <= _MOST_WHITENED_COLUMNS:
        # Far points are drawn in, so that they do not set the shape.
        near = points[:, varies]
        near /= np.maximum(np.abs(near).max(axis=1, keepdims=True) / _FENCE, 1)
        variances, axes = np.linalg.eigh(np.cov(near.T))
        whitening = axes / np.sqrt(np.maximum(variances, _FLAT * variances[-1])) @ axes.T
        drawn = np.hstack([whitening @ drawn, np.eye(width)])
    directions = np.zeros((len(varies), drawn.shape[1]))
    directions[varies] = drawn / np.linalg.norm(drawn, axis=0)
    return directions


def _flat_of(points: Floats, varies: Bools) -> tuple[Floats, Floats]:
    """A point of the line, plane or space that the points fill, and its axes as columns."""
    origin = points[np.abs(points).max(axis=1).argmin()]
    basis = np.zeros((len(varies), max(int(varies.sum()), 1)))
    basis[np.flatnonzero(varies), np.arange(varies.sum())] = 1
    rays = (points - origin) @ basis
    rays /= np.maximum(np.abs(rays).max(axis=1, keepdims=True), 1)
    axes = np.linalg.svd(np.linalg.qr(rays, "r"))[2]
    filled = np.abs(rays @ axes.T).max(axis=0) > _FLAT
    return origin, basis if filled.all() or not filled.any() else basis @ axes[filled].T


def _distinct(points: Floats) -> tuple[Floats, Ints, Ints]:
    """The distinct points in order, each point's place among them, and their counts."""
    order = np.lexsort(points.T[::-1])
    is_new = np.append(True, np.diff(points[order], axis=0).any(axis=1))
    place = np.empty(len(points), np.int64)
    place[order] = is_new.cumsum() - 1
    return points[order[is_new]], place, np.bincount(place)
