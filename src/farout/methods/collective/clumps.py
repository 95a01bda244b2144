"""Discovered groups: clumps in the neighbour graph that are far tighter than their surroundings."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from farout.methods.evidence import Explanation, Remark, explain_rows
from farout.methods.requirements import require, require_shapes
from farout.neighbors.distance import Distance
from farout.neighbors.graph import Graph
from farout.neighbors.index import Index
from farout.neighbors.links import Links
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel, routine
from farout.table.display import describe_value
from farout.table.matrix import Matrix

_K = 10
_MOST_LINKS = 4 * _K  # Beyond this many, a row's links are ties that say little.
_SMALLEST = 3
_GRAIN = 2.0**-26  # Sums of its multiples are exact, in whatever order the links come.
_LEVELS = np.log(1.3) * np.append(np.arange(-48, -12, 3), np.arange(-12, 13))


class Web(NamedTuple):
    """The graph among sites. Lengths and spacings are logarithms."""

    ends: Ints  # Two by links.
    lengths: Floats
    spacings: Floats  # The distance from each site to its second nearest row.
    copies: Ints
    dimension: float  # Rows within a distance grow with this power of it.


@dataclass(eq=False)
class Clumps:
    index: Index
    clump_of_row: Ints  # -1 for none. Clumps are numbered from the highest score down.
    scores: Floats
    tightness: Floats
    reach: Floats  # A new row this near to a member is one too.

    @classmethod
    def of(cls, data: Matrix, largest: float) -> "Clumps":
        index = Index(data, Distance.of(data))
        index.require_rows(1)
        labels = np.full(len(index.sites.rows), -1)
        found: list[list[float]] = []
        if len(labels) > _SMALLEST:
            for *measures, sites in _candidates(_web(index), largest * len(data)):
                if labels[sites].max() < 0:
                    labels[sites] = len(found)
                    found.append(measures)
        return cls(index, labels[index.site_of_row], *np.reshape(found, (-1, 3)).T.copy())

    def assign(self, data: Matrix) -> Ints:
        """Each row's clump, or -1."""
        if data is self.index.data:
            return self.clump_of_row
        rows, fitted = np.arange(len(data)), self.index.data
        nearest = self.index.nearest_rows(replace(data, foreign=True), rows, 1)
        clumps = self.clump_of_row[nearest[:, 0]]
        rows = rows[clumps >= 0]
        squares = self.index.distance.terms(data, rows, fitted, nearest[rows]).sum(axis=(1, 2))
        clumps[rows[np.sqrt(squares) > self.reach[clumps[rows]]]] = -1
        return clumps

    def explain(self, data: Matrix, members: Ints, clump: int) -> Explanation:
        """Columns share the score by how much narrower the clump is in each than the table."""
        fitted = self.index.data
        own = fitted.take(np.flatnonzero(self.clump_of_row == clump))
        whole = fitted.summary.deviation
        narrowness = np.log((whole + 1e-150) / (own.summary.deviation + 1e-3 * whole + 1e-150))
        modes = [int(np.bincount(codes + 1).argmax()) - 1 for codes in own.codes.T]
        inside, outside = (own.codes == modes).mean(axis=0), (fitted.codes == modes).mean(axis=0)
        sizes = np.maximum(np.append(narrowness, np.log(inside / outside)), 0) * data.weights
        sizes *= self.scores[clump] / (sizes.sum() or 1)

        def usual(_: int, position: int) -> Remark:
            feature, category = data.features[position], position - data.number_count
            if category >= 0:
                label = describe_value(feature, modes[category])
                return Remark(f"{inside[category]:.0%} of the clump's rows have {label}")
            if own.summary.blanks[position] == len(own):
                return Remark("so it is throughout the clump")
            ends = own.summary.low[position], own.summary.high[position]
            span = " to ".join(dict.fromkeys(describe_value(feature, end) for end in ends))
            return Remark(f"the clump's rows have {span}")

        (inner,) = explain_rows(data, members[:1], sizes[None], usual)
        times = self.tightness[clump]
        summary = (
            f"a clump of {len(own):,} rows, {times:,.{int(times < 10)}f} times closer together "
            "than the rows around it"
        )
        return Explanation(inner.contributions, inner.evidence, None, summary)

    def check(self, like: Matrix) -> None:
        require(self.index.data.features == like.features and self.scores.ndim == 1)
        require_shapes(self.scores.shape, self.tightness, self.reach)
        require_shapes((len(self.index.data),), self.clump_of_row)
        require(self.clump_of_row.min() >= -1 and self.clump_of_row.max() < len(self.scores))


def _web(index: Index) -> Web:
    graph, site_of, parts = Graph(index, _K), index.site_of_row, []
    copies = index.sites.copies.astype(np.int64)
    first, second = np.empty(len(copies)), np.empty(len(copies))

    def keep(links: Links) -> None:
        firsts, sites = links.starts[:-1], site_of[links.sources]
        apart = np.where(links.distances > 0, links.distances, np.inf)
        first[sites] = np.minimum.reduceat(apart, firsts)
        is_nearest = apart <= links.for_links(first[sites])
        beyond = np.minimum.reduceat(np.where(is_nearest, np.inf, apart), firsts)
        rows = np.add.reduceat(links.counts * (is_nearest | (links.distances == 0)), firsts)
        second[sites] = np.where((rows > 1) | np.isinf(beyond), first[sites], beyond)
        limits = np.where(np.diff(links.starts) > _MOST_LINKS, 1 - 1e-6, 1 + 1e-6)
        kept = apart < links.for_links(limits * graph.k_distance[links.sources])
        ends = np.array([links.for_links(sites)[kept], site_of[links.neighbors[kept]]])
        parts.append((ends, np.log(apart[kept])))

    kth = graph.k_distance[index.sites.rows]
    graph.visit(keep)
    second = np.where(np.isfinite(second), second, 1.0)
    growth = float(np.median(np.log(np.maximum(kth / second, 1))))
    dimension = min(max(math.log(_K / 1.7) / max(growth, 1e-9), 1), index.distance.charge.size)
    # Copies are taken to be spread over the finest step that the values can show.
    blur = np.minimum(second, _resolution(index)) * (2 / copies) ** (1 / dimension)
    spacings = np.log(np.where(copies >= _SMALLEST, blur, second))
    spacings = np.round(spacings / _GRAIN) * _GRAIN
    ends, lengths = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    return Web(ends, lengths, spacings, copies, dimension)


def _resolution(index: Index) -> float:
    """The usual distance between neighbouring values, in the column where it is least."""
    steps = [math.inf]
    for values, factor in zip(index.data.numbers.T, index.distance.factor, strict=True):
        gaps = np.diff(np.sort(values))
        if len(gaps := gaps[gaps > 0]):
            steps.append(float(np.median(gaps)) * factor)
    return max(min(steps), 1e-150)


def _candidates(web: Web, most_rows: float) -> list[tuple[float, float, float, Ints]]:
    """The score, tightness, reach and sites of the pieces that the graph falls into, best first.

    At each level, links join sites if the link and both spacings are no longer than that.
    """
    usual, total = float(np.median(web.spacings)), web.copies.sum()
    levels = usual + _LEVELS + 1e-6  # Off the median, with which many lengths may tie.
    joins = levels.searchsorted(np.maximum(web.lengths, web.spacings[web.ends].max(axis=0)))
    joins, parents, found = joins.astype(np.int8), np.arange(len(web.copies)), []
    for number, level in enumerate(levels):
        if number and not (joins == number).any():
            continue
        sums = np.zeros((len(parents), 4))
        _join_and_sum(web, joins, number, parents, sums)
        roots = np.flatnonzero((sums[:, 0] >= _SMALLEST) & (sums[:, 0] <= most_rows))
        rows, inner, links, outer = sums[roots].T
        inner, outer = inner / rows, (outer + usual) / (links + 1)
        # By chance, each further row is t times closer once in t^dimension, from any of the rows.
        chance = (math.log(total) + 2) / (rows - 1) + 1 + 2 / np.sqrt(links / 3 + 1)
        scores = outer - inner - chance / web.dimension
        passed = np.flatnonzero(scores > 0)
        pieces = np.flatnonzero(np.isin(parents, roots[passed]))
        pieces = pieces[np.argsort(parents[pieces], kind="stable")]
        cuts = parents[pieces].searchsorted(roots[passed])
        for at, sites in zip(passed, np.split(pieces, cuts)[1:], strict=True):
            # Rows of the surroundings that happen to touch a large clump are not of it.
            sites = sites[web.spacings[sites] < outer[at] - 0.25 * (outer[at] - inner[at])]
            if web.copies[sites].sum() >= _SMALLEST:
                reach = math.exp(min(level, (inner[at] + outer[at]) / 2))
                found.append((scores[at], math.exp(outer[at] - inner[at]), reach, sites))
    return sorted(found, key=lambda each: -round(each[0], 9))


@kernel(allocates=False)
def _join_and_sum(web: Web, joins: Ints, level: int, parents: Ints, sums: Floats) -> None:
    """Join the links of a level, and leave each site pointing at the root of its piece.

    A root's `sums` are its rows, their spacings, its links outwards, and the spacings there.
    """
    for link in range(len(joins)):
        if joins[link] == level:
            one, other = _root(parents, web.ends[0, link]), _root(parents, web.ends[1, link])
            parents[max(one, other)] = min(one, other)
    for site in range(len(parents)):
        root = parents[site] = parents[parents[site]]
        sums[root, 0] += web.copies[site]
        sums[root, 1] += web.copies[site] * web.spacings[site]
    for link in range(len(joins)):
        if joins[link] > level:
            for side in range(2):
                here, there = web.ends[side, link], web.ends[1 - side, link]
                if parents[here] != parents[there]:
                    sums[parents[here], 2] += 1
                    sums[parents[here], 3] += web.spacings[there]


@routine
def _root(parents: Ints, site: int) -> int:
    while parents[site] != site:
        parents[site] = parents[parents[site]]
        site = parents[site]
    return site
