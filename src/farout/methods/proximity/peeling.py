"""Convex hull layers, in up to three dimensions."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from farout.runtime.arrays import Floats, Ints, frozen
from farout.runtime.blocks import run_blocks
from farout.runtime.kernel import kernel
from farout.runtime.progress import Progress

# A point this near to a face is on it. Coordinates are of the order of 1.
_NEAR, _NEAR_PER_EXTENT = 1e-9, 1e-14
_LEAST_SHELL, _SHELL_SHARE = 256, 16
_BLOCK_POINTS = 1024


@dataclass(eq=False)
class Layers:
    """Nested hulls, outermost first. A point is in a hull if it is above none of its faces."""

    faces: Floats  # Three numbers of the outward normal, and the height of the origin.
    first_face: Ints  # For each hull, and one more for the end.

    def depths(self, points: Floats) -> Ints:
        """How many hulls hold each point."""
        padded, depths = _in_space(points), np.empty(len(points), np.int64)
        faces, first_face = frozen(self.faces, np.float64), frozen(self.first_face, np.int64)
        run_blocks(
            lambda start, stop: _bisect(faces, first_face, padded[start:stop], depths[start:stop]),
            len(points),
            _BLOCK_POINTS,
        )
        return depths

    def check(self) -> None:
        edges = np.concatenate([[0], self.first_face, [len(self.faces)]])
        if self.faces.shape[1:] != (4,) or len(edges) < 3 or np.any(np.diff(edges) < 0):
            raise ValueError("the hulls do not match their faces")


def peel(points: Floats) -> tuple[Layers, Ints]:
    """The hulls, and each point's layer from 1. Points on a face belong to its layer.

    Only a shell of outer points is searched for each hull. The corners of the core inside stand
    in for the rest, until a hull reaches one of them and a new shell is chosen.
    """
    if points.shape[1] == 1:
        return _peel_line(points[:, 0])
    depths, hulls = np.zeros(len(points), np.int64), list[Floats]()
    shell, core = np.arange(len(points)), np.arange(0)
    corners = core
    with Progress("Peeling", len(points)) as progress:
        while len(shell) + len(core):
            searched = np.concatenate([shell, corners])
            faces, vertices, near = _hull(points[searched])
            hulls.append(faces)
            depths[searched[vertices]] = len(hulls)
            if depths[corners].any() or np.any(_heights(faces, points[corners]) >= -2 * near):
                shell, core, corners = np.concatenate([shell, core]), core[:0], core[:0]
            heights = _heights(faces, points[shell])
            depths[shell[heights >= -2 * near]] = len(hulls)
            inside = depths[shell] == 0
            shell, heights = shell[inside], heights[inside]
            if not len(core) and len(shell) > 2 * _LEAST_SHELL:
                size = max(len(shell) // _SHELL_SHARE, _LEAST_SHELL)
                shell, core = np.split(shell[np.argpartition(-heights, size)], [size])
                corners = core[_hull(points[core])[1]]
            progress.update(len(points) - len(shell) - len(core))
    return Layers(np.concatenate(hulls), np.cumsum([0, *map(len, hulls)])), depths


def _peel_line(values: Floats) -> tuple[Layers, Ints]:
    distinct, place = np.unique(values, return_inverse=True)
    count = (len(distinct) + 1) // 2
    faces = np.zeros((count, 2, 4))
    faces[:, :, 0] = -1, 1
    faces[:, 0, 3], faces[:, 1, 3] = distinct[:count], -distinct[::-1][:count]
    layers = Layers(faces.reshape(-1, 4), 2 * np.arange(count + 1))
    return layers, np.minimum(place + 1, len(distinct) - place)


def _hull(points: Floats) -> tuple[Floats, Ints, float]:
    """The faces, moved out by the distance that counts as near; the vertices; that distance."""
    width = points.shape[1]
    try:
        hull = ConvexHull(points)
        equations, vertices = hull.equations, hull.vertices
    except QhullError:  # The points are flat, so all are on the surface. A flat box holds them.
        centred = points - points.mean(axis=0)
        axes = np.linalg.eigh(centred.T @ centred)[1].T
        normals = np.vstack([axes, -axes])
        equations = np.column_stack([normals, -(points @ normals.T).max(axis=0)])
        vertices = np.arange(len(points))
    near = _NEAR + _NEAR_PER_EXTENT * np.abs(points[vertices]).max()
    faces = np.zeros((len(equations), 4))
    faces[:, :width], faces[:, 3] = equations[:, :width], equations[:, width] - near
    return faces, vertices, near


def _in_space(points: Floats) -> Floats:
    padded = np.zeros((len(points), 3))
    padded[:, : points.shape[1]] = points
    return padded


def _heights(faces: Floats, points: Floats) -> Floats:
    """How far each point is above the face that it is most above. Inside, this is negative."""
    heights = np.full(len(points), -np.inf)
    x, y, z = np.ascontiguousarray(_in_space(points).T)

    def measure(start: int, stop: int) -> None:
        _raise_heights(faces, x[start:stop], y[start:stop], z[start:stop], heights[start:stop])

    run_blocks(measure, len(points), 8 * _BLOCK_POINTS)
    return heights


@kernel(allocates=False)
def _raise_heights(faces: Floats, x: Floats, y: Floats, z: Floats, heights: Floats) -> None:
    for face in faces:
        a, b, c, offset = face[0], face[1], face[2], face[3]
        for i in range(len(heights)):
            height = a * x[i] + b * y[i] + c * z[i] + offset
            heights[i] = height if height > heights[i] else heights[i]


@kernel(allocates=False)
def _bisect(faces: Floats, first_face: Ints, points: Floats, depths: Ints) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        low, high = 0, len(first_face) - 1
        while low < high:
            middle, inside = (low + high) // 2, True
            for face in faces[first_face[middle] : first_face[middle + 1]]:
                inside &= face[0] * x + face[1] * y + face[2] * z + face[3] <= 0
            low, high = (middle + 1, high) if inside else (low, middle)
        depths[i] = low
