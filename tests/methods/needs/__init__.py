"""What each method needs in order to run in the shared suite, which describes the form."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec

from farout.methods.parameters import parameters_of
from farout.methods.registry import METHODS, method_class

_SMALL_K = 5


@dataclass(frozen=True)
class Needs:
    settings: dict = field(default_factory=dict)
    extend: Callable = lambda frame: frame
    array_settings: dict | None = None
    exempt: dict[str, str] = field(default_factory=dict)


def needs_of(name):
    family = f"{__name__}.{METHODS[name][0]}"
    return import_module(family).NEEDS.get(name, Needs()) if find_spec(family) else Needs()


def settings_of(name, *, arrays=False):
    """A method's settings for small tables."""
    needs = needs_of(name)
    own = needs.array_settings if arrays and needs.array_settings is not None else needs.settings
    k = parameters_of(method_class(name)).get("k")
    return {"k": _SMALL_K, **own} if k and k.default else own
