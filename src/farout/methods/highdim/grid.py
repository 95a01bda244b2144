"""Sparse cubes of a grid."""

import math
from dataclasses import dataclass

import numpy as np

from farout.methods.base import Method, highest
from farout.methods.evidence import Evidence, Explanation, Remark, Share, stored_value
from farout.methods.highdim.dependence import all_subsets, search_levels
from farout.methods.highdim.lattice import MOST_CUBES, Lattice
from farout.methods.highdim.ranges import cells_in
from farout.methods.parameters import learned, parameter
from farout.methods.remembered import remembered
from farout.methods.requirements import require
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix
from farout.table.wording import counted

_ROWS_A_CUBE = 40  # So many that a cube with one row stands out among millions of cubes.
_FEWEST_CUBES = 25  # With rows for fewer, three columns are too many.
_MOST_BINS_CHOSEN = 10
_MOST_VISITS = 2e9  # Rows and cubes, times sets of columns.
_MOST_SUBSETS = 1_000_000
_FEWEST_KEPT, _MOST_KEPT = 50, 2000


@dataclass(kw_only=True, eq=False)
class SparseGrid(Method):
    """Rows with a combination of values in a few columns that chance would make far commoner.

    Each column is cut into ranges that hold a share f of the rows. A cube over m columns that
    holds c of n rows has the sparsity (c - n f^m) / sqrt(n f^m (1 - f^m)). The score is minus the
    least sparsity of a row's cubes, or 0 if none is sparse. Unless `bins` is set, it is the mean
    over three grids, so that a row is not strange only for where an edge happens to fall.
    """

    citation = "Aggarwal and Yu, SIGMOD 2001"

    bins: int | None = parameter(
        None, "Ranges for each column; by default, as the rows allow.", at_least=2, at_most=1000
    )
    dimensions: int | None = parameter(
        None, "Columns in a cube; by default 3, or 2 for few rows.", at_least=1, at_most=8
    )
    lattices: list[Lattice] = learned()  # The finest last.
    subsets: Ints = learned()
    _fitted: tuple[Matrix, Floats, Ints] | None = remembered()

    def fit(self, data: Matrix) -> None:
        cubes = len(data) / _ROWS_A_CUBE
        size = self.dimensions or (
            3 if cubes >= (self.bins**3 if self.bins else _FEWEST_CUBES) else 2
        )
        finest = min(max(int(cubes ** (1 / size) + 1e-9), 4), _MOST_BINS_CHOSEN)
        chosen = [(finest + 1) // 2, 3 * (finest + 1) // 4, finest]
        self.lattices = [Lattice.of(data, bins) for bins in ([self.bins] if self.bins else chosen)]
        self.subsets, self._fitted = self._choose_subsets(data, size), None
        self._fitted = data, *self._judge(None)

    def score(self, data: Matrix) -> Floats:
        return self._judge_rows(data, slice(None))[0].mean(axis=0)

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        """By the grid in which a row's cube is sparsest."""
        scores, which = self._judge_rows(data, rows)
        cells = [cells_in(lattice.ranges, data.take(rows)) for lattice in self.lattices]
        return [
            _explain(
                self.lattices[grid],
                self.subsets[which[grid, i]],
                cells[grid][:, i],
                scores[:, i].mean(),
                data,
                rows[i],
            )
            for i, grid in enumerate(scores.argmax(axis=0))
        ]

    def default_cut(self, scores: Floats) -> float:
        """Sparsity is about normal by chance, so this is a little beyond the least of all cubes."""
        cubes = float(self.lattices[-1].sizes[self.subsets].prod(axis=1).sum())
        by_chance = math.sqrt(2 * math.log(cubes + 1))
        # Where columns are related, whole regions are sparse: only the sparsest rows stand out.
        return max(by_chance, float(np.quantile(scores, 0.99, method="higher")))

    def notes(self) -> list[str]:
        count, size = self.subsets.shape
        if size == 1 != self.dimensions:
            return ["Fewer than two columns vary, so no cube can be sparser than chance."]
        total = math.comb(len(self._varying), size)
        which = f"the {count:,} most dependent of {total:,}" if count < total else "all"
        bins = ", ".join(str(lattice.bins) for lattice in self.lattices)
        return [f"Searched {which} sets of {counted(size, 'column')}, in {bins} ranges a column."]

    def check(self, like: Matrix) -> None:
        require(self.lattices)
        for lattice in self.lattices:
            lattice.check(like, self.subsets)

    @property
    def _varying(self) -> Ints:
        return np.flatnonzero(self.lattices[-1].sizes > 1)

    def _choose_subsets(self, data: Matrix, size: int) -> Ints:
        features = self._varying if len(self._varying) else np.arange(1)
        size = min(size, len(features))
        sizes = np.max([lattice.sizes for lattice in self.lattices], axis=0)
        if (largest := math.prod(np.sort(sizes)[-size:].tolist())) > MOST_CUBES:
            raise FaroutError(
                f"{size} columns would make {largest:,} cubes, and the most is {MOST_CUBES:,}. "
                "Set fewer bins or dimensions."
            )
        affordable = int(_MOST_VISITS / (len(data) + 4 * largest))
        affordable = min(max(affordable, _FEWEST_KEPT), _MOST_SUBSETS)
        if size == 1 or math.comb(len(features), size) <= affordable:
            return all_subsets(features, size)
        levels = list(search_levels(data, size, self.seed))
        if not levels:
            raise FaroutError("Too few rows vary to search so many columns. Ignore some of them.")
        kept = highest(levels[-1].deviates, min(affordable, _MOST_KEPT))
        return levels[-1].subsets[np.sort(kept)]

    def _judge(self, data: Matrix | None) -> tuple[Floats, Ints]:
        """Grids by rows: the scores, and the subsets that give them."""
        judged = [lattice.sparsest(self.subsets, data) for lattice in self.lattices]
        return np.array([scores for scores, _ in judged]), np.array([which for _, which in judged])

    def _judge_rows(self, data: Matrix, rows: Ints | slice) -> tuple[Floats, Ints]:
        if self._fitted is not None and data is self._fitted[0]:
            return self._fitted[1][:, rows], self._fitted[2][:, rows]
        return self._judge(data.take(rows))


def _explain(
    lattice: Lattice, subset: Ints, cells: Ints, score: float, data: Matrix, row: int
) -> Explanation:
    contributions = np.zeros(len(data.features))
    if score <= 0:
        return Explanation(contributions, [], None, "none of its cubes is sparse")
    is_new = cells.min() < 0
    subset = np.flatnonzero(cells < 0) if is_new else subset
    contributions[subset] = score / len(subset)
    evidence = []
    for at in subset.tolist():
        feature = data.features[at]
        span = lattice.ranges[at].describe(feature, cells[at], cells[at])
        usual = Share(0.0) if is_new else Remark(f"the cube has {span}")
        evidence.append(Evidence(feature, stored_value(data, row, at), contributions[at], usual))
    if is_new:
        return Explanation(contributions, evidence)
    count, expected = lattice.census(subset, cells[subset])
    names = ", ".join(dict.fromkeys(data.features[at].column for at in subset))
    summary = f"its cube in {names} holds {counted(count, 'row')}; chance gives {expected:,.1f}"
    return Explanation(contributions, evidence, None, summary)
