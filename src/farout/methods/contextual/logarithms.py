"""Show a detector the logarithms of skewed amounts, and put its reasons back in their units."""

from dataclasses import dataclass, replace

import numpy as np

from farout.methods.contextual.variables import Profile
from farout.methods.evidence import Between, Evidence, NeighborsHave
from farout.runtime.arrays import Floats
from farout.table.features import Feature
from farout.table.matrix import Matrix

_LARGEST = np.finfo(np.float64).max
_KNEE = 0.1  # As a share of the least fitted value.


@dataclass(eq=False)
class Logarithms:
    """asinh(value / knee) is a logarithm for the fitted values, and still takes 0 or less."""

    knees: Floats  # For each number, or 0 where it stays as it is.

    @classmethod
    def of(cls, data: Matrix, profiles: list[Profile]) -> "Logarithms":
        is_skewed = np.array([profile.is_skewed for profile in profiles], bool)
        return cls(np.where(is_skewed & (data.summary.low > 0), _KNEE * data.summary.low, 0))

    def apply(self, data: Matrix) -> Matrix:
        if not (logged := np.flatnonzero(self.knees)).size:
            return data
        numbers = data.numbers.astype(np.float64)
        with np.errstate(over="ignore"):
            ratios = np.clip(numbers[:, logged] / self.knees[logged], -_LARGEST, _LARGEST)
        numbers[:, logged] = np.arcsinh(ratios)
        spread = np.where(self.knees, 1, data.spread)
        return replace(data, numbers=numbers, spread=spread)

    def undo(self, evidence: Evidence, features: tuple[Feature, ...]) -> Evidence:
        knees = {id(feature): knee for feature, knee in zip(features, self.knees, strict=False)}

        def restore(value: float, feature: Feature = evidence.feature) -> float:
            if not (knee := knees.get(id(feature))):
                return value
            with np.errstate(over="ignore"):
                return float(f"{np.sinh(value) * knee:.12g}")  # Less the round trip's error.

        usual = evidence.usual
        if isinstance(usual, Between):
            usual = Between(restore(usual.low), restore(usual.high))
        elif isinstance(usual, NeighborsHave):
            usual = NeighborsHave([restore(value) for value in usual.values])
        given = tuple((feature, restore(value, feature)) for feature, value in evidence.given)
        return replace(evidence, value=restore(evidence.value), usual=usual, given=given)
