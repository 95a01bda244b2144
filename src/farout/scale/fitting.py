"""What each method can do with a table that is read in parts, and the fit on a sample."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from farout.methods.base import Method
from farout.methods.model import Model, fit_model
from farout.methods.registry import make_method
from farout.runtime.errors import FaroutError
from farout.scale.survey import Survey
from farout.table.encoding import Scale
from farout.table.model import ReadOptions

EXACT = ("knn", "db", "lof")
# These learn a summary of the rows, which a large sample settles nearly as well as all of them do.
FROM_A_SAMPLE = (
    *("auto", "iforest", "regression", "zscore", "iqr", "mahalanobis", "chi2", "mixture"),
    *("histogram", "ecod", "kde", "cblof", "pca", "ocsvm", "svdd"),
)
# Even with a fitted model, these judge a row by the rows before it or beside it.
_IN_COMPANY = ("markov", "automaton", "discord", "collective")


@dataclass(frozen=True)
class Recipe:
    """All that goes into a fit, but the rows."""

    name: str
    settings: dict[str, Any]
    options: ReadOptions
    scale: Scale | None
    weights: Mapping[str, float]

    def method(self) -> Method:
        return make_method(self.name, self.settings)

    def check(self, why: str, to_keep: bool = False) -> None:
        """Refuse what cannot be done in parts. `to_keep` is for a model that judges other rows."""
        method = self.method()
        if self.name in EXACT and to_keep:
            raise FaroutError(
                f"{why}, and a {self.name} model holds all of its rows. Use auto or iforest, "
                "which fit on a sample, or allow more with --memory."
            )
        if self.name not in (*EXACT, *FROM_A_SAMPLE):
            raise _needs_all_rows(why, self.name)
        if self.name in EXACT and (self.scale or method.default_scale) == "robust":
            raise FaroutError(
                f"{why}, and exact robust scaling needs all rows at once. "
                "Use the standard or range scale."
            )


def check_model(model: Model, why: str) -> None:
    if model.name in _IN_COMPANY:
        raise _needs_all_rows(why, model.name)


def fit_on_sample(survey: Survey, recipe: Recipe) -> Model:
    """A model with the whole table's columns and categories. Its cut is the sample's."""
    table, rows = survey.typed(survey.cells), survey.source.rows
    if len(table) < rows:
        note = f"The model and its cut come from a random {len(table):,} of the rows."
        table = replace(table, notes=[*table.notes, note])
    name, settings, options = recipe.name, recipe.settings, recipe.options
    describe = survey.census.features_of
    return fit_model(table, name, settings, options, recipe.scale, recipe.weights, describe)[0]


def _needs_all_rows(why: str, name: str) -> FaroutError:
    return FaroutError(
        f"{why}, and {name} needs all rows at once. Use auto, knn, lof or db, which work "
        "part by part, or allow more with --memory on one machine."
    )
