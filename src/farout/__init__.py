"""Find the strangest rows of a real table, and say why.

Start with `find` and `score`. Each method is also a scikit-learn estimator, such as `LOF`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from farout.runtime.errors import FaroutError as FaroutError

if TYPE_CHECKING:
    from farout.api.functions import find as find
    from farout.api.functions import read as read
    from farout.api.functions import score as score
    from farout.report.findings import Findings as Findings

# Names are imported at first use, so that `import farout` and `farout --help` are instant.
_HOMES = {
    "find": "farout.api.functions",
    "read": "farout.api.functions",
    "score": "farout.api.functions",
    "Findings": "farout.report.findings",
}

__all__ = ["FaroutError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'farout' has no attribute {name!r}")
    found = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return found


def __dir__() -> list[str]:
    return sorted(__all__)
