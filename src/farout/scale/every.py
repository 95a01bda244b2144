"""Exact scores for every row of an atlas, by `knn` and by `lof`, a region at a time."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

import numpy as np

from farout.methods.base import LARGEST_SCORE, highest
from farout.methods.proximity.local import LEAST_SPACING
from farout.neighbors.balls import links_within
from farout.neighbors.graph import TIE_TOLERANCE
from farout.neighbors.links import FARTHEST, Links
from farout.runtime.arrays import Floats, Ints
from farout.scale.atlas import Atlas
from farout.scale.job import Job
from farout.scale.region import SPARE, Region
from farout.scale.spill import load, save
from farout.scale.top import Leaders, scores_from

# One value for each site of a region, given the atlas, the region's number and the region.
Measure = Callable[[Atlas, int, Region], Floats]

_TOTALS_AT_ONCE = 1 << 20


def knn_steps(k: int, mean: bool) -> dict[str, Measure]:
    return {"scores": partial(_knn, k, mean)}


def lof_steps(k: int) -> dict[str, Measure]:
    """Each step needs the one before it for all regions."""
    return {"reach": partial(_kth_total, k), "density": _density, "scores": _factor}


def run_steps(job: Job, atlas: Atlas, steps: dict[str, Measure], n: int) -> Leaders:
    """Save each step's values by row. The n highest of the last step come back."""
    tasks = [(number,) for number in range(len(atlas))]
    for name, measure in steps.items():
        leaders = None
        for best, size in job.map(
            partial(_step, atlas, name, measure, n), tasks, len(tasks), "Searching"
        ):
            leaders = best if leaders is None else leaders.merged(best, n)
            job.scratch_bytes += size
        job.passes += 1
    assert leaders is not None
    return leaders


def scores_between(atlas: Atlas, start: int, stop: int) -> Floats:
    """The saved scores of the rows whose keys run from `start` to `stop`."""
    scores = np.empty(stop - start)
    for number in range(len(atlas)):
        keys, values = load(atlas.path("scores", number))
        own = slice(*np.searchsorted(keys, [start, stop]))
        scores[keys[own] - start] = values[own]
        if (path := atlas.path("spares", number)).stat().st_size:
            spares = np.memmap(path, SPARE, "r")
            some = spares[bisect_left(spares["key"], start) : bisect_left(spares["key"], stop)]
            scores[some["key"] - start] = values[np.searchsorted(keys, some["twin"])]
    return scores


def _step(atlas: Atlas, name: str, measure: Measure, n: int, number: int) -> tuple[Leaders, int]:
    region = atlas.open(number)
    values = measure(atlas, number, region)[region.index.site_of_row]
    values = np.minimum(values, LARGEST_SCORE)
    size = save((region.keys, values), atlas.path(name, number))
    rows = highest(values, n)
    return Leaders(region.records(rows), values[rows]), size


def _saved(atlas: Atlas, name: str, number: int) -> Floats:
    values: Floats = load(atlas.path(name, number))[1]
    return values


def _by_nearest(
    atlas: Atlas,
    number: int,
    region: Region,
    width: int,
    distinct: bool,
    reduce: Callable[[Floats], Floats],
) -> Floats:
    """Reduce the totals from each site to its nearest in all regions, its own 0 included."""
    index, step = region.index, max(_TOTALS_AT_ONCE // width, 1)
    values = np.empty(len(index.sites.rows))
    for start in range(0, len(values), step):
        route = index.route_of_sites(np.arange(start, min(start + step, len(values))))
        totals = region.totals(route, width, distinct)
        totals = atlas.complete(index.data.take(route.rows), totals, number, distinct)
        values[start : start + step] = reduce(totals)
    return values


def _knn(k: int, mean: bool, atlas: Atlas, number: int, region: Region) -> Floats:
    def score(totals: Floats) -> Floats:
        return scores_from(totals[:, 1:], atlas.distance, mean)

    return _by_nearest(atlas, number, region, k + 1, False, score)


def _kth_total(k: int, atlas: Atlas, number: int, region: Region) -> Floats:
    width = min(k + 1, atlas.sites)
    return _by_nearest(atlas, number, region, width, True, lambda totals: totals[:, -1])


def _density(atlas: Atlas, number: int, region: Region) -> Floats:
    def reach(theirs: Floats, links: Links) -> Floats:
        k_distance = np.minimum(atlas.distance.from_totals(theirs), FARTHEST)
        return np.maximum(k_distance, links.distances)

    return 1 / np.maximum(_neighbors_mean(atlas, number, region, "reach", reach), LEAST_SPACING)


def _factor(atlas: Atlas, number: int, region: Region) -> Floats:
    theirs = _neighbors_mean(atlas, number, region, "density", lambda density, _: density)
    return theirs / _saved(atlas, "density", number)[region.index.sites.rows]


def _neighbors_mean(
    atlas: Atlas, number: int, region: Region, name: str, value: Callable[[Floats, Links], Floats]
) -> Floats:
    """Each site's mean, over the rows in its neighbourhood, of a function of their saved values."""
    sites = region.index.data.take(region.index.sites.rows)
    radii = _saved(atlas, "reach", number)[region.index.sites.rows] * (1 + TIE_TOLERANCE)
    sums, counts = np.zeros((2, len(sites)))
    for other, which in atlas.within_reach(sites, radii, None):
        index, theirs = atlas.open(other).index, _saved(atlas, name, other)
        points, layout, rows, _ = index.route_of(sites.take(which))
        for links in links_within(index, points, layout, rows, radii[which[rows]], other == number):
            sources: Ints = which[links.sources]
            each = links.for_links(np.arange(len(sources)))
            weighted = value(theirs[links.neighbors], links) * links.counts
            sums[sources] += np.bincount(each, weighted, len(sources))
            counts[sources] += np.bincount(each, links.counts, len(sources))
    return sums / counts
