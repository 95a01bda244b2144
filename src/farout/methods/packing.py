"""Dataclasses as JSON values and arrays, and back.

Unpacking follows the annotations of the class asked for. So it checks every type, builds nothing
but the farout dataclass that a field declares, and needs no module's name in the file.
"""

import math
import types
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import Field, fields, is_dataclass
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from farout.methods.base import Method
from farout.methods.registry import METHODS, method_class

_METHOD_OF_CLASS = {class_name: name for name, (_, class_name) in METHODS.items()}
_ARRAY_TYPES = {np.dtype(code) for code in "?bhiqBHIQfd"}  # Truth, integers, float32 and float64.
_PLAIN = {bool: (bool,), int: (int, bool), float: (float, int), str: (str,)}


class Packer:
    """Gathers `objects` and `arrays`. One that is met twice is stored once, and stays shared."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays: list[np.ndarray] = []
        self._met: dict[int, tuple[Any, dict[str, Any]]] = {}  # Held, so that no id is reused.

    def holds(self, value: Any) -> bool:
        return id(value) in self._met

    def pack(self, value: Any) -> Any:
        """A JSON value that stands for `value`. Raises TypeError if there can be none."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if type(value) is list:
            return [self.pack(item) for item in value]
        if type(value) is tuple:
            return {"tuple": [self.pack(item) for item in value]}
        if type(value) is dict and all(isinstance(key, str) for key in value):
            return {"dict": {key: self.pack(item) for key, item in value.items()}}
        if not self.holds(value):
            self._met[id(value)] = value, self._store(value)
        return self._met[id(value)][1]

    def _store(self, value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray) and value.dtype in _ARRAY_TYPES:
            self.arrays.append(value)
            # Numba would compile a kernel again for an array that came back writable.
            return {"array" if value.flags.writeable else "frozen": len(self.arrays) - 1}
        if not _is_ours(type(value)):
            raise TypeError(f"a {type(value).__name__} cannot be saved")
        kind: type = type(value)
        packed = {each.name: self._field(value, each) for each, _ in _saved_fields(kind)}
        self.objects.append({"class": kind.__name__, "fields": packed})
        return {"object": len(self.objects) - 1}

    def _field(self, owner: Any, declared: Field) -> Any:
        value = getattr(owner, declared.name)
        try:
            return self.pack(value)
        except TypeError:
            if isinstance(owner, Method) and declared.init:
                return repr(value)  # Such as the user's own clusterer, which only fitting needs.
            raise


class Unpacker:
    """Rebuilds what a Packer gathered. `built` has every object so far, by its number."""

    def __init__(self, objects: list[dict[str, Any]], arrays: Sequence[np.ndarray]) -> None:
        self._objects, self._arrays = objects, arrays
        self.built: dict[int, Any] = {}

    def unpack(self, packed: Any, hint: Any) -> Any:
        """The value that `packed` stands for. Raises ValueError unless it is of the type `hint`."""
        form, content = _form_of(packed)
        for kind in get_args(hint) if get_origin(hint) in (Union, types.UnionType) else [hint]:
            if self._fits(form, content, kind):
                return self._value(form, content, kind)
        raise ValueError(f"a value is not of the type {getattr(hint, '__name__', hint)}")

    def _fits(self, form: str, content: Any, kind: Any) -> bool:
        if form == "object":
            return _class_named(self._objects[content]["class"], kind) is not None
        if kind in (Any, object):
            return True
        origin = get_origin(kind) or kind
        if form in ("array", "frozen"):
            array = self._arrays[content]
            wanted = _scalar_type(kind)
            return wanted and array.dtype in _ARRAY_TYPES and issubclass(array.dtype.type, wanted)
        if form == "plain":
            if origin is Literal:
                return content in get_args(kind)
            return (
                kind is types.NoneType if content is None else type(content) in _PLAIN.get(kind, ())
            )
        kinds = {"list": (list, Sequence), "tuple": (tuple, Sequence), "dict": (dict, Mapping)}
        return origin in kinds[form]

    def _value(self, form: str, content: Any, kind: Any) -> Any:
        inner = get_args(kind) or (Any,)
        if form == "object":
            if content not in self.built:
                self.built[content] = self._build(self._objects[content], kind)
            return self.built[content]
        if form == "frozen":
            self._arrays[content].flags.writeable = False
        if form in ("array", "frozen"):
            return self._arrays[content]
        if form == "dict":
            return {key: self.unpack(item, inner[-1]) for key, item in content.items()}
        if form == "plain":
            return content
        hints = inner if len(inner) > 1 and inner[1] is not ... else inner[:1] * len(content)
        items = [self.unpack(*pair) for pair in zip(content, hints, strict=True)]
        return tuple(items) if form == "tuple" else items

    def _build(self, record: dict[str, Any], kind: Any) -> Any:
        found = _class_named(record["class"], kind)
        assert found is not None
        packed = dict(record["fields"])
        arguments: dict[str, Any] = {}
        learned: dict[str, Any] = {}
        for declared, hint in _saved_fields(found):
            # A parameter that is newer than the file keeps its default.
            if declared.name in packed or not declared.init:
                value = self.unpack(packed.pop(declared.name), hint)
                (arguments if declared.init else learned)[declared.name] = value
        if packed:
            raise ValueError(f"{found.__name__} has no field {next(iter(packed))!r}")
        built = found(**arguments)
        for name, value in learned.items():
            object.__setattr__(built, name, value)
        return built


def _form_of(packed: Any) -> tuple[str, Any]:
    if not isinstance(packed, dict):
        return "list" if isinstance(packed, list) else "plain", packed
    ((form, content),) = packed.items()
    return ("plain", float(content)) if form == "float" else (form, content)


def _is_ours(kind: Any) -> bool:
    return isinstance(kind, type) and is_dataclass(kind) and kind.__module__.startswith("farout.")


@cache
def _saved_fields(kind: Any) -> list[tuple[Field, Any]]:
    hints = get_type_hints(kind)
    return [(each, hints[each.name]) for each in fields(kind) if each.metadata.get("saved", True)]


def _class_named(name: str, kind: Any) -> type | None:
    """The class of this name that is `kind` or derives from it."""
    if kind in (Any, object):
        kind = Method
    if not isinstance(kind, type) or not kind.__module__.startswith("farout."):
        return None
    if kind.__name__ != name and issubclass(kind, Method) and name in _METHOD_OF_CLASS:
        method_class(_METHOD_OF_CLASS[name])  # Its file may not have been imported yet.
    return next((each for each in _family(kind) if each.__name__ == name and _is_ours(each)), None)


def _family(kind: type) -> Iterator[type]:
    yield kind
    subclasses: list[type] = kind.__subclasses__()
    for subclass in subclasses:
        yield from _family(subclass)


@cache
def _scalar_type(kind: Any) -> Any:
    """What an array annotation allows as items, or None if `kind` is not one."""
    if (get_origin(kind) or kind) not in (np.ndarray, NDArray):
        return None
    inner = kind
    while get_args(inner):
        inner = get_args(inner)[-1]
        scalar = get_origin(inner) or inner
        if isinstance(scalar, type) and issubclass(scalar, np.generic):
            return scalar
    return np.generic
