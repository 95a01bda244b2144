"""An index over more rows than fit in memory: one saved index for each region, and its box.

A row's neighbours are mostly in its own region. Only regions whose boxes are within reach of it
are opened, and only the pages that the search touches are read.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from farout.neighbors.distance import Distance
from farout.neighbors.exact import Formula, Points
from farout.neighbors.graph import TIE_TOLERANCE
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel, routine
from farout.scale.cuts import learn_cuts
from farout.scale.job import Job
from farout.scale.region import Region, gather_region
from farout.scale.spill import Records, Spill, Spiller, as_matrix, join, load, save, written
from farout.table.matrix import Matrix

Result = TypeVar("Result")

_LOW, _HIGH, _BLANK = range(3)
_BYTES_OF_A_ROW, _BYTES_OF_A_COORDINATE = 48, 4  # In an index, besides two copies of the record.
_ROUNDING = 1 - 1e-12


@dataclass(frozen=True, eq=False)
class Atlas:
    """`like` has the features of the rows, and no rows. It is small enough to go to every task."""

    folder: Path
    like: Matrix
    distance: Distance
    boxes: Floats  # Region, coordinate, side.
    sites: tuple[int, ...]  # How many distinct rows each region has.

    def __len__(self) -> int:
        return len(self.boxes)

    def path(self, what: str, number: int) -> Path:
        return self.folder / f"{what}-{number}"

    def open(self, number: int) -> Region:
        region: Region = load(self.path("region", number))
        return region

    def within_reach(
        self, data: Matrix, radii: Floats, home: int | None
    ) -> Iterator[tuple[int, Ints]]:
        """Other regions, nearest first, with the rows whose radii (totals) reach their boxes.

        The caller may lower `radii` in place as it goes.
        """
        points, formula = self.distance.points(data), self.distance.formula
        nearness = np.empty(len(self))
        _gaps_of_one(formula, points, len(data) // 2, self.boxes, nearness)
        rows = np.empty(len(data), np.int64)
        for number in np.argsort(nearness).tolist():
            if number != home and (
                count := _reach(formula, points, radii, self.boxes[number], rows)
            ):
                yield number, rows[:count].copy()

    def complete(self, data: Matrix, totals: Floats, home: int | None, distinct: bool) -> Floats:
        """From each row's least totals in its `home` region to its least in all regions."""
        width, radii = totals.shape[1], totals[:, -1].copy()
        for number, rows in self.within_reach(data, radii, home):
            region = self.open(number)
            route = region.index.route_of(data.take(rows))
            rows = rows[route.rows]
            both = np.hstack([totals[rows], region.totals(route, width, distinct)])
            totals[rows] = np.sort(both, axis=1)[:, :width]
            radii[rows] = totals[rows, -1]
        return totals

    def around(self, records: Records, width: int, distinct: bool) -> Records:
        """All that is needed to explain these rows: their `width` nearest rows or sites."""
        data = as_matrix(records, self.like)
        least = self.complete(data, np.full((len(data), width), np.inf), None, distinct)
        radii, near = least[:, -1] * (1 + TIE_TOLERANCE), [records[:0]]
        for number, rows in self.within_reach(data, radii, None):
            region = self.open(number)
            route = region.index.route_of(data.take(rows))
            found = region.nearest(route, width)
            inside = (found.totals <= radii[rows[route.rows], None]) & (found.sites >= 0)
            firsts = region.index.sites.rows[np.unique(found.sites[inside])]
            if len(firsts) and len(region.index.sites.rows) < len(region.keys):
                firsts = np.concatenate([region.index.copies_of(row)[:width] for row in firsts])
            near.append(region.records(firsts))
        return join(near)


def plan_spill(job: Job, sample: Matrix, distance: Distance, rows: int, least: int) -> Spiller:
    """Regions that fit in memory, each with at least `least` rows."""
    like = sample.take(slice(0))
    like.features = tuple(replace(f, labels=()) if f.labels else f for f in like.features)
    regions = rows / region_rows(job, like, rows)
    cuts = learn_cuts(distance.points(sample), distance.formula, regions, least)
    return Spiller(job.scratch / "part", like, distance, cuts)


def region_rows(job: Job, like: Matrix, rows: int) -> int:
    record = like.number_count * like.numbers.itemsize + like.codes.shape[1] * 4
    each = _BYTES_OF_A_ROW + 2 * record + _BYTES_OF_A_COORDINATE * len(like.features)
    return max(job.region_bytes(rows * each) // each, 1)


def build_atlas(
    job: Job, spill: Spill, copies_kept: int, look: Callable[[Region], Result]
) -> tuple[Atlas, list[Result]]:
    """Index and save each region, and `look` at it while it is in memory."""
    spiller, regions = spill.spiller, spill.spiller.cuts.regions
    atlas = Atlas(job.scratch, spiller.like, spiller.distance, np.empty(0), ())
    room = 3 * region_rows(job, spiller.like, int(spill.counts.sum())) // 2
    build = partial(_build, atlas, spiller, room, copies_kept, look)
    built = job.map(build, enumerate(spill.pieces()), regions, "Indexing")
    boxes, sites, sizes, seen = zip(*built, strict=True)
    job.passes += 1
    job.scratch_bytes += spill.size + sum(sizes)
    spill.remove()
    return replace(atlas, boxes=np.array(boxes), sites=sites), list(seen)


def _build(
    atlas: Atlas,
    spiller: Spiller,
    room: int,
    copies_kept: int,
    look: Callable[[Region], Any],
    number: int,
    pieces: Ints,
) -> tuple[Floats, int, int, Any]:
    with written(atlas.path("spares", number)) as spares:
        rows = spiller.read(pieces)
        region = gather_region(rows, atlas.like, atlas.distance, room, copies_kept, spares)
    seen = look(region)
    size = save(region, atlas.path("region", number))
    return region.box(), len(region.index.sites.rows), size, seen


@routine(inline=True)
def _gap(formula: Formula, points: Points, row: int, box: Floats) -> float:
    """No row in the box has a lower total from this one."""
    width, total = len(formula.factor), 0.0
    for j in range(width):
        value = np.float64(points.numbers[row, j])
        if value != value:
            total += 0.0 if box[j, _BLANK] else formula.charge[j]
            continue
        gap = max(box[j, _LOW] - value, value - box[j, _HIGH], 0.0) * formula.factor[j]
        term = gap * gap if formula.squared else gap
        total += min(term, formula.charge[j]) if box[j, _BLANK] else term
    for j in range(width, len(box)):
        code = points.codes[row, j - width]
        total += formula.charge[j] * (code < box[j, _LOW] or code > box[j, _HIGH])
    return total * _ROUNDING


@kernel(allocates=False)
def _gaps_of_one(formula: Formula, points: Points, row: int, boxes: Floats, gaps: Floats) -> None:
    for number in range(len(boxes)):
        gaps[number] = _gap(formula, points, row, boxes[number])


@kernel(allocates=False)
def _reach(formula: Formula, points: Points, radii: Floats, box: Floats, rows: Ints) -> int:
    count = 0
    for row in range(len(radii)):
        rows[count] = row
        count += _gap(formula, points, row, box) <= radii[row]
    return count
