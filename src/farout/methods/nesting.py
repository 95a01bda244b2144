"""What the methods that run another method on parts of the table share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from farout.methods.base import Method
from farout.methods.evidence import Explanation
from farout.methods.parameters import parameter, parameters_of
from farout.methods.registry import make_method, method_class
from farout.runtime.arrays import Ints
from farout.runtime.errors import FaroutError

# A method that takes one of these needs the whole table, or columns that a part does not have.
_NOT_NESTABLE = {"detector", "by", "labels"}
_OF_WHOLE_TABLE = {"context", "behavior", "classes", "contamination", "threshold"}


@dataclass(kw_only=True, eq=False)
class Nesting(Method):
    """A method with a `detector`. A subclass declares that again, with its own default."""

    detector: str = parameter("knn", "The method to run in each part.")
    k: int | None = parameter(None, "The detector's k, if it has one.", at_least=1)
    detector_settings: Any = parameter(
        None, "The detector's other parameters, as a dict. They can also be set by their names."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        taken = parameters_of(method_class(self.detector)).keys()
        if taken & _NOT_NESTABLE:
            raise FaroutError(f"{self.detector} cannot be the detector. Try knn, lof or iforest.")
        if self.k is not None and "k" not in taken:
            raise FaroutError(f"The detector {self.detector} has no k. Leave it out.")
        given = {} if self.detector_settings is None else self.detector_settings
        if not isinstance(given, Mapping):
            raise FaroutError(f"detector_settings must be a dict, not {given!r}.")
        if whole := sorted(_OF_WHOLE_TABLE & given.keys()):
            raise FaroutError(f"{whole[0]} cannot be set for a detector. Leave it out.")
        detector = self.new_detector()
        self.detector_settings = {name: getattr(detector, name) for name in given} or None

    def new_detector(self) -> Method:
        own = {"seed": self.seed} | ({} if self.k is None else {"k": self.k})
        return make_method(self.detector, {**own, **(self.detector_settings or {})})


def widened(
    inner: Explanation, score: float, positions: Sequence[int] | Ints, width: int
) -> Explanation:
    """A detector's explanation over some of `width` features, made to add up to the score."""
    factor = max(score, 1e-9) / (inner.contributions.sum() or 1)
    contributions = np.zeros(width)
    contributions[np.asarray(positions)] = inner.contributions * factor
    evidence = [replace(each, contribution=each.contribution * factor) for each in inner.evidence]
    return replace(inner, contributions=contributions, evidence=evidence)
