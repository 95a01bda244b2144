"""Mixed rows as vectors, so that there are angles between them."""

import numpy as np

from farout.methods.highdim.angles import EXTENT, Space
from farout.neighbors.exact import Points
from farout.runtime.arrays import frozen
from farout.table.matrix import Matrix


class Vectors:
    """A blank stands at its column's mean, one weight away along an axis of its own.

    With `spelt_out`, each value of a category has an axis too, and there are no codes. The last
    axis takes whatever a new row has that no fitted row had: unseen values and new blanks.
    """

    def __init__(self, fitted: Matrix, spelt_out: bool) -> None:
        summary, width = fitted.summary, fitted.number_count
        self.spelt_out, self._means = spelt_out, summary.mean
        self._has_blanks = summary.blanks > 0
        self._number_weights, self._charge = fitted.weights[:width], fitted.weights[width:]
        self._labels = [np.unique(column) for column in fitted.codes.T] if spelt_out else []
        roots = np.sqrt(self._number_weights)
        factor = roots / fitted.spread
        extents = np.append((summary.high - summary.low) * factor, np.sqrt(self._charge))
        self.zoom = EXTENT / (np.append(extents, roots[self._has_blanks]).max() or 1.0)
        corners = [
            np.full(len(labels), np.sqrt(charge / 2))
            for labels, charge in zip(self._labels, self._charge, strict=False)
        ]
        factor = np.concatenate([factor, roots[self._has_blanks], *corners, [1.0]])
        charge = np.empty(0) if spelt_out else self._charge
        self.space = Space(self.of(fitted), factor * self.zoom, charge * self.zoom**2)

    def of(self, data: Matrix) -> Points:
        blank = np.isnan(data.numbers)
        parts = [np.where(blank, self._means, data.numbers), blank[:, self._has_blanks]]
        novelty = (blank * self._number_weights).sum(axis=1, where=~self._has_blanks)
        for labels, column, charge in zip(self._labels, data.codes.T, self._charge, strict=False):
            parts.append(column[:, None] == labels)
            novelty += charge / 2 * ~parts[-1].any(axis=1)
        numbers = np.hstack([*parts, np.sqrt(novelty)[:, None]], dtype=np.float64)
        return Points(frozen(numbers), frozen(data.codes[:, :0]) if self.spelt_out else data.codes)
