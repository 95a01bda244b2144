"""What a method is. Every interface, and saving, derives from this one definition."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from farout.methods.cut import calibrated_cut
from farout.methods.evidence import Explanation, Finding
from farout.methods.parameters import parameter, parameters_of
from farout.runtime.arrays import Floats, Ints
from farout.table.encoding import Scale
from farout.table.matrix import Matrix

LARGEST_SCORE = 1e300


@dataclass(kw_only=True, eq=False)
class Method(ABC):
    """A dataclass of `parameter` and `learned` fields, with `fit`, `score` and `explain`.

    A subclass's docstring is shown to users: its first line says what the method is good for,
    and the rest defines the score.
    """

    citation: ClassVar[str]
    default_scale: ClassVar[Scale] = "standard"

    contamination: float | None = parameter(
        None, "Label this share of the fitted rows as outliers.", above=0, at_most=0.5
    )
    threshold: float | None = parameter(None, "Label the rows that score above this as outliers.")
    seed: int = parameter(0, "Seed of any random choices.", at_least=0, below=2**32)

    def __post_init__(self) -> None:
        for name, declared in parameters_of(type(self)).items():
            setattr(self, name, declared.accept(getattr(self, name)))

    def held_out(self) -> tuple[str, ...]:
        """Columns, such as labels, that give no features. Read them from `Matrix.table`."""
        return ()

    def answers(self) -> tuple[str, ...]:
        """The held-out columns that only fitting reads, so that new rows may lack them."""
        given = (getattr(self, name, None) for name in ("labels", "classes", "clusters"))
        return tuple(column for column in given if isinstance(column, str))

    @abstractmethod
    def fit(self, data: Matrix) -> None:
        """Learn from the rows, or raise FaroutError if they do not suit the method."""

    @abstractmethod
    def score(self, data: Matrix) -> Floats:
        """One score for each row, higher for stranger, never NaN, whatever rows come with it.

        `data` may be the very matrix that was fitted, which a method can use to save work.
        """

    @abstractmethod
    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        """Why these rows have their scores, from what the method really computed."""

    def finite_scores(self, data: Matrix) -> Floats:
        """`score` as float64, with overflow held at a finite value."""
        return np.clip(self.score(data), -LARGEST_SCORE, LARGEST_SCORE, dtype=np.float64)

    def find(self, data: Matrix, n: int) -> list[Finding]:
        """The n strangest rows, strangest first and equal scores by row."""
        scores = self.finite_scores(data)
        rows = highest(scores, n)
        return self.findings(data, rows, scores[rows])

    def findings(self, data: Matrix, rows: Ints, scores: Floats) -> list[Finding]:
        """Chosen rows with their explanations."""
        found = zip(rows.tolist(), scores.tolist(), self.explain(data, rows), strict=True)
        return [Finding(*each) for each in found]

    def default_cut(self, scores: Floats) -> float:
        """The score above which a row is an outlier if the user sets no cut, from fitted scores."""
        return calibrated_cut(scores)

    def notes(self) -> list[str]:
        """What to tell the user after fitting: choices made, columns left out, approximations."""
        return []

    def check(self, like: Matrix) -> None:  # noqa: B027
        """After loading, raise ValueError unless kernels can safely index the learned arrays.

        `like` has the model's features and no rows.
        """


def highest(scores: Floats, n: int) -> Ints:
    """The positions of the n highest scores, highest first and equal scores by position."""
    if n >= len(scores):
        return np.argsort(-scores, kind="stable")
    least = np.partition(scores, -n)[-n]
    above = np.flatnonzero(scores > least)
    chosen = np.concatenate([above, np.flatnonzero(scores == least)[: n - len(above)]])
    return chosen[np.argsort(-scores[chosen], kind="stable")]
