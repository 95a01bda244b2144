"""The centres of groups of rows, and each row's distance from them."""

from collections.abc import Sized
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farout.methods.clustering.embedding import Embedding, Vectors
from farout.methods.clustering.passes import add_members, add_squares, find_nearest, measure_to_own
from farout.methods.evidence import Between, Explanation, OneOf, Usual, explain_rows
from farout.runtime.arrays import Floats, Ints, frozen
from farout.runtime.blocks import run_blocks
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_BLOCK_WORK = 1 << 21
_MOST_ENTRIES = 1 << 27
_USUAL_DEVIATIONS = 2


@dataclass(eq=False)
class Centres:
    """A centre is a mean vector: the mean of each number, and the share of each category value."""

    embedding: Embedding
    means: Floats  # Centre, coordinate.
    shares: Floats  # Centre, slot.

    @classmethod
    def of(cls, embedding: Embedding, vectors: Vectors, groups: Ints, count: int) -> "Centres":
        """The centres of groups numbered below `count`. A row of group -1 is in none."""
        if count * (embedding.width + embedding.slot_count) > _MOST_ENTRIES:
            raise FaroutError(
                f"{count:,} clusters over so many columns and category values need too much "
                "memory. Use fewer clusters, or ignore the column with the most values."
            )
        means, shares = np.zeros((count, embedding.width)), np.zeros((count, embedding.slot_count))
        sizes, before = np.zeros(count), frozen(np.full(len(groups), -1), np.int32)
        add_members(vectors, before, frozen(groups, np.int32), means, shares, sizes)
        sizes = np.maximum(sizes, 1)[:, None]
        return cls(embedding, means / sizes, shares / sizes)

    def __len__(self) -> int:
        return len(self.means)

    def take(self, chosen: Ints) -> "Centres":
        return replace(self, means=self.means[chosen], shares=self.shares[chosen])

    def nearest(self, vectors: Vectors, radii: Floats | None = None) -> tuple[Ints, Floats]:
        """Each row's nearest centre and its distance, in units of the centre's radius if given."""
        rows, costs = len(vectors.strays), self._costs(vectors)
        gains = frozen(np.ones(len(self)) if radii is None else radii**-2.0)
        nearest, squares = np.empty(rows, np.int32), np.empty(rows)

        def find(start: int, stop: int) -> None:
            block = slice(start, stop)
            find_nearest(vectors, *costs, gains, start, nearest[block], squares[block])

        work = len(self) * (len(vectors.numbers) + len(vectors.slots) + 2)
        run_blocks(find, rows, 256 + _BLOCK_WORK // work, "Measuring to centres")
        return nearest, np.sqrt(squares, out=squares)

    def squares(self, vectors: Vectors) -> Floats:
        """The squared distances from a few centres: centres by rows."""
        (means, costs), gains = self._costs(vectors), frozen(np.ones(1))
        squares = np.empty((len(self), len(vectors.strays)))
        unused = np.empty(squares.shape[1], np.int32)
        for i, line in enumerate(squares):
            find_nearest(vectors, means[i : i + 1], costs[i : i + 1], gains, 0, unused, line)
        return squares

    def distances(self, vectors: Vectors, own: Ints) -> Floats:
        """Each row's distance from one centre."""
        squares = np.empty(len(own))
        measure_to_own(vectors, *self._costs(vectors), frozen(own, np.int32), squares)
        return np.sqrt(squares, out=squares)

    def deviations(self, vectors: Vectors, groups: Ints) -> Floats:
        """Each group's standard deviation in each coordinate."""
        squares = np.zeros_like(self.means)
        add_squares(vectors.numbers, frozen(self.means), frozen(groups, np.int32), squares)
        return np.sqrt(squares / np.bincount(groups + 1)[1:, None])

    def explain(
        self, data: Matrix, rows: Ints, own: Ints, deviations: Floats, summaries: list[str]
    ) -> list[Explanation]:
        """Each feature's part of the distance from a centre, beside that centre's usual values."""
        embedding, chosen = self.embedding, data.take(rows)
        vectors, first_slots = embedding.vectors(chosen), embedding.first_slots
        of_categories = self._costs(vectors)[1][own, vectors.slots]
        terms = embedding.by_feature(
            chosen, (vectors.numbers - self.means[own].T) ** 2, of_categories
        )
        lengths = np.sqrt(terms.sum(axis=1, keepdims=True))

        def usual(i: int, position: int) -> Usual:
            if (category := position - data.number_count) >= 0:
                shares = self.shares[own[i], first_slots[category] + 1 : first_slots[category + 1]]
                commonest = np.argsort(-shares, kind="stable")[:3]
                return OneOf(tuple(commonest[shares[commonest] >= shares.max() / 2].tolist()))
            factor = embedding.factor[position]
            middle = embedding.origin[position] + self.means[own[i], position] / factor
            reach = _USUAL_DEVIATIONS * deviations[own[i], position] / factor
            return Between(float(middle - reach), float(middle + reach))

        explanations = explain_rows(data, rows, terms / np.where(lengths > 0, lengths, 1), usual)
        return [
            replace(explanation, summary=summary)
            for explanation, summary in zip(explanations, summaries, strict=True)
        ]

    def check(self, like: Matrix, *per_centre: Sized) -> None:
        self.embedding.check(like)
        if not (
            len(self)
            and self.means.shape == (len(self), self.embedding.width)
            and self.shares.shape == (len(self), self.embedding.slot_count)
            and all(len(values) == len(self) for values in per_centre)
        ):
            raise ValueError("the centres are for other columns")

    def _costs(self, vectors: Vectors) -> tuple[Floats, Floats]:
        """The means, and what each category value adds to the squared distance from each centre."""
        if not len(vectors.sizes):
            return frozen(self.means, np.float64), frozen(self.shares, np.float64)
        sizes = np.repeat(vectors.sizes, np.diff(self.embedding.first_slots))
        return frozen(self.means, np.float64), frozen(self._unit_costs * sizes, np.float64)

    @cached_property
    def _unit_costs(self) -> Floats:
        first_slots = self.embedding.first_slots
        if len(first_slots) == 1:
            return self.shares
        squares = np.add.reduceat(self.shares**2, first_slots[:-1], axis=1)
        return np.maximum(1 - 2 * self.shares + np.repeat(squares, np.diff(first_slots), axis=1), 0)
