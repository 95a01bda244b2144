"""Work that a method keeps between calls, but not in a saved model."""

from dataclasses import field
from typing import Any


def remembered() -> Any:
    """A field for results that belong to one matrix in memory. It is None in a loaded model."""
    return field(default=None, init=False, repr=False, metadata={"saved": False})
