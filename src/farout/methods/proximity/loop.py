"""Local outlier probabilities."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import erf, erfinv

from farout.methods.cut import calibrated_cut
from farout.methods.parameters import learned, parameter
from farout.methods.proximity.local import LEAST_SPACING, LocalMethod
from farout.neighbors.graph import TIE_TOLERANCE, Graph
from farout.neighbors.links import Links
from farout.runtime.arrays import Floats
from farout.table.matrix import Matrix

_ALMOST_CERTAIN = 1 - 1e-12


@dataclass(kw_only=True, eq=False)
class LoOP(LocalMethod):
    """Like lof, but on a scale from 0 to 1 that means the same in any table.

    A row's spacing is the root mean square distance to its neighbours. Its excess is the share by
    which that exceeds their mean spacing. The score is the error function of the excess, over
    `extent` x √2 times the root mean square excess of the fitted rows.
    """

    citation = "Kriegel, Kröger, Schubert and Zimek, CIKM 2009"

    extent: float = parameter(2.0, "The paper's λ. A larger one gives lower scores.", above=0)
    spacing: Floats = learned()
    usual_excess: float = learned()

    def learn(self, graph: Graph) -> Floats:
        self.spacing = graph.collect(_spacing)
        excess = _excess(self.spacing, graph.collect(self._spacing_of_neighbors))
        largest = excess.max()  # Dividing by it first keeps the squares finite.
        # Evenly spaced rows have no excess to go by, so a doubled spacing is the unit.
        self.usual_excess = float(
            largest * np.mean((excess / largest) ** 2) ** 0.5 if largest else 1
        )
        return self._probability(excess)

    def score_new(self, data: Matrix) -> Floats:
        graph = Graph(self.index, self.used_k, data)
        return self._probability(
            graph.collect(lambda links: _excess(_spacing(links), self._spacing_of_neighbors(links)))
        )

    def default_cut(self, scores: Floats) -> float:
        # Probabilities crowd below 1, so the tail is judged before they are squeezed.
        cut = erf(calibrated_cut(erfinv(np.minimum(scores, _ALMOST_CERTAIN))))
        return float(np.clip(cut, 0.5, _ALMOST_CERTAIN))

    def _spacing_of_neighbors(self, links: Links) -> Floats:
        return links.mean(self.spacing.take(links.neighbors))

    def _probability(self, excess: Floats) -> Floats:
        return erf(excess / (self.extent * self.usual_excess * math.sqrt(2)))


def _spacing(links: Links) -> Floats:
    return np.maximum(np.sqrt(links.mean(np.square(links.distances))), LEAST_SPACING)


def _excess(spacing: Floats, of_neighbors: Floats) -> Floats:
    """Rounding counts as none. On a regular grid, it would be magnified into probabilities."""
    excess = spacing / of_neighbors - 1
    return np.where(excess > TIE_TOLERANCE, excess, 0)
