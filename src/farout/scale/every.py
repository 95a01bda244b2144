"""Exact scores for every row of an atlas, by `knn` and by `lof`, a region at a time."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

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

_SITES_IN_A_TASK = 1 << 16
_TOTALS_AT_ONCE = 1 << 20


class Share(NamedTuple):
    """One task's sites. Tasks are smaller than regions, so that none holds up the rest."""

    number: int
    region: Region
    sites: Ints

    @property
    def rows(self) -> Ints:
        return self.region.index.sites.rows[self.sites]


Measure = Callable[[Atlas, Share], Floats]  # One value for each site.


def knn_steps(k: int, mean: bool) -> dict[str, Measure]:
    return {"scores": partial(_knn, k, mean)}


def lof_steps(k: int) -> dict[str, Measure]:
    """Each step needs the one before it for all regions."""
    return {"reach": partial(_kth_total, k), "density": _density, "scores": _factor}


def run_steps(job: Job, atlas: Atlas, steps: dict[str, Measure], n: int) -> Leaders:
    """Save each step's values by row. The n highest of the last step come back."""
    starts = [range(0, sites, _SITES_IN_A_TASK) for sites in atlas.sites]
    shares = [(number, start) for number, own in enumerate(starts) for start in own]
    for name, measure in steps.items():
        list(job.map(partial(_measure, atlas, name, measure), shares, len(shares), "Searching"))
        leaders = None
        for best, size in job.map(
            partial(_collect, atlas, name, n), enumerate(starts), len(atlas), ""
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


def _measure(atlas: Atlas, name: str, measure: Measure, number: int, start: int) -> None:
    sites = np.arange(start, min(start + _SITES_IN_A_TASK, atlas.sites[number]))
    values = measure(atlas, Share(number, atlas.open(number), sites))
    save(values, atlas.path(f"{name}-{start}", number))


def _collect(atlas: Atlas, name: str, n: int, number: int, starts: range) -> tuple[Leaders, int]:
    region = atlas.open(number)
    by_site = np.concatenate([load(atlas.path(f"{name}-{start}", number)) for start in starts])
    values = np.minimum(by_site, LARGEST_SCORE)[region.index.site_of_row]
    size = save((region.keys, values), atlas.path(name, number))
    rows = highest(values, n)
    return Leaders(region.records(rows), values[rows]), size + by_site.nbytes


def _saved(atlas: Atlas, name: str, number: int) -> Floats:
    values: Floats = load(atlas.path(name, number))[1]
    return values


def _by_nearest(
    atlas: Atlas, share: Share, width: int, distinct: bool, reduce: Callable[[Floats], Floats]
) -> Floats:
    """Reduce the totals from each site to its nearest in all regions, its own 0 included."""
    index, values = share.region.index, []
    for sites in np.array_split(share.sites, 1 + (len(share.sites) - 1) * width // _TOTALS_AT_ONCE):
        route = index.route_of_sites(sites)
        totals = share.region.totals(route, width, distinct)
        values.append(
            reduce(atlas.complete(index.data.take(route.rows), totals, share.number, distinct))
        )
    return np.concatenate(values)


def _knn(k: int, mean: bool, atlas: Atlas, share: Share) -> Floats:
    def score(totals: Floats) -> Floats:
        return scores_from(totals[:, 1:], atlas.distance, mean)

    return _by_nearest(atlas, share, k + 1, False, score)


def _kth_total(k: int, atlas: Atlas, share: Share) -> Floats:
    width = min(k + 1, sum(atlas.sites))
    return _by_nearest(atlas, share, width, True, lambda totals: totals[:, -1])


def _density(atlas: Atlas, share: Share) -> Floats:
    def reach(theirs: Floats, links: Links) -> Floats:
        k_distance = np.minimum(atlas.distance.from_totals(theirs), FARTHEST)
        return np.maximum(k_distance, links.distances)

    return 1 / np.maximum(_neighbors_mean(atlas, share, "reach", reach), LEAST_SPACING)


def _factor(atlas: Atlas, share: Share) -> Floats:
    theirs = _neighbors_mean(atlas, share, "density", lambda density, _: density)
    return theirs / _saved(atlas, "density", share.number)[share.rows]


def _neighbors_mean(
    atlas: Atlas, share: Share, name: str, value: Callable[[Floats, Links], Floats]
) -> Floats:
    """Each site's mean, over the rows in its neighbourhood, of a function of their saved values."""
    number, sites = share.number, share.region.index.data.take(share.rows)
    radii = _saved(atlas, "reach", number)[share.rows] * (1 + TIE_TOLERANCE)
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
