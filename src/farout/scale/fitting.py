"""What each method can do with a table that is read in parts, and the fit on a sample."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from farout.methods.base import Method
from farout.methods.model import Model, fit_model
from farout.methods.registry import make_method
from farout.runtime.errors import FaroutError
from farout.scale.rare import with_rare_rows
from farout.scale.source import Encoder
from farout.scale.survey import Survey
from farout.scale.tails import refit_with_tails
from farout.scale.totals import adds_up, refit_on_all
from farout.table.encoding import Scale, fit_encoding
from farout.table.model import ReadOptions
from farout.table.wording import counted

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
        if self.name == "group":
            raise FaroutError(
                f"{why}, and --context needs all rows at once. "
                "Leave it out, or allow more with --memory on one machine."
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


def fit_on_sample(survey: Survey, recipe: Recipe) -> tuple[Survey, Model]:
    """The sample as it was fitted, and a model with the whole table's columns and categories."""
    method, describe, drawn = recipe.method(), survey.census.features_of, len(survey.rows)
    if is_sample := drawn < survey.source.rows:
        # Only the features are needed, which no scale changes.
        encoding, _ = fit_encoding(
            survey.table, "standard", recipe.weights, method.held_out(), describe
        )
        survey = with_rare_rows(survey, Encoder(encoding, survey.spelling), method.seed)
    table = survey.typed(survey.cells)
    name, settings, options = recipe.name, recipe.settings, recipe.options
    model, _ = fit_model(table, name, settings, options, recipe.scale, recipe.weights, describe)
    if is_sample:
        origin = "The model and its cut come"
        if adds_up(method):
            refit_on_all(survey, model)
            origin = "The model comes from all rows. A cut that depends on scores comes"
        elif name == "ecod":
            refit_with_tails(survey, model)
        added = len(table) - drawn
        rare = f" and {counted(added, 'row')} with values that those lack" if added else ""
        table.notes = [*table.notes, f"{origin} from a random {drawn:,} of the rows{rare}."]
    return survey, model


def _needs_all_rows(why: str, name: str) -> FaroutError:
    return FaroutError(
        f"{why}, and {name} needs all rows at once. Use auto, knn, lof or db, which work "
        "part by part, or allow more with --memory on one machine."
    )
