"""The linear and polynomial kernels, over numbers, blanks and categories."""

from dataclasses import dataclass

import numpy as np

from farout.methods.clustering.embedding import Embedding, Vectors
from farout.runtime.arrays import Floats
from farout.runtime.blocks import run_blocks

_BLOCK_PAIRS = 1 << 17
_LARGEST = 1e140


@dataclass(frozen=True, eq=False)
class Products:
    """The kernel (gamma x dot product + offset) to the power of degree."""

    embedding: Embedding
    gamma: float
    offset: float
    degree: int

    def between(self, left: Vectors, right: Vectors) -> Floats:
        products = left.numbers.T @ right.numbers
        for here, there, size in zip(left.slots, right.slots, left.sizes, strict=True):
            products += (here[:, None] == there) * size
        return self._raised(products)

    def with_itself(self, vectors: Vectors) -> Floats:
        squares = np.einsum("jr,jr->r", vectors.numbers, vectors.numbers)
        return self._raised(squares + vectors.sizes.sum() + vectors.strays)

    def sums(self, sources: Vectors, weights: Floats, queries: Vectors) -> Floats:
        if self.degree == 1:  # The sources act as one vector.
            totals = np.einsum("j,jr->r", sources.numbers @ weights, queries.numbers)
            for there, here, size in zip(sources.slots, queries.slots, sources.sizes, strict=True):
                totals += np.bincount(there, weights * size, self.embedding.slot_count)[here]
            return totals * self.gamma + self.offset * weights.sum()

        def add(start: int, stop: int) -> Floats:
            return self.between(queries.take(slice(start, stop)), sources) @ weights

        block = 16 + _BLOCK_PAIRS // len(weights)
        parts = run_blocks(add, len(queries.strays), block, "Summing kernels")
        return np.concatenate([np.empty(0), *parts])

    def _raised(self, products: Floats) -> Floats:
        products *= self.gamma
        products += self.offset
        if self.degree == 1:
            return products
        most = _LARGEST ** (1 / self.degree)
        powers = np.clip(products, -most, most, out=products).copy()
        for _ in range(self.degree - 1):
            powers *= products
        return powers
