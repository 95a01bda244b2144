"""Orca's search on files that do not fit in memory, in two passes whatever the order of rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from farout.neighbors.index import Index
from farout.orca import inputs
from farout.orca.search import Outliers, Settings, described, orca_distance
from farout.orca.weights import Weights
from farout.runtime.arrays import Ints
from farout.scale.atlas import plan_spill
from farout.scale.job import Job
from farout.scale.spill import Spill, Spiller, as_matrix, as_records, in_key_order, join
from farout.scale.top import Search, top_rows
from farout.table.matrix import Matrix
from farout.table.orca_binary import read_orca_binary, read_orca_header

_PLACES_SAMPLED, _ROWS_AT_A_PLACE = 1024, 32
_POSITION_BITS = 32


def find_in_parts(
    job: Job, test: str, reference: str, weights: Weights, same: bool, settings: Settings
) -> Outliers:
    rows = read_orca_header(reference).rows
    length = max(_ROWS_AT_A_PLACE, settings.k // 16)
    places = range(0, rows, max(rows // _PLACES_SAMPLED, length))
    like = _read(reference, weights.names, settings.marker, 0, 1)[1]
    runs = (_read(reference, weights.names, settings.marker, at, at + length) for at in places)
    sample = as_matrix(join(as_records(*run, np.float32) for run in runs), like)
    distance = orca_distance(weights.values, sample.number_count, settings)
    spiller = plan_spill(job, sample, distance, rows, settings.k + 2)
    spill = _spill(job, spiller, reference, weights, settings)
    other = replace(spiller, stem=job.scratch / "tested")
    tested = None if same else _spill(job, other, test, weights, settings)
    search = Search(
        settings.n,
        settings.k,
        settings.summed,
        settings.floor,
        settings.first_batch,
        settings.batch,
    )
    atlas, (records, means) = top_rows(job, spill, search, tested)
    if not len(records):
        return Outliers(records["key"], means, np.empty((0, settings.k), int), None, weights.names)
    near = in_key_order(
        join([atlas.around(records, settings.k + same, False), records[: same * len(records)]])
    )
    index = Index(as_matrix(near, like), distance)
    data = index.data if same else as_matrix(records, like, foreign=True)
    keys = near["key"] if same else records["key"]
    own = np.searchsorted(keys, records["key"]) if same else np.arange(len(records))
    neighbors = index.nearest_rows(data, own, settings.k)
    found = described(index, data, own, means, neighbors, settings, weights.names)
    return found._replace(
        ids=keys[found.ids] >> _POSITION_BITS,
        neighbors=near["key"][found.neighbors] >> _POSITION_BITS,
    )


def _spill(job: Job, spiller: Spiller, path: str, weights: Weights, settings: Settings) -> Spill:
    header = read_orca_header(path)
    row_bytes = 4 * header.row_words
    step = max(job.part_bytes(header.rows * row_bytes) // row_bytes, 1)
    tasks = [
        (number, start, start + step) for number, start in enumerate(range(0, header.rows, step))
    ]
    write = partial(_write, spiller, path, weights.names, settings.marker)
    counts = np.array(list(job.map(write, tasks, len(tasks), "Sorting")))
    return Spill(spiller, np.arange(len(tasks)), counts)


def _read(path: str, names: list[str], marker: float, start: int, stop: int) -> tuple[Ints, Matrix]:
    """Rows with keys that put them in order of ID, as the search in memory has them."""
    rows = read_orca_binary(path, start, stop)
    keys = rows.ids.astype(np.int64) << _POSITION_BITS | np.arange(start, start + len(rows))
    return keys, inputs.as_matrix(rows, path, names, marker)


def _write(
    spiller: Spiller, path: str, names: list[str], marker: float, number: int, start: int, stop: int
) -> Ints:
    return spiller.write(number, *_read(path, names, marker, start, stop))
