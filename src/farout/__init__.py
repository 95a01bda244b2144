"""Find the strangest rows of a real table, and say why.

Start with `find` and `score`. Each method is also a scikit-learn estimator, such as `LOF`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from farout.methods.registry import METHODS
from farout.runtime.errors import FaroutError as FaroutError

if TYPE_CHECKING:
    from farout.api.detector import Detector as Detector
    from farout.api.estimators import load as load
    from farout.api.evaluation import evaluate as evaluate
    from farout.api.functions import find as find
    from farout.api.functions import read as read
    from farout.api.functions import score as score
    from farout.report.findings import Findings as Findings

# Names are imported at first use, so that `import farout` and `farout --help` are instant.
_HOMES = {
    "Detector": "farout.api.detector",
    "Findings": "farout.report.findings",
    "evaluate": "farout.api.evaluation",
    "find": "farout.api.functions",
    "load": "farout.api.estimators",
    "read": "farout.api.functions",
    "score": "farout.api.functions",
}
_ESTIMATORS = {class_name: name for name, (_, class_name) in METHODS.items()}

__all__ = ["FaroutError", *_HOMES, *_ESTIMATORS]


def __getattr__(name: str) -> "type[Detector]":
    """To a type checker, any name that is not declared above is an estimator."""
    if name in _HOMES:
        found = getattr(import_module(_HOMES[name]), name)
    elif name in _ESTIMATORS:
        found = import_module("farout.api.estimators").estimator_class(_ESTIMATORS[name])
    else:
        raise AttributeError(f"module 'farout' has no attribute {name!r}")
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return __all__
