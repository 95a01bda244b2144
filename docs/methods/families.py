"""Draws families.png: one method of each family on the same rows. Needs the `bench` extra."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot

import farout

METHODS = {
    "auto": "the default",
    "knn": "proximity, global",
    "lof": "proximity, local",
    "mahalanobis": "statistical",
    "cblof": "clustering",
    "ocsvm": "classification",
    "iforest": "isolation",
    "regression": "contextual",
    "collective": "collective",
    "abod": "high-dimensional",
}
TOP = 15

rng = np.random.default_rng(0)
along = rng.uniform(-4, 4, 400)
points = np.vstack(
    [
        np.column_stack([along, 0.6 * along + rng.normal(0, 0.25, 400)]),  # A band,
        rng.normal([-3, 3], 0.9, (250, 2)),  # a loose cloud,
        rng.normal([3.5, -2.5], 0.03, (15, 2)),  # a tight clump
        rng.uniform(-6, 6, (12, 2)),  # and strays.
    ]
)

figure, panels = pyplot.subplots(2, 5, figsize=(13, 5.6), layout="constrained")
for panel, (method, family) in zip(panels.flat, METHODS.items(), strict=True):
    found = np.concatenate(farout.find(points, TOP, method).members)[:TOP]
    panel.scatter(*points.T, s=5, color="#9aa5b1")
    panel.scatter(*points[found].T, s=34, facecolors="none", edgecolors="#d1342f")
    panel.set(title=f"{method} ({family})", xticks=[], yticks=[])
figure.savefig(Path(__file__).with_suffix(".png"), dpi=80)
