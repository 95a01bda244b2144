"""From what the caller asked for to a model, and the rows to judge with it."""

import os
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from farout.api.labels import with_label_column
from farout.methods.model import Model, fit_model
from farout.methods.parameters import parameters_of
from farout.methods.registry import DEFAULT_METHOD, make_method, method_class
from farout.runtime.errors import FaroutError
from farout.runtime.files import PathLike
from farout.scale.budget import Size, is_large, memory_limit
from farout.table.encoding import Scale
from farout.table.load import load_table
from farout.table.matrix import Matrix
from farout.table.model import Kind, ReadOptions, Table

ColumnName = str | int
ColumnNames = ColumnName | Iterable[ColumnName]

_CUT_SETTINGS = ("contamination", "threshold")


@dataclass(slots=True)
class Request:
    """The arguments that `find` and `score` share. `params` are the method's own."""

    method: str = DEFAULT_METHOD
    params: dict[str, Any] = field(default_factory=dict)
    reference: Any = None
    model: Any = None
    context: ColumnNames | None = None
    ignore: ColumnNames | None = None
    weights: Mapping[Any, float] | None = None
    scale: Scale | None = None
    seed: int = 0
    id: ColumnName | None = None
    kinds: Mapping[Any, Kind] | None = None
    sheet: str | None = None
    day_first: bool | None = None
    decimal: str | None = None
    header: bool | None = None
    memory: Size | None = None
    client: Any = None
    scratch: PathLike | None = None

    def __post_init__(self) -> None:
        self.day_first = self.params.pop("day_first", self.day_first)
        self.decimal = self.params.pop("decimal", self.decimal)
        self.header = self.params.pop("header", self.header)
        if self.memory is not None:
            self.memory = memory_limit(self.memory)

    @classmethod
    def of(cls, **arguments: Any) -> "Request":
        """Sort keyword arguments into those above and the method's parameters."""
        known = [name for name in arguments if name in cls.__annotations__ and name != "params"]
        return cls(**{name: arguments.pop(name) for name in known}, params=arguments)

    def in_parts(self, data: Any) -> bool:
        """Whether the table goes to a cluster or is past the memory limit."""
        return self.client is not None or is_large(data, self.memory)

    def prepare(self, data: Any) -> tuple[Model, Matrix]:
        """The model, and `data` encoded for it."""
        if (model := self.other_model(data)) is None:
            return self.fit(data)
        return model, model.encode(data, foreign=self.model is None)

    def other_model(self, data: Any) -> Model | None:
        """The model that was given or that the reference gives, if there is either."""
        if self.model is not None:
            return self._given_model(data)
        if self.reference is None or _is_same(self.reference, data):
            return None
        if is_large(self.reference, self.memory):
            from farout.api.large import fit_in_parts

            return fit_in_parts(self, self.reference)
        return self.fit_table(self._reference_table(self.read_options(data)), data)[0]

    def fit(self, data: Any, labels: Any = None) -> tuple[Model, Matrix]:
        """Fit to a table. `labels`, one for each row, serve unless the parameter gives some."""
        if labels is None:  # Refuse bad settings before a long read.
            make_method(*self.method_and_settings(data))
        table = load_table(data, self.read_options(data))
        own = self.params.get("labels")
        if labels is None or (own in table.names if isinstance(own, str) else own is not None):
            return self.fit_table(table, data)
        labelled = with_label_column(table, labels)
        request = replace(self, params={**self.params, "labels": labelled.names[-1]})
        model, matrix = request.fit_table(labelled, data)
        model.encoding = replace(model.encoding, columns=model.encoding.columns[:-1])
        return model, matrix

    def fit_table(self, table: Table, data: Any) -> tuple[Model, Matrix]:
        """Fit to the table that was read from `data`."""
        name, settings = self.method_and_settings(data)
        weights = self.weights_by_name(data)
        return fit_model(table, name, settings, self.read_options(data), self.scale, weights)

    def weights_by_name(self, data: Any) -> dict[str, float]:
        return _by_name(self.weights, data, "weights")

    def read_options(self, data: Any) -> ReadOptions:
        return ReadOptions(
            id=None if self.id is None else column_name(self.id, data),
            ignore=column_names(self.ignore, data),
            kinds=_by_name(self.kinds, data, "kinds"),
            sheet=self.sheet,
            day_first=self.day_first,
            decimal=self.decimal,
            header=self.header,
        )

    def _reference_table(self, options: ReadOptions) -> Table:
        """The reference need not have the data's id, nor a column that is ignored."""
        try:
            return load_table(self.reference, options)
        except FaroutError:
            is_stream = hasattr(self.reference, "read") or _is_same(self.reference, "-")
            if is_stream or (options.id is None and not options.ignore):
                raise
        names = load_table(self.reference, replace(options, id=None, ignore=())).names
        ignore = tuple(name for name in options.ignore if name in names)
        own_id = options.id if options.id in names else None
        return load_table(self.reference, replace(options, id=own_id, ignore=ignore))

    def method_and_settings(self, data: Any) -> tuple[str, dict[str, Any]]:
        name, settings = self.method, {"seed": self.seed, **self.params}
        if context := column_names(self.context, data):
            settings["context"] = context
            if "context" not in parameters_of(method_class(name)):
                if name != DEFAULT_METHOD:
                    settings["detector"] = name
                name = "group"
        return name, settings

    def _given_model(self, data: Any) -> Model:
        """A copy of the model, under the few settings that need no new fit."""
        model = copy(_as_model(self.model))
        asked = self.read_options(data)
        used = {feature.column for feature in model.encoding.features}
        fixed = {
            "method": self.method not in (DEFAULT_METHOD, model.name),
            "reference": self.reference is not None,
            "context": column_names(self.context, data),
            "ignore": used.intersection(asked.ignore),
            "weights": self.weights_by_name(data),
            "scale": self.scale,
            "seed": self.seed,
            "kinds": asked.kinds,
            **{name: name not in _CUT_SETTINGS for name in self.params},
        }
        if clash := next((name for name, given in fixed.items() if given), None):
            raise FaroutError(
                f"{clash!r} cannot be set for a model that is already fitted. "
                "Leave it out, or fit a new model."
            )
        if any(self.params.get(name) is not None for name in _CUT_SETTINGS):
            model.method, model.known_cut = copy(model.method), None
            for name in _CUT_SETTINGS:
                declared = parameters_of(type(model.method))[name]
                setattr(model.method, name, declared.accept(self.params.get(name)))
        given = {name: value for name, value in vars(asked).items() if value is not None}
        model.options = replace(model.options, **given)
        return model


def checked_count(n: Any) -> int:
    if isinstance(n, bool) or not isinstance(n, Integral) or int(n) < 1:
        raise FaroutError(f"n must be a whole number of 1 or more, not {n!r}.")
    return int(n)


def column_name(column: Any, data: Any) -> str:
    """A column's name, from that or from its position in an array or frame."""
    if not isinstance(column, Integral) or isinstance(data, str | os.PathLike):
        return str(column)
    names = list(getattr(data, "column_names", getattr(data, "columns", [])))
    if column in names:
        return str(column)  # In pandas, a number can be a column's name.
    if not names:
        shape = np.shape(data)
        names = [f"x{position}" for position in range(shape[1] if len(shape) > 1 else 1)]
    if not names:  # The reader will say that there are no columns at all.
        return f"x{column}"
    if not -len(names) <= int(column) < len(names):
        raise FaroutError(f"There is no column {column}: positions run from 0 to {len(names) - 1}.")
    return str(names[column])


def column_names(columns: ColumnNames | None, data: Any) -> tuple[str, ...]:
    if columns is None:
        return ()
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        columns = [columns]
    return tuple(column_name(column, data) for column in columns)


def _by_name(values: Mapping[Any, Any] | None, data: Any, what: str) -> dict[str, Any]:
    if values is None:
        return {}
    if not hasattr(values, "items"):
        raise FaroutError(f"{what} must be a dict with a column as each key, not {values!r}.")
    return {column_name(column, data): value for column, value in values.items()}


def _is_same(reference: Any, data: Any) -> bool:
    if not isinstance(reference, str | os.PathLike) or not isinstance(data, str | os.PathLike):
        return reference is data
    both_exist = os.path.exists(reference) and os.path.exists(data)
    return os.path.samefile(reference, data) if both_exist else str(reference) == str(data)


def _as_model(given: Any) -> Model:
    if isinstance(given, str | os.PathLike):
        from farout.methods.archive import load_model

        return load_model(given)
    model = getattr(given, "model_", given)
    if not isinstance(model, Model):
        raise FaroutError("model must be the path of a saved model, or a fitted estimator.")
    return model
