"""Declare a method's parameters once, and check or parse values from their annotations."""

import math
import types
from dataclasses import dataclass, field, fields
from functools import cache
from numbers import Integral, Real
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from farout.runtime.errors import FaroutError

Columns = tuple[str, ...]  # One name or several; on the command line, separated by commas.

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a name",
    tuple: "a list of names",
    types.NoneType: "none",
}
_BOUNDS = {
    "at_least": lambda value, bound: value >= bound,
    "above": lambda value, bound: value > bound,
    "at_most": lambda value, bound: value <= bound,
    "below": lambda value, bound: value < bound,
}


def parameter(default: Any, help: str, **bounds: float) -> Any:
    """A field that users set. `bounds` are any of at_least, above, at_most and below."""
    return field(default=default, metadata={"help": help, "bounds": bounds})


def learned() -> Any:
    """A field that `fit` sets, and that a saved model keeps.

    It may hold plain values, NumPy arrays, and lists, tuples, text-keyed dicts and farout
    dataclasses of those. What can be rebuilt from them belongs in a `cached_property`.
    """
    return field(init=False, repr=False)


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: Any
    default: Any
    help: str
    bounds: dict[str, float]

    @property
    def expected(self) -> str:
        """What the parameter takes, in words."""
        kinds = [
            " or ".join(map(repr, get_args(kind)))
            if get_origin(kind) is Literal
            else _NAMES.get(get_origin(kind) or kind, "an object")
            for kind in self._alternatives
        ]
        limits = " and ".join(
            f"{name.replace('_', ' ')} {at:g}" for name, at in self.bounds.items()
        )
        return " or ".join(kinds) + (f" ({limits})" if limits else "")

    @property
    def _alternatives(self) -> tuple[Any, ...]:
        is_union = get_origin(self.annotation) in (Union, types.UnionType)
        return get_args(self.annotation) if is_union else (self.annotation,)

    def accept(self, value: Any) -> Any:
        """The value in its declared type. Text, as from the command line, is parsed."""
        for kind in self._alternatives:
            try:
                accepted = _convert(value, kind)
            except (ValueError, KeyError, OverflowError):
                continue
            if not isinstance(accepted, Real) or all(
                _BOUNDS[name](accepted, bound) for name, bound in self.bounds.items()
            ):
                return accepted
        raise FaroutError(f"{self.name} must be {self.expected}, not {value!r}.")


@cache
def parameters_of(method: type) -> dict[str, Parameter]:
    """A method's parameters: its own first, then those that it inherits."""
    hints = get_type_hints(method)
    declared = {each.name: each for each in fields(method) if each.init}
    names = [name for base in method.__mro__ for name in getattr(base, "__annotations__", {})]
    return {
        name: Parameter(name, hints[name], declared[name].default, **declared[name].metadata)
        for name in dict.fromkeys(names)
        if name in declared
    }


def _convert(value: Any, kind: Any) -> Any:
    text = value.strip().casefold() if isinstance(value, str) else None
    is_truth = isinstance(value, bool | np.bool_)
    if kind is types.NoneType and (value is None or text == "none"):
        return None
    if kind is bool and (is_truth or text is not None):
        return bool(value) if text is None else _TRUTH[text]
    if kind is int and not is_truth and isinstance(value, Integral | str):
        return int(value)
    if kind is float and not is_truth and isinstance(value, Real | str):
        if math.isfinite(number := float(value)):
            return number
    elif kind is str and isinstance(value, str):
        return value
    elif get_origin(kind) is Literal and text in get_args(kind):
        return text
    elif get_origin(kind) is tuple and isinstance(value, str | list | tuple):
        names = value.split(",") if isinstance(value, str) else value
        return tuple(str(name).strip() for name in names)
    elif kind in (Any, object):
        return value
    raise ValueError(value)
