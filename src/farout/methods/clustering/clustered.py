"""What the methods that start from clusters share."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from farout.methods.base import Method
from farout.methods.clustering.answers import answers_of, column_named, groups_of
from farout.methods.clustering.centres import Centres
from farout.methods.clustering.embedding import Embedding, Vectors
from farout.methods.clustering.kmeans import k_means
from farout.methods.clustering.memory import UNKNOWN, RowMemory, row_keys
from farout.methods.parameters import learned, parameter
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_USUAL_CLUSTERS = 8
_ROWS_FOR_A_CLUSTER = 10
_MOST_DENSE_VALUES = 1 << 28


@dataclass(eq=False)
class Clusters:
    """Clusters with their sizes and spreads. Given ones remember their rows."""

    centres: Centres
    sizes: Ints
    deviations: Floats
    memory: RowMemory | None  # Holds the number of clusters for a row that is in none.

    def assign(self, data: Matrix) -> tuple[Vectors, Ints, Floats]:
        """The rows as vectors, each one's cluster (-1 for noise) and its distance from there.

        A fitted row is in the cluster that it was given, and any other in the nearest.
        """
        vectors = self.centres.embedding.vectors(data)
        own, distances = self.centres.nearest(vectors)
        if self.memory is None or data.foreign:
            return vectors, own, distances
        given = self.memory.recall(data)
        is_noise = given == len(self.sizes)
        own = np.where(is_noise | (given == UNKNOWN), own, given)
        return vectors, np.where(is_noise, -1, own), self.centres.distances(vectors, own)

    def check(self, like: Matrix, *per_cluster: Sized) -> None:
        self.centres.check(like, self.sizes, self.deviations, *per_cluster)
        if self.deviations.shape != self.centres.means.shape:
            raise ValueError("the deviations are for other columns")
        if self.memory is not None:
            self.memory.check(len(self.sizes) + 1)


@dataclass(kw_only=True, eq=False)
class Clustered(Method):
    clusters: int | Any = parameter(
        None,
        "How many clusters k-means makes (by default 8, or fewer in a small table); or a column "
        "or array of cluster labels, with -1 or a blank for noise; or any clusterer.",
        at_least=1,
    )
    found: Clusters = learned()

    def held_out(self) -> tuple[str, ...]:
        return column_named(self.clusters)

    def find_clusters(self, data: Matrix) -> tuple[Vectors, Ints]:
        """Set `found`, and give the rows as vectors and each one's cluster."""
        if not data.features:
            raise FaroutError("There is no column left to compare rows by.")
        embedding = Embedding.of(data)
        vectors, memory = embedding.vectors(data), None
        if self.clusters is None or isinstance(self.clusters, int):
            centres, groups = k_means(
                embedding, vectors, self.clusters or _usual_count(data), self.seed
            )
        else:
            groups = self._given_groups(data, embedding, vectors)
            count = int(groups.max()) + 1
            centres = Centres.of(embedding, vectors, groups, count)
            memory = RowMemory.of(row_keys(data), np.where(groups < 0, count, groups))
        sizes = np.bincount(groups + 1)[1:]
        self.found = Clusters(centres, sizes, centres.deviations(vectors, groups), memory)
        return vectors, groups

    def _given_groups(self, data: Matrix, embedding: Embedding, vectors: Vectors) -> Ints:
        given = self.clusters
        if hasattr(given, "fit_predict"):
            from sklearn.base import clone

            given = clone(given, safe=False).fit_predict(_dense(embedding, vectors))
        answers = answers_of(data, given, "clusters")
        names, groups = groups_of(answers.replace("-1", None))
        if not names:
            raise FaroutError("No row is in a cluster. Give other clusters, or a number of them.")
        if not isinstance(given, str):
            self.clusters = groups  # A saved model can keep these, unlike a clusterer.
        return groups


def _usual_count(data: Matrix) -> int:
    """Few enough that distinct rows do not each become a centre, at distance 0 from themselves."""
    some = data.take(slice(None, None, len(data) // 512 + 1))
    rows = np.hstack([some.numbers + 0.0, some.codes])  # Adding turns -0.0 into 0.0.
    distinct = len(set(rows.view(f"V{rows.strides[0]}").ravel().tolist()))
    return min(max(distinct // _ROWS_FOR_A_CLUSTER, 1), _USUAL_CLUSTERS)


def _dense(embedding: Embedding, vectors: Vectors) -> Floats:
    """The rows as a plain array, with a column for each category value."""
    rows = len(vectors.strays)
    if rows * embedding.slot_count > _MOST_DENSE_VALUES:
        raise FaroutError(
            "The categories have too many values to hand to a clusterer. Set clusters to a "
            "number, or ignore the column with the most values."
        )
    indicators = np.zeros((rows, embedding.slot_count))
    indicators[np.arange(rows), vectors.slots] = np.sqrt(vectors.sizes)[:, None]
    return np.hstack([vectors.numbers.T, indicators])
