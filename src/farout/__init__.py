"""Find the strangest rows of a real table, and say why."""

from importlib import import_module
from typing import Any

from farout.runtime.errors import FaroutError

__all__ = ["FaroutError"]


def __getattr__(name: str) -> Any:
    if name in ("find", "score"):
        return getattr(import_module("farout.api.functions"), name)
    raise AttributeError(f"module 'farout' has no attribute {name!r}")
