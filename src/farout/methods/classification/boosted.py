"""Boosted trees: grown by scikit-learn, and kept and walked as arrays."""

from dataclasses import dataclass

import numpy as np

from farout.runtime.arrays import Bools, Floats, Ints, frozen
from farout.runtime.kernel import kernel

_TREES = 100
_LEAF = -1


@dataclass(frozen=True, eq=False)
class BoostedTrees:
    """Log-odds are `baseline` plus one leaf's value from each tree."""

    baseline: float
    roots: Ints
    links: Ints  # Node: its input (or _LEAF), then its child for low, high and blank values.
    values: Floats  # Node: its threshold, then the mean value of the leaves below it.

    @classmethod
    def grow(cls, inputs: Floats, is_outlier: Bools, seed: int) -> "BoostedTrees":
        """Both classes get the same total weight."""
        from sklearn.ensemble import HistGradientBoostingClassifier

        outliers = int(is_outlier.sum())
        weights = len(inputs) / 2 / np.where(is_outlier, outliers, len(inputs) - outliers)
        grown = HistGradientBoostingClassifier(
            max_iter=_TREES,
            max_leaf_nodes=16,
            min_samples_leaf=min(max(outliers // 4, 1), 20),
            l2_regularization=1.0,
            early_stopping=False,
            random_state=seed,
        )
        # It cannot bin an input that is blank throughout.
        inputs = np.where(np.isnan(inputs).all(axis=0), 0, inputs)
        grown.fit(inputs, is_outlier, sample_weight=weights)
        trees = [each[0].nodes for each in grown._predictors]
        sizes = [len(tree) for tree in trees]
        nodes, roots = np.concatenate(trees), np.cumsum([0, *sizes[:-1]])
        low, high = (nodes[side] + np.repeat(roots, sizes) for side in ("left", "right"))
        means, counts = nodes["value"].copy(), nodes["count"]
        for node in np.flatnonzero(nodes["is_leaf"] == 0)[::-1]:  # Children follow their parents.
            share = counts[low[node]] / counts[node]
            means[node] = share * means[low[node]] + (1 - share) * means[high[node]]
        tested = np.where(nodes["is_leaf"], _LEAF, nodes["feature_idx"])
        links = np.column_stack(
            [tested, low, high, np.where(nodes["missing_go_to_left"], low, high)]
        )
        values = np.column_stack([np.minimum(nodes["num_threshold"], 1e300), means])
        return cls(float(grown._baseline_prediction.item()), roots, links, values)

    def log_odds(self, inputs: Floats, credits: Floats) -> Floats:
        """`credits`, unless it is empty, gains each input's part in each row's log-odds."""
        totals = np.full(len(inputs), self.baseline)
        roots, links = frozen(self.roots, np.int64), frozen(self.links, np.int64)
        _walk(roots, links, frozen(self.values, np.float64), frozen(inputs), totals, credits)
        return totals

    def check(self, input_count: int) -> None:
        nodes = len(self.links)
        if (self.links.shape, self.values.shape, self.roots.ndim) != ((nodes, 4), (nodes, 2), 1):
            raise ValueError("the trees' arrays do not match")
        inner = np.flatnonzero(self.links[:, 0] >= 0)
        children = self.links[inner, 1:]
        if not (
            np.all((self.roots >= 0) & (self.roots < nodes))
            and np.all(self.links[:, 0] < input_count)
            and np.all((children > inner[:, None]) & (children < nodes))
        ):
            raise ValueError("the trees are broken")


@kernel(allocates=False)
def _walk(
    roots: Ints, links: Ints, values: Floats, inputs: Floats, totals: Floats, credits: Floats
) -> None:
    for root in roots:
        for row in range(len(inputs)):
            node = root
            while links[node, 0] >= 0:
                value = inputs[row, links[node, 0]]
                child = links[node, 1 + (value > values[node, 0]) + 2 * (value != value)]
                if len(credits):
                    credits[row, links[node, 0]] += values[child, 1] - values[node, 1]
                node = child
            totals[row] += values[node, 1]
