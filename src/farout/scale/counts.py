"""`db` over more rows than fit in memory: radius counts over an atlas, or the block algorithms."""

from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from farout.methods.base import highest
from farout.methods.evidence import Explanation
from farout.methods.parameters import learned
from farout.methods.proximity.db import DistanceBased
from farout.methods.proximity.db_blocks import share_farther
from farout.methods.proximity.db_radius import Thinned
from farout.neighbors.distance import Distance
from farout.neighbors.index import Index
from farout.neighbors.radius import largest_total, radius_counts
from farout.runtime.arrays import Floats, Ints
from farout.scale.atlas import Atlas
from farout.scale.every import Measure, Share
from farout.scale.job import Job
from farout.scale.region import Region
from farout.scale.top import Leaders
from farout.table.matrix import Matrix

_GROWTH = 8


@dataclass(kw_only=True, eq=False)
class RuleForAll(DistanceBased):
    rows: int = learned()  # Of the whole table. The index has a sample, for the radius and reasons.

    @classmethod
    def of(cls, method: DistanceBased, sample: Matrix, rows: int) -> "RuleForAll":
        given = {each.name: getattr(method, each.name) for each in fields(method) if each.init}
        rule = cls(**given)
        rule.rows = rows
        rule.index = Index(sample, Distance.of(sample, rule.metric))
        rule.used_fraction, rule.work_done = rule.fraction_for(rows), []
        rule._thinned = Thinned(rule.index, rule._most * len(sample) // rows)
        rule.used_radius = rule._thinned.radius() if rule.radius is None else rule.radius
        return rule

    @property
    def _size(self) -> int:
        return self.rows

    def explain_scores(self, data: Matrix, rows: Ints, scores: Floats) -> list[Explanation]:
        counts = [_count_of(score, self.rows) for score in scores]
        return self.explain_counts(data, rows, np.array(counts))


def db_steps(radius: float, rows: int) -> dict[str, Measure]:
    return {"scores": partial(_every_share, radius, rows)}


def loneliest(job: Job, atlas: Atlas, radius: float, rows: int, n: int) -> Leaders:
    """The n rows with the fewest others within the radius. Counts stop at the n-th least so far."""
    leaders = None
    tasks = ((number, leaders) for number in range(len(atlas)))
    work = partial(_loneliest_of, atlas, radius, rows, n)
    for best in job.map(work, tasks, len(atlas), "Counting"):
        leaders = best if leaders is None else leaders.merged(best, n)
    job.passes += 1
    assert leaders is not None
    return leaders


def _count_of(score: float, rows: int) -> int:
    return round(rows * (1 - float(score)))


def _loneliest_of(
    atlas: Atlas, radius: float, rows: int, n: int, number: int, leaders: Leaders | None
) -> Leaders:
    """Ever denser samples of the region's rows, each of which lowers the cutoff for the next."""
    region = atlas.open(number)
    leaders = leaders or Leaders(region.records(np.empty(0, np.int64)), np.empty(0))
    waiting, step = np.arange(len(region.keys)), 1
    while len(waiting) > n * step * _GROWTH:
        step *= _GROWTH
    while len(waiting):
        batch, waiting = waiting[waiting % step == 0], waiting[waiting % step != 0]
        enough = _count_of(leaders.scores[-1], rows) + 1 if len(leaders.scores) == n else rows + 1
        counts = _counts(atlas, number, region, batch, radius, enough)
        best = highest(share_farther(counts, rows), n)
        best = best[counts[best] < enough]
        found = Leaders(region.records(batch[best]), share_farther(counts[best], rows))
        leaders, step = leaders.merged(found, n), step // _GROWTH
    return leaders


def _every_share(radius: float, rows: int, atlas: Atlas, share: Share) -> Floats:
    return share_farther(_counts(atlas, share.number, share.region, share.rows, radius, rows), rows)


def _counts(
    atlas: Atlas, number: int, region: Region, rows: Ints, radius: float, enough: int
) -> Ints:
    data = region.index.data.take(rows)
    counts = radius_counts(region.index, data, radius, enough).astype(np.int64)
    radii = np.where(counts < enough, largest_total(atlas.distance, radius), -1.0)
    for other, near in atlas.within_reach(data, radii, number):
        index = atlas.open(other).index
        counts[near] += radius_counts(index, data.take(near), radius, enough - counts[near])
        radii[counts >= enough] = -1
    return counts
