"""The list of methods. A method's file is imported only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from farout.runtime.errors import FaroutError, unknown_name

if TYPE_CHECKING:
    from farout.methods.base import Method

DEFAULT_METHOD = "auto"

# Name: family folder, then class. The file is named after the method.
METHODS = {
    "auto": ("combined", "Auto"),
    "knn": ("proximity", "KNN"),
    "db": ("proximity", "DistanceBased"),
    "lof": ("proximity", "LOF"),
    "loop": ("proximity", "LoOP"),
    "cof": ("proximity", "COF"),
    "odin": ("proximity", "ODIN"),
    "depth": ("proximity", "Depth"),
    "zscore": ("statistical", "ZScore"),
    "iqr": ("statistical", "IQR"),
    "grubbs": ("statistical", "Grubbs"),
    "mahalanobis": ("statistical", "Mahalanobis"),
    "chi2": ("statistical", "ChiSquare"),
    "mixture": ("statistical", "Mixture"),
    "histogram": ("statistical", "Histogram"),
    "kde": ("statistical", "KDE"),
    "ecod": ("statistical", "ECOD"),
    "cluster": ("clustering", "Cluster"),
    "cblof": ("clustering", "CBLOF"),
    "ocsvm": ("classification", "OneClassSVM"),
    "svdd": ("classification", "SVDD"),
    "supervised": ("classification", "Supervised"),
    "semisupervised": ("classification", "SemiSupervised"),
    "iforest": ("isolation", "IsolationForest"),
    "group": ("contextual", "Group"),
    "regression": ("contextual", "Regression"),
    "markov": ("contextual", "Markov"),
    "automaton": ("contextual", "Automaton"),
    "discord": ("collective", "Discord"),
    "collective": ("collective", "Collective"),
    "abod": ("highdim", "ABOD"),
    "pca": ("highdim", "PCA"),
    "grid": ("highdim", "SparseGrid"),
    "subspace": ("highdim", "Subspace"),
}


def method_class(name: str) -> type["Method"]:
    key = str(name).casefold()
    if key not in METHODS:
        raise unknown_name("method", name, METHODS)
    family, class_name = METHODS[key]
    found: type[Method] = getattr(import_module(f"farout.methods.{family}.{key}"), class_name)
    return found


def make_method(name: str, settings: dict[str, Any]) -> "Method":
    """An unfitted method. Settings may be text, as from the command line."""
    from farout.methods.parameters import parameters_of

    method = method_class(name)
    known = parameters_of(method)
    if "detector" in known:  # It passes on the settings that only its detector takes.
        inner = parameters_of(method_class(settings.get("detector", known["detector"].default)))
        if passed := {key: settings[key] for key in settings if key in inner and key not in known}:
            own = {key: value for key, value in settings.items() if key not in passed}
            settings = {"detector_settings": passed} | own
            if "detector_settings" in own:
                raise FaroutError(f"Put {', '.join(passed)} in detector_settings with the rest.")
    for setting in settings:
        if setting not in known:
            raise unknown_name(f"{name} parameter", setting, known)
    return method(**settings)
