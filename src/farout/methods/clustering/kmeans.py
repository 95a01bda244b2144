"""k-means over numbers, blanks and categories, with the same result on any number of threads."""

import math

import numpy as np

from farout.methods.clustering.centres import Centres
from farout.methods.clustering.embedding import Embedding, Vectors
from farout.methods.clustering.passes import add_members
from farout.runtime.arrays import Ints, frozen
from farout.runtime.errors import FaroutError

_SEEDING_ROWS = 8192
_MOST_ROUNDS = 300
_ROUNDS_AFTER_SAMPLE = 5
_SETTLED = 1e-4  # Centres have stopped when their squared moves sum to this share of the variance.
_MOST_WORK = 2e10  # Of one round.


def k_means(embedding: Embedding, vectors: Vectors, count: int, seed: int) -> tuple[Centres, Ints]:
    """Up to `count` centres, none without rows, and the nearest to each row.

    A large table is first clustered on a sample, so that few rounds need all its rows.
    """
    rows, random = len(vectors.strays), np.random.default_rng(seed)
    count = min(count, rows)
    most = int(_MOST_WORK / rows / (len(vectors.numbers) + len(vectors.slots) + 2))
    if count > max(most, 8):
        raise FaroutError(
            f"{count:,} clusters of {rows:,} rows would take too long. Ask for {max(most, 8):,} "
            "or fewer."
        )
    sample, size = vectors, max(_SEEDING_ROWS, 16 * count)
    if rows > 2 * size:
        sample = vectors.take(np.sort(random.choice(rows, size, replace=False)))
    everyone = np.zeros(len(sample.strays), np.int32)
    variance = np.mean(Centres.of(embedding, sample, everyone, 1).squares(sample))
    tolerance = _SETTLED * float(variance) / (len(vectors.numbers) + len(vectors.slots))
    seeds = _seeds(embedding, sample, count, random)
    centres, groups = _settle(seeds, sample, tolerance, _MOST_ROUNDS)
    if sample is not vectors:
        centres, groups = _settle(centres, vectors, tolerance, _ROUNDS_AFTER_SAMPLE)
    used = np.bincount(groups, minlength=len(centres)) > 0
    if used.all():
        return centres, groups
    return centres.take(np.flatnonzero(used)), (np.cumsum(used) - 1)[groups]


def _seeds(
    embedding: Embedding, vectors: Vectors, count: int, random: np.random.Generator
) -> Centres:
    """Greedy k-means++: of a few rows drawn by squared distance, the one that helps most."""

    def at(rows: Ints) -> Centres:
        return Centres.of(embedding, vectors.take(rows), np.arange(len(rows)), len(rows))

    chosen = [int(random.integers(len(vectors.strays)))]
    squares = at(np.array(chosen)).squares(vectors)[0]
    while len(chosen) < count and squares.any():
        running = np.cumsum(squares)
        drawn = running.searchsorted(random.random(2 + int(math.log(count))) * running[-1])
        outcomes = at(drawn).squares(vectors)
        totals = np.minimum(outcomes, squares, out=outcomes).sum(axis=1)
        best = int(np.argmax(totals <= totals.min() * (1 + 1e-9)))  # The first of equals.
        chosen.append(int(drawn[best]))
        squares = outcomes[best]
    return at(np.array(chosen))


def _settle(
    centres: Centres, vectors: Vectors, tolerance: float, rounds: int
) -> tuple[Centres, Ints]:
    """Lloyd's rounds. Only rows that change cluster touch the sums."""
    sums, counts = np.zeros_like(centres.means), np.zeros_like(centres.shares)
    sizes = np.zeros(len(centres))
    before: Ints = np.full(len(vectors.strays), -1, np.int32)
    groups = centres.nearest(vectors)[0]
    for _ in range(rounds):
        add_members(vectors, frozen(before), frozen(groups), sums, counts, sizes)
        divisors, empty = np.maximum(sizes, 1)[:, None], sizes == 0
        means, shares = sums / divisors, counts / divisors
        means[empty], shares[empty] = centres.means[empty], centres.shares[empty]
        moved = np.sum((means - centres.means) ** 2) + np.sum((shares - centres.shares) ** 2)
        centres = Centres(centres.embedding, means, shares)
        before, groups = groups, centres.nearest(vectors)[0]
        if moved <= tolerance:
            break
    return centres, groups
