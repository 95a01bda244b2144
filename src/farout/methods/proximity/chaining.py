"""The average chaining distance: how long the steps are that join a row to its neighbours."""

import numpy as np

from farout.neighbors.exact import Formula, Points, distance_from_total, exact_total
from farout.neighbors.graph import TIE_TOLERANCE
from farout.neighbors.index import Index
from farout.neighbors.links import Links
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel


def chaining_distances(index: Index, links: Links, k: int) -> Floats:
    """For each source, the mean of the first k steps, weighted k, k - 1, ..., 1."""
    formula, points, _ = index.built.fitted
    averages, gaps = np.empty(len(links.sources)), np.empty(len(links.neighbors))
    _chain(formula, points, links, k, np.empty(len(gaps), np.int32), gaps, averages)
    return averages


@kernel(allocates=False)
def _chain(
    formula: Formula,
    points: Points,
    links: Links,
    k: int,
    outside: Ints,
    gaps: Floats,
    averages: Floats,
) -> None:
    """Grow a set from each source, always by the site nearest to it, as Prim's algorithm does.

    `outside` lists the sites still to join, and `gaps` their distances from the set. Sites that
    tie join together, each by a step of that length, so that no order among them is needed.
    """
    for i in range(len(averages)):
        left = 0
        for link in range(links.starts[i], links.starts[i + 1]):
            outside[left], gaps[left] = links.neighbors[link], links.distances[link]
            left += links.distances[link] > 0
        steps = weight = min(k, left)
        weighted_sum = 0.0
        while weight:
            step = np.inf
            for j in range(left):
                step = min(step, gaps[j])
            before = left
            for j in range(before - 1, -1, -1):  # Those that join go to the end of the list.
                if gaps[j] <= step * (1 + TIE_TOLERANCE):
                    left -= 1
                    outside[j], outside[left], gaps[j] = outside[left], outside[j], gaps[left]
                    weighted_sum += weight * step
                    weight = max(weight - 1, 0)
            for joined in range(left, before if weight else left):
                for j in range(left):
                    total = exact_total(formula, points, outside[joined], points, outside[j])
                    gaps[j] = min(gaps[j], distance_from_total(formula.ending, total))
        averages[i] = 2 * weighted_sum / max(steps * (steps + 1), 1)
