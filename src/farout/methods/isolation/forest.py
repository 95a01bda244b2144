"""A forest of isolation trees over numbers and groups of categories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farout.methods.isolation.growing import (
    FEATURE,
    OWNER,
    RIGHT,
    TEST,
    THRESHOLD,
    expected_paths,
    grow_trees,
)
from farout.methods.isolation.walking import TILE, fill_tiles, follow, sweep
from farout.methods.requirements import require, require_shapes
from farout.neighbors.tree import aligned
from farout.runtime.arrays import Floats, Ints, frozen
from farout.runtime.blocks import run_blocks
from farout.table.matrix import Matrix

_ROWS_GROWN_IN_A_BLOCK = 1 << 13
_BLOCK_VALUES = 1 << 18
_BLOCK_NODE_TILES = 1 << 19
_MOST_NODES_SWEPT = 600  # A sweep's cost grows with a tree's nodes, and a path's with its depth.
_LEAST_SPAN = 1e-270  # Keeps the stretch finite.
_STRETCHED_RANGE = 1e30  # Near the top of float32, so that one huge value blurs no small ones.


@dataclass(eq=False)
class Forest:
    """Nodes are as `growing` describes them, but FEATURE is a position in `used`."""

    used: Ints  # The features that any node tests, ascending.
    origin: Floats  # These two take the used numbers to float32 with little loss.
    stretch: Floats
    links: Ints
    reals: Floats

    @classmethod
    def grow(cls, data: Matrix, groups: Ints, trees: int, size: int, seed: int) -> "Forest":
        summary, rows = data.summary, len(data)
        varies = (summary.high > summary.low) | ((summary.blanks > 0) & (summary.blanks < rows))
        weights = data.weights * np.append(varies, np.ones(groups.shape[1]))
        rare_blanks = summary.blanks * size < rows
        expected = expected_paths(size)
        random = np.random.default_rng(seed)
        samples, seeds = (
            _draw_samples(rows, trees, size, random),
            random.integers(2**63, size=trees),
        )

        def grow_block(start: int, stop: int) -> tuple[Ints, Floats]:
            room = 3 * size * (stop - start)
            links, reals = np.zeros((room, 4), np.int64), np.zeros((room, 4))
            plan = samples[start:stop], seeds[start:stop]
            count = grow_trees(
                data.numbers, groups, weights, rare_blanks, expected, *plan, links, reals
            )
            return links[:count].copy(), reals[:count].copy()

        parts = run_blocks(grow_block, trees, _ROWS_GROWN_IN_A_BLOCK // size, "Growing trees")
        links, reals = (np.concatenate(tables) for tables in zip(*parts, strict=True))
        tests = links[:, OWNER] >= 0
        is_used = np.bincount(links[tests, FEATURE], minlength=len(weights)) > 0
        links[:, FEATURE] = np.where(tests, is_used.cumsum()[links[:, FEATURE]] - 1, 0)
        used = np.flatnonzero(is_used)
        numbers = used[used < data.number_count]
        span = (summary.high - summary.low)[numbers]
        stretch = _STRETCHED_RANGE / np.where(span > 0, np.maximum(span, _LEAST_SPAN), 1)
        return cls(used, summary.typical[numbers], stretch, links, reals)

    def savings(self, numbers: Floats, groups: Ints) -> Floats:
        """How much shorter each row's mean path is than that of an average row."""
        trees = len(self._roots) - 1
        swept = len(self.links) <= _MOST_NODES_SWEPT * trees
        nodes = len(self.origin), self.links, self.reals, self._limits
        savings = np.zeros(-(-len(numbers) // TILE) * TILE)

        def walk_block(start: int, stop: int) -> None:
            tiles = self._tiles(numbers[start:stop], groups[start:stop])
            if swept:
                totals = savings[start : start + len(tiles) * TILE].reshape(-1, TILE)
                sweep(tiles, *nodes, _zeros(TILE).view(np.int32), totals)
            else:
                follow(tiles, *nodes, self._roots, savings[start:stop], np.zeros((0, 0)))

        tiles = min(
            _BLOCK_VALUES // (TILE * len(self.used) + 1), _BLOCK_NODE_TILES // len(self.links)
        )
        tiles = max(min(tiles, len(numbers) // (8 * TILE)), 1)
        run_blocks(walk_block, len(numbers), tiles * TILE, "Scoring")
        return savings[: len(numbers)] / trees

    def savings_by_feature(self, numbers: Floats, groups: Ints) -> Floats:
        """`savings`, shared out among the features whose splits made them."""
        by_slot = np.zeros((len(numbers), len(self.used)))
        nodes = len(self.origin), self.links, self.reals, self._limits
        follow(self._tiles(numbers, groups), *nodes, self._roots, np.zeros(len(numbers)), by_slot)
        savings = np.zeros((len(numbers), numbers.shape[1] + groups.shape[1]))
        savings[:, self.used] = by_slot / (len(self._roots) - 1)
        return savings

    def check(self, like: Matrix) -> None:
        used, links = self.used, self.links
        require(used.ndim == 1 and used.dtype == links.dtype == np.int64)
        require(np.all(np.diff(used, prepend=-1, append=len(like.features)) > 0))
        require_shapes((int(np.sum(used < like.number_count)),), self.origin, self.stretch)
        require_shapes((len(links), 4), links, self.reals)
        require(len(links) and links[0, OWNER] < 0 and np.all(links[:, OWNER] >= -1))
        tests = links[:, OWNER] >= 0
        require(np.all(((links[:, FEATURE] >= 0) & (links[:, FEATURE] < len(used)))[tests]))
        within_tree = np.arange(len(links)) - np.repeat(self._roots[:-1], np.diff(self._roots))
        require(np.all((links[:, RIGHT] > within_tree) & (links[:, RIGHT] <= len(links))))

    @cached_property
    def _roots(self) -> Ints:
        return np.append(np.flatnonzero(self.links[:, OWNER] < 0), len(self.links))

    @cached_property
    def _limits(self) -> Floats:
        """A tile's number turns right at a node if, times the node's sign, it is above this."""
        slots = np.minimum(self.links[:, FEATURE], len(self.origin))
        origin, stretch = np.append(self.origin, 0)[slots], np.append(self.stretch, 0)[slots]
        # Only a node that tests no number can overflow, and its limit is never needed.
        with np.errstate(over="ignore"):
            limits = ((self.reals[:, THRESHOLD] - origin) * stretch).astype(np.float32)
        return np.where(self.links[:, TEST] < 0, np.nextafter(-limits, -np.inf), limits)

    def _tiles(self, numbers: Floats, groups: Ints) -> Floats:
        count, width = -(-len(numbers) // TILE), len(self.origin)
        tiles = _zeros(count * len(self.used) * TILE)
        tiles = tiles.reshape(count, len(self.used), TILE)
        fill_tiles(frozen(numbers), self.used[:width], self.origin, self.stretch, tiles)
        if len(categories := self.used[width:] - numbers.shape[1]):
            padded = np.zeros((count * TILE, len(categories)), groups.dtype)
            padded[: len(groups)] = groups[:, categories]
            tiles[:, width:] = padded.reshape(count, TILE, len(categories)).transpose(0, 2, 1)
        return tiles


def _draw_samples(rows: int, trees: int, size: int, random: np.random.Generator) -> Ints:
    """For each tree, one row from each of `size` stretches that begin at a random row."""
    edges = np.arange(size + 1) * rows // size
    picks = edges[:-1] + (random.random((trees, size)) * np.diff(edges)).astype(np.int64)
    picks += random.integers(rows, size=(trees, 1))
    return picks - rows * (picks >= rows)


def _zeros(count: int) -> Floats:
    room = aligned((count,))
    room.fill(0)
    return room
