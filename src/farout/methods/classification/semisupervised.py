"""Clusters that take their meaning from a few labels."""

import math
from dataclasses import dataclass

import numpy as np

from farout.methods.classification.labelled import NORMAL, OUTLIER, Labelled
from farout.methods.clustering.centres import Centres
from farout.methods.clustering.embedding import Embedding, Vectors
from farout.methods.clustering.kmeans import k_means
from farout.methods.evidence import Explanation
from farout.methods.parameters import learned, parameter
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_MOST_CLUSTERS = 32
_MOST_OUTLYING = 256
_LABELS_FOR_A_CLUSTER = 4
_PRIOR_ROWS = 5  # A ball's radius is drawn towards the usual one as if by so many rows.
_REACH = 4.0  # In radii: where a normal ball ends.


@dataclass(kw_only=True, eq=False)
class SemiSupervised(Labelled):
    """Rows like a few labelled outliers, or unlike every group that holds labelled normal rows.

    The rows are clustered. A cluster with mostly normal labels gets a ball as its one-class model,
    and one with mostly outlier labels is outlying. The score adds how badly a row fits the best
    ball to how much nearer it is to an outlying centre. Above 1, the row is an outlier.
    """

    citation = "Han, Kamber and Pei, Data Mining, 2011"

    clusters: int | None = parameter(
        None, "How many clusters to make. By default it follows the number of labels.", at_least=1
    )
    normal: Centres = learned()
    radii: Floats = learned()
    deviations: Floats = learned()
    outlying: Centres | None = learned()

    def fit(self, data: Matrix) -> None:
        labels = self.read_labels(data)
        is_normal, is_outlier = labels == NORMAL, labels == OUTLIER
        if not (is_normal.any() or is_outlier.any()) or is_outlier.all():
            raise FaroutError(
                "semisupervised needs a labelled row, and a row that is not labelled 1."
            )
        embedding = Embedding.of(data)
        vectors = embedding.vectors(data)
        usual = min(is_normal.sum() // _LABELS_FOR_A_CLUSTER, math.isqrt(len(data)) // 2)
        count = self.clusters or int(np.clip(usual, min(8, 1 + len(data) // 20), _MOST_CLUSTERS))
        centres, groups = k_means(embedding, vectors, count, self.seed)
        normals, outliers, others = (
            np.bincount(groups[rows], minlength=len(centres))
            for rows in (is_normal, is_outlier, ~is_outlier)
        )
        # A cluster that no label reached is normal if it is too large to be a pocket of outliers.
        is_large = others >= len(data) / len(centres) / 2
        is_ball = (normals > outliers) | (is_large & (normals + outliers == 0))
        if not is_normal.any():  # Then a few outlier labels cannot outvote a large cluster.
            is_ball = is_large
        if not is_ball.any():
            is_ball = others == others.max()
        members = np.where(is_ball[groups] & ~is_outlier, (np.cumsum(is_ball) - 1)[groups], -1)
        self._fit_balls(embedding, vectors, members)
        # An outlying cluster keeps its centre; every labelled outlier stands for its kind too.
        self.outlying = None
        if is_outlier.any():
            known = vectors.take(np.flatnonzero(is_outlier))
            kinds = k_means(embedding, known, _MOST_OUTLYING, self.seed)[0]
            whole = centres.take(np.flatnonzero(~is_ball & (outliers > 0)))
            means, shares = (
                np.vstack([kinds.means, whole.means]),
                np.vstack([kinds.shares, whole.shares]),
            )
            self.outlying = Centres(embedding, means, shares)

    def score(self, data: Matrix) -> Floats:
        _, misfits, likeness = self._measure(data)
        return misfits / _REACH + likeness

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        balls, _, likeness = self._measure(data.take(rows))
        like = "It is nearer to labelled outliers than to any normal cluster."
        summaries = [like if each > 0.25 else "" for each in likeness]
        return self.normal.explain(data, rows, balls, self.deviations, summaries)

    def default_cut(self, scores: Floats) -> float:
        return 1.0

    def notes(self) -> list[str]:
        outlying = 0 if self.outlying is None else len(self.outlying)
        return [f"Normal clusters: {len(self.normal):,}. Outlying centres: {outlying:,}."]

    def check(self, like: Matrix) -> None:
        self.normal.check(like, self.radii, self.deviations)
        if self.deviations.shape != self.normal.means.shape:
            raise ValueError("the deviations are for other columns")
        if self.outlying is not None:
            self.outlying.check(like)
            own, other = self.normal.embedding, self.outlying.embedding
            if (own.width, own.slot_count) != (other.width, other.slot_count):
                raise ValueError("the centres do not match")

    def _fit_balls(self, embedding: Embedding, vectors: Vectors, members: Ints) -> None:
        self.normal = Centres.of(embedding, vectors, members, int(members.max()) + 1)
        self.deviations = self.normal.deviations(vectors, members)
        distances = self.normal.distances(vectors, np.maximum(members, 0))
        totals, sizes = np.bincount(members + 1, distances)[1:], np.bincount(members + 1)[1:]
        usual = totals.sum() / sizes.sum()
        usual = usual if usual > 1e-9 * np.abs(vectors.numbers).max(initial=1e-90) else 1.0
        self.radii = (totals + _PRIOR_ROWS * usual) / (sizes + _PRIOR_ROWS)

    def _measure(self, data: Matrix) -> tuple[Ints, Floats, Floats]:
        """Each row's best ball, its distance in radii, and its likeness to outliers (0 to 1)."""
        vectors = self.normal.embedding.vectors(data)
        balls, misfits = self.normal.nearest(vectors, self.radii)
        if self.outlying is None:
            return balls, misfits, np.zeros(len(data))
        to_normal, to_outlying = self.normal.nearest(vectors)[1], self.outlying.nearest(vectors)[1]
        nearness = to_normal**2 / np.maximum(to_normal**2 + to_outlying**2, 1e-300)
        return balls, misfits, nearness**2
