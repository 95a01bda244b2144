"""One region of space: its rows, and the usual index over them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from farout.neighbors.distance import Distance
from farout.neighbors.index import Index, Route
from farout.neighbors.query import Found, Goal
from farout.runtime.arrays import Floats, Ints
from farout.scale.spill import Records, as_matrix, as_records, in_key_order, join
from farout.table.matrix import Matrix
from farout.table.summary import summarise

# A row that was dropped as one copy too many, and the row that stands for it.
SPARE = np.dtype([("key", np.int64), ("twin", np.int64)])


@dataclass(frozen=True, eq=False)
class Region:
    """Rows are in the order of their keys, so the index breaks ties as a whole table's would."""

    keys: Ints
    index: Index

    def records(self, rows: Ints) -> Records:
        data = self.index.data
        return as_records(self.keys[rows], data.take(rows), data.numbers.dtype)

    def box(self) -> Floats:
        """Each coordinate's least and greatest value, and whether any is blank."""
        numbers, codes = self.index.built.fitted.points
        data = self.index.data
        summary = data.summary if numbers is data.numbers else summarise(numbers)
        ranges = [(column.min(), column.max(), 0) for column in codes.T]
        sides = np.column_stack([summary.low, summary.high, summary.blanks > 0])
        return np.vstack([sides, *ranges])

    def nearest(self, route: Route, width: int) -> Found:
        """For each stop on a route, its `width` nearest sites."""
        goal = Goal(width, False, False)
        parts = self.index.search(route, goal, width, width, lambda _, found: found)
        return Found(*map(np.concatenate, zip(*parts, strict=True)))

    def totals(self, route: Route, width: int, distinct: bool) -> Floats:
        """For each stop, the totals to its nearest sites if `distinct`, or else rows."""
        sites, totals, _ = self.nearest(route, width)
        if distinct or len(self.index.sites.rows) == len(self.keys):
            return totals
        reached = np.minimum(np.cumsum(self.index.sites.copies[sites], axis=1), width)
        return np.repeat(totals, np.diff(reached, prepend=0).ravel()).reshape(totals.shape)


def gather_region(
    pieces: Iterable[Records],
    like: Matrix,
    distance: Distance,
    room: int,
    copies_kept: int,
    spares: BinaryIO,
) -> Region:
    """Index a region's rows. Past `room` rows, surplus copies are counted and set aside.

    No cut can part equal rows, so this is what bounds a region where one row fills the table.
    """
    held: list[Records] = []
    extra: dict[int, int] = {}
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        if count > room:
            held = [_thinned(_in_order(held), like, distance, copies_kept, extra, spares)]
            count = len(held[0])
            room = max(room, 2 * count)
    records = _in_order(held)
    region = Region(records["key"].copy(), Index(as_matrix(records, like), distance))
    del records, held, piece
    copies = region.index.sites.copies
    if extra:
        sites = region.index.site_of_row[np.searchsorted(region.keys, list(extra))]
        counts = copies + np.bincount(sites, list(extra.values()), len(copies))
        sites_now = region.index.sites._replace(
            copies=np.minimum(counts, 2**31 - 1).astype(copies.dtype)
        )
        built = region.index.built
        region.index.built = built._replace(fitted=built.fitted._replace(sites=sites_now))
    return region


def _in_order(held: list[Records]) -> Records:
    records = join(held)
    held.clear()
    return in_key_order(records)


def _thinned(
    records: Records,
    like: Matrix,
    distance: Distance,
    copies_kept: int,
    extra: dict[int, int],
    spares: BinaryIO,
) -> Records:
    """Drop each site's later copies. `extra` counts them, under the key of a copy that stays."""
    keys, first = records["key"], Index(as_matrix(records, like), distance).built.first_copy
    order = np.argsort(first, kind="stable")
    rank = np.arange(len(order)) - np.searchsorted(first[order], first[order])
    dropped = np.sort(order[rank >= copies_kept])
    pairs = np.empty(len(dropped), SPARE)
    pairs["key"], pairs["twin"] = keys[dropped], keys[first[dropped]]
    spares.write(pairs.view(np.uint8).data)
    counts = np.ones(len(pairs), np.int64)
    for i in np.flatnonzero(np.isin(pairs["key"], list(extra))):
        counts[i] += extra.pop(int(pairs["key"][i]))
    twins, which = np.unique(pairs["twin"], return_inverse=True)
    for twin, count in zip(twins.tolist(), np.bincount(which, counts).tolist(), strict=True):
        extra[twin] = extra.get(twin, 0) + int(count)
    return records.take(np.delete(np.arange(len(records)), dropped))
