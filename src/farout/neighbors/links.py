"""Neighbourhoods of varying size, laid end to end."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from farout.neighbors.exact import distance_from_total
from farout.neighbors.query import Fitted
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel

FARTHEST = 1e150  # Distances are held here, so that their squares stay finite.


class Links(NamedTuple):
    """The links from some rows to sites. A site goes by the first fitted row that is there.

    Those of `sources[i]` run from `starts[i]` to `starts[i + 1]`, in no set order. A row has a
    link of length 0 to its own site if other rows are there.
    """

    sources: Ints
    starts: Ints
    neighbors: Ints
    distances: Floats
    counts: Ints  # How many rows a link stands for. The source is never one of them.

    def mean(self, values: Floats) -> Floats:
        """Each source's mean over its neighbouring rows, of one value for each link."""
        firsts = self.starts[:-1]
        return np.add.reduceat(values * self.counts, firsts) / np.add.reduceat(self.counts, firsts)

    def for_links(self, values: NDArray[Any]) -> NDArray[Any]:
        """One value for each source, repeated for each of its links."""
        return np.repeat(values, np.diff(self.starts))


def join(
    fitted: Fitted,
    sources: Ints,
    firsts: Ints,
    sizes: Ints,
    sites: Ints,
    totals: Floats,
    leave_out: bool,
) -> Links:
    """Links from lists of sites and their totals. List i has `sizes[i]` from `firsts[i]` on."""
    room = int(sizes.sum())
    starts = np.zeros(len(sources) + 1, np.int64)
    columns = np.empty(room, np.int32), np.empty(room), np.empty(room, np.int32)
    links = Links(sources, starts, *columns)
    ending, (rows, copies) = fitted.formula.ending, fitted.sites
    _join(ending, rows, copies, firsts, sizes, sites, totals, leave_out, links)
    used = slice(starts[-1])
    return Links(sources, starts, links.neighbors[used], links.distances[used], links.counts[used])


@kernel(allocates=False)
def _join(
    ending: int,
    site_rows: Ints,
    copies: Ints,
    firsts: Ints,
    sizes: Ints,
    sites: Ints,
    totals: Floats,
    leave_out: bool,
    links: Links,
) -> None:
    used = 0
    for i in range(len(sizes)):
        itself = leave_out
        for entry in range(firsts[i], firsts[i] + sizes[i]):
            at, to = np.uint64(entry), np.uint64(used)
            site, total = np.uint32(sites[at]), totals[at]
            count = copies[site]
            if itself and total == 0:
                count -= 1
                itself = False
            links.neighbors[to], links.counts[to] = site_rows[site], count
            links.distances[to] = min(distance_from_total(ending, total), FARTHEST)
            used += count > 0
        links.starts[i + 1] = used
