"""Sums of the Gaussian kernel, exp(-gamma x distance squared), over weighted rows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from farout.neighbors.bells import MOST_HALVINGS, Bells, Sums, add_bells
from farout.neighbors.distance import Distance
from farout.neighbors.index import Index
from farout.neighbors.lanes import TILE
from farout.neighbors.walk import GROUP, new_walk
from farout.runtime.arrays import Floats, Ints, frozen
from farout.runtime.blocks import run_blocks
from farout.table.matrix import Matrix

_NEGLECTED_SHARE = 1e-11  # All the terms that a sum leaves out come to less than this of it.
_COLUMNS_PER_EXPONENTIAL = 12  # What a term costs beyond its distance.
_BLOCK_WORK = 1 << 30
_LEAST_SHARED_WORK = 1 << 22
_LEAST_WORK_OF_A_QUERY = 1 << 13
_PILOT_SHARE = 1 / 8
_LEAST_SAMPLE = 2048


@dataclass(eq=False)
class GaussianSum:
    """A bell of some weight on each row of an index.

    `own_weights` is the part of a row's weight that it leaves out when it is the query.
    """

    index: Index
    gamma: float
    weights: Floats
    own_weights: Floats | None = None

    @classmethod
    def over(
        cls, data: Matrix, gamma: float, weights: Floats, own_weights: Floats | None = None
    ) -> "GaussianSum":
        return cls(Index(data, Distance.of(data)), gamma, weights, own_weights)

    def values(self, data: Matrix) -> Floats:
        """The sum at each row. Weights may have either sign."""
        scaled, shifts, _ = self._sums(data)
        return scaled * np.exp2(-shifts) * self._unit

    def logarithms(self, data: Matrix) -> Floats:
        """The natural logarithm of the sum at each row, however far out it is."""
        return self._logarithms(self._sums(data))

    def log_means(self, data: Matrix, count: int) -> Floats:
        """The logarithm of the mean over `count` rows, or one fewer where a row is left out."""
        sums = self._sums(data)
        return self._logarithms(sums) - np.log(count - (sums.at_site & (not data.foreign)))

    def _logarithms(self, sums: Sums) -> Floats:
        scaled, shifts, _ = sums
        # Moving whole powers of two out first keeps the digits independent of the shift.
        fractions, powers = np.frexp(np.maximum(scaled, 1e-300))
        return np.log(fractions * self._unit) + (powers - shifts) * math.log(2)

    def check(self, like: Matrix) -> None:
        """Raise ValueError unless loaded arrays fit together."""
        data = self.index.data
        own_weights = self.weights if self.own_weights is None else self.own_weights
        if not (
            self.weights.shape == own_weights.shape == (len(data),) == data.codes.shape[:1]
            and data.features == like.features
            and self.index.distance.metric == "euclidean"
            and 0 < self.gamma < math.inf
            and np.all(self.weights > 0)
        ):
            raise ValueError("the kernel's rows and weights do not match")

    @cached_property
    def _unit(self) -> float:
        """A power of two that brings the weights into the range of float32."""
        return 2.0 ** math.frexp(np.abs(self.weights).max())[1]

    @cached_property
    def _bells(self) -> Bells:
        first_site = self.index.built.tree.first_site
        at_sites = np.bincount(self.index.site_of_row, self.weights) / self._unit
        in_lanes = np.zeros((len(first_site) - 1, TILE), np.float32)
        in_lanes[np.arange(TILE) < np.diff(first_site)[:, None]] = at_sites
        sizes = np.abs(self.weights[self.weights != 0])
        reach = 1 + math.log2(sizes.sum() / _NEGLECTED_SHARE) - math.log2(sizes.min())
        return Bells(frozen(in_lanes), frozen(at_sites), self.gamma / math.log(2), reach)

    def _sums(self, data: Matrix) -> Sums:
        index, bells = self.index, self._bells
        tree, lens, _, fitted, first_copy = index.built
        if self.own_weights is not None and not data.foreign:
            others = bells.weights_at_home - self.own_weights[fitted.sites.rows] / self._unit
            bells = bells._replace(weights_at_home=frozen(others))
        route = index.route_of_sites() if data is index.data else index.route_of(data)
        sums = _new_sums(len(data))

        def add_block(start: int, stop: int) -> None:
            rows, homes = frozen(route.rows[start:stop]), frozen(route.homes[start:stop])
            part, walk = _new_sums(len(rows)), new_walk(tree)
            add_bells(
                tree, lens, route.layout, fitted, bells, route.points, rows, homes, walk, part
            )
            sums.scaled[rows], sums.shifts[rows], sums.at_site[rows] = part

        work = len(fitted.sites.rows) * _pair_work(data) + _LEAST_WORK_OF_A_QUERY
        block = min(max(len(route.rows) // 4, _LEAST_SHARED_WORK // work), _BLOCK_WORK // work)
        run_blocks(add_block, len(route.rows), (block // GROUP + 1) * GROUP, "Summing kernels")
        if len(route.rows) < len(data):
            return Sums._make(each[first_copy] for each in sums)
        return sums


class Sample(NamedTuple):
    """Distinct rows that stand for all the rows."""

    rows: Ints
    weights: Floats  # How many rows each stands for.
    chances: Floats  # The chance that each had of being drawn.


def affordable_rows(data: Matrix, work: float) -> int:
    """How many bells can be summed at every row for so much work, counted in pairs x columns."""
    return max(int(work / len(data) / _pair_work(data)), _LEAST_SAMPLE)


def sparse_first_sample(index: Index, gamma: float, size: int, seed: int) -> Sample:
    """Up to about `size` distinct rows, weighted so that sums over them are unbiased.

    Outliers are judged among the sparse rows, so those are all kept, and a row's chance falls
    with its rank in a first estimate of the density.
    """
    data, rows, copies = index.data, index.sites.rows, index.sites.copies
    if len(rows) <= size:
        return Sample(rows, copies.astype(np.float64), np.ones(len(rows)))
    random = np.random.default_rng(seed)
    ones = np.ones(int(size * _PILOT_SHARE))
    pilot = GaussianSum.over(
        data.take(random.choice(len(data), len(ones), False)), gamma, ones, ones
    )
    order = np.argsort(rows)  # Draws follow the rows, since the tree's order may follow rounding.
    rows, copies = rows[order], copies[order]
    ranks = np.empty(len(rows))
    ranks[np.argsort(pilot.logarithms(data.take(rows)), kind="stable")] = np.arange(len(rows)) + 1
    chances = np.minimum(copies * np.maximum(size / 8 / ranks, size / 2 / len(data)), 1)
    drawn = random.random(len(rows)) < chances
    return Sample(rows[drawn], copies[drawn] / chances[drawn], chances[drawn])


def total_variance(data: Matrix) -> float:
    """Half the mean squared distance between two rows, or 1 if all rows are the same."""
    summary, width = data.summary, data.number_count
    present = 1 - summary.blanks / len(data)
    of_numbers = (present * summary.deviation / data.spread) ** 2 + present * (1 - present)
    shares = (np.bincount(codes - codes.min()) / len(data) for codes in data.codes.T)
    of_categories = [(1 - each @ each) / 2 for each in shares]
    return float(of_numbers @ data.weights[:width] + data.weights[width:] @ of_categories) or 1.0


def _new_sums(queries: int) -> Sums:
    return Sums(np.zeros(queries), np.full(queries, MOST_HALVINGS), np.zeros(queries, bool))


def _pair_work(data: Matrix) -> int:
    return len(data.features) + _COLUMNS_PER_EXPONENTIAL
