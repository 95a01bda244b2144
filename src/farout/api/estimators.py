"""Each method's estimator class, derived from its definition."""

import inspect
from functools import cache
from typing import Any

from farout.api.detector import Detector
from farout.methods.archive import load_model
from farout.methods.parameters import Parameter, parameters_of
from farout.methods.registry import METHODS, method_class
from farout.runtime.errors import unknown_name
from farout.runtime.files import PathLike
from farout.table.encoding import Scale

_SHARED = [
    Parameter(name, annotation, None, help, {})
    for name, annotation, help in [
        ("scale", Scale | None, "How to scale numbers. None is the method's own choice."),
        ("ignore", list | None, "Columns to leave out, by name or position."),
        ("weights", dict | None, "How much each column counts. The rest count 1."),
        ("id", str | None, "The column that names each row, if it is not recognised."),
        ("kinds", dict | None, 'How to read columns, as in {"zip": "category"}.'),
        ("threads", int | None, "The most threads to use."),
    ]
]


@cache
def estimator_class(name: str) -> type[Detector]:
    """The estimator of the method with this name in the registry."""
    method = method_class(name)
    declared = [*parameters_of(method).values(), *_SHARED]
    defaults = {each.name: each.default for each in declared}

    def __init__(self: Detector, **params: Any) -> None:
        if unknown := [given for given in params if given not in defaults]:
            raise TypeError(
                *unknown_name(f"{method.__name__} parameter", unknown[0], defaults).args
            )
        Detector.__init__(self, **defaults | params)

    __init__.__signature__ = _signature(declared)  # type: ignore[attr-defined]
    __init__.__qualname__ = f"{method.__name__}.__init__"
    sections = [
        inspect.cleandoc(method.__doc__ or ""),
        "\n    ".join(["Args:", *(f"{each.name}: {each.help}" for each in declared)]),
        inspect.cleandoc(Detector.__doc__ or "").partition("\n\n")[2],
        f"References:\n    {method.citation}",
    ]
    members = {"__init__": __init__, "__doc__": "\n\n".join(sections), "method_name": name}
    return type(METHODS[name][1], (Detector,), {"__module__": "farout", **members})


def load(path: PathLike) -> Detector:
    """Read a model that `save` or `farout fit` wrote, as a fitted estimator.

    Nothing in the file is run. One that is cut short, altered or of a newer version raises
    FaroutError.
    """
    model = load_model(path)
    params = {name: getattr(model.method, name) for name in parameters_of(type(model.method))}
    estimator = estimator_class(model.name)(
        **params,
        scale=model.scale,
        ignore=list(model.options.ignore) or None,
        weights=dict(model.weights) or None,
        id=model.options.id,
        kinds=dict(model.options.kinds) or None,
    )
    return estimator.adopt(model)


def _signature(declared: list[Parameter]) -> inspect.Signature:
    Slot = inspect.Parameter
    keywords = [
        Slot(each.name, Slot.KEYWORD_ONLY, default=each.default, annotation=each.annotation)
        for each in declared
    ]
    return inspect.Signature([Slot("self", Slot.POSITIONAL_OR_KEYWORD), *keywords])
