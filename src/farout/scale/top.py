"""The exact top n over an atlas.

A row's score within one region is an upper bound on its true score, and a tight one, because its
neighbours are mostly there. Rows are finished against the other regions by falling bound, until
the bound is below the n-th best so far. The driver keeps that cutoff and hands it to each new
task. A stale cutoff only prunes less.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from farout.neighbors.distance import Distance
from farout.neighbors.query import NO_CUTOFF
from farout.neighbors.top import farthest_rows
from farout.runtime.arrays import Bools, Floats, Ints
from farout.scale.atlas import Atlas, build_atlas, region_rows
from farout.scale.job import Job
from farout.scale.region import Region
from farout.scale.spill import Records, Spill, Spiller, as_matrix, in_key_order, join

_GROWTH = 16


@dataclass(frozen=True)
class Search:
    """The n highest means or k-th distances, none below `floor`, finished in batches of rows."""

    n: int
    k: int
    mean: bool
    floor: float = NO_CUTOFF
    first_batch: int = 64
    batch: int = 4096

    @property
    def shortlist(self) -> int:
        return 2 * self.n + 64


class Leaders(NamedTuple):
    """Rows by falling score, and then by key."""

    records: Records
    scores: Floats

    def merged(self, other: "Leaders", n: int) -> "Leaders":
        records, scores = join([self.records, other.records]), np.append(self.scores, other.scores)
        order = np.lexsort((records["key"], -scores))
        keys = records["key"][order]
        best = order[np.append(True, keys[1:] != keys[:-1])[: len(keys)]][:n]
        return Leaders(records.take(best), scores[best])

    def cutoff(self, search: Search) -> float:
        return float(self.scores[-1]) if len(self.scores) == search.n else search.floor

    def admits(self, bounds: Floats, keys: Ints, search: Search) -> Bools:
        """Which rows could still be among the leaders."""
        if len(self.scores) < search.n:
            return bounds >= search.floor
        last, its_key = self.scores[-1], self.records["key"][-1]
        return (bounds > last) | ((bounds == last) & (keys < its_key))


def top_rows(
    job: Job, spill: Spill, search: Search, tested: Spill | None = None
) -> tuple[Atlas, Leaders]:
    """The top n of the rows themselves, or of other rows that were spilt by the same cuts."""
    look = partial(_shortlist, search if tested is None else None)
    atlas, shortlists = build_atlas(job, spill, max(search.n, search.k) + 1, look)
    leaders = Leaders(np.empty(0, spill.spiller.record), np.empty(0))

    def own_tasks() -> Iterator[tuple[int, Leaders, Leaders]]:
        begun = [(number, each) for number, each in enumerate(shortlists) if len(each.scores)]
        for number, shortlist in sorted(begun, key=lambda pair: -pair[1].scores[0]):
            if leaders.admits(shortlist.scores, shortlist.records["key"], search).any():
                yield number, shortlist, leaders

    if tested is None:
        results = job.map(partial(_finish_own, atlas, search), own_tasks(), len(atlas), "Searching")
    else:
        runs = list(_runs(tested, region_rows(job, atlas.like, int(tested.counts.sum()))))
        work = partial(_finish_others, atlas, search, tested.spiller)
        results = job.map(work, ((*run, leaders) for run in runs), len(runs), "Searching")
        job.passes += 1
        job.scratch_bytes += tested.size
    for best, searched_again in results:
        leaders = leaders.merged(best, search.n)
        job.passes += searched_again / len(atlas)
    return atlas, leaders


def scores_from(totals: Floats, distance: Distance, mean: bool) -> Floats:
    """Added up in the order that the search adds them, so that ties stay ties."""
    distances = distance.from_totals(totals)
    return np.cumsum(distances, axis=1)[:, -1] / totals.shape[1] if mean else distances[:, -1]


def _runs(tested: Spill, room: int) -> Iterator[tuple[int, Ints]]:
    """Each region's pieces, in runs of about `room` rows."""
    for number, pieces in enumerate(tested.pieces()):
        run_of_piece = np.cumsum(pieces[:, 2]) // room
        yield from ((number, pieces[run_of_piece == run]) for run in np.unique(run_of_piece))


def _shortlist(search: Search | None, region: Region) -> Leaders:
    if search is None:
        return Leaders(region.records(np.empty(0, np.int64)), np.empty(0))
    return _bounded(region, None, search, search.shortlist, search.floor)


def _bounded(
    region: Region, others: Records | None, search: Search, count: int, floor: float
) -> Leaders:
    """The `count` highest bounds among a region's own rows, or among others."""
    index = region.index
    data = index.data if others is None else as_matrix(others, index.data, foreign=True)
    rows, bounds, _ = farthest_rows(
        index, data, min(count, len(data)), search.k, search.mean, floor
    )
    return Leaders(region.records(rows) if others is None else others.take(rows), bounds)


def _finish_own(
    atlas: Atlas, search: Search, number: int, shortlist: Leaders, leaders: Leaders
) -> tuple[Leaders, bool]:
    return _finish(atlas, search, number, None, shortlist, leaders)


def _finish_others(
    atlas: Atlas, search: Search, spiller: Spiller, number: int, pieces: Ints, leaders: Leaders
) -> tuple[Leaders, bool]:
    others = in_key_order(join(spiller.read(pieces)))
    shortlist = _bounded(
        atlas.open(number), others, search, search.shortlist, leaders.cutoff(search)
    )
    return _finish(atlas, search, number, others, shortlist, leaders)[0], False


def _finish(
    atlas: Atlas,
    search: Search,
    number: int,
    others: Records | None,
    listed: Leaders,
    leaders: Leaders,
) -> tuple[Leaders, bool]:
    """The leaders once a region is done, and whether its shortlist proved too short."""
    region, own = atlas.open(number), int(others is None)
    asked, done, size = search.shortlist, 0, search.first_batch
    while True:
        hopeful = int(leaders.admits(listed.scores, listed.records["key"], search).sum())
        if done < hopeful:
            records = listed.records[done : min(done + size, hopeful)]
            data = as_matrix(records, atlas.like)
            route = region.index.route_of(data)
            totals: Floats = np.empty((len(data), search.k + own))
            totals[route.rows] = region.totals(route, search.k + own, False)
            totals = atlas.complete(data, totals, number, False)[:, own:]
            scores = scores_from(totals, atlas.distance, search.mean)
            kept = scores >= search.floor
            leaders = leaders.merged(Leaders(records[kept], scores[kept]), search.n)
            done, size = done + len(records), search.batch
        elif hopeful < asked - 1:  # The last on the list may itself be the last leader.
            return leaders, asked > search.shortlist
        else:
            # A longer list starts with the same rows, so those that are done stay done.
            asked *= _GROWTH
            listed = _bounded(region, others, search, asked, leaders.cutoff(search))
