"""The options that commands share, and the Python arguments that they stand for."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from farout.runtime.errors import FaroutError

METHOD = Group("Method", sort_key=2)
READING = Group("Reading the table", sort_key=3)
OUTPUT = Group("Output", sort_key=4)
SCALE = Group("Large tables", sort_key=5)

File = Annotated[
    str,
    Parameter(
        help="A CSV, Excel, Parquet or other table, a folder of them, or - for standard input.",
    ),
]
Format = Annotated[
    Literal["table", "json", "csv"],
    Parameter(group=OUTPUT, help="How to print the result; a table if absent."),
]
FailOnOutliers = Annotated[
    bool, Parameter(group=OUTPUT, help="Exit with status 1 if any row scores above the cut.")
]


def option(group: Group, help: str, metavar: str | None = None, **more: Any) -> Parameter:
    return Parameter(group=group, help=help, metavar=metavar, **more)


@Parameter(name="*")
@dataclass(kw_only=True)
class Reading:
    id: Annotated[str | None, option(READING, "The column that names each row.", "COLUMN")] = None
    ignore: Annotated[
        tuple[str, ...], option(READING, "Leave a column out. Repeatable.", "COLUMN")
    ] = ()
    kind: Annotated[
        tuple[str, ...],
        option(READING, "Read a column as number, category, datetime, id or text.", "COLUMN=KIND"),
    ] = ()
    sheet: Annotated[str | None, option(READING, "The sheet of a workbook.", "NAME")] = None
    header: Annotated[
        bool | None,
        option(READING, "Whether the first row names the columns.", negative="--no-header"),
    ] = None
    day_first: Annotated[
        bool | None,
        option(READING, "The order in dates such as 03/04/2025.", negative="--month-first"),
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None,
        option(
            READING, "The decimal mark in numbers such as 1,250: . or ,", "MARK", show_choices=False
        ),
    ] = None

    def arguments(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "ignore": self.ignore,
            "kinds": _pairs("--kind", self.kind, "zip=category"),
            "sheet": self.sheet,
            "day_first": self.day_first,
            "decimal": self.decimal,
            "header": self.header,
        }


@Parameter(name="*")
@dataclass(kw_only=True)
class Tuning:
    k: Annotated[
        int | None, option(METHOD, "How many neighbours to compare a row with.", "K", name="-k")
    ] = None
    set: Annotated[
        tuple[str, ...], option(METHOD, "Any parameter of the method. Repeatable.", "NAME=VALUE")
    ] = ()
    context: Annotated[
        tuple[str, ...],
        option(METHOD, "Judge each row among those like it in this column.", "COLUMN"),
    ] = ()
    weight: Annotated[
        tuple[str, ...], option(METHOD, "How much a column counts; the rest count 1.", "COLUMN=W")
    ] = ()
    scale: Annotated[
        Literal["standard", "robust", "range", "none"] | None,
        option(METHOD, "How to put columns on one scale."),
    ] = None
    seed: Annotated[int, option(METHOD, "The seed of any random choices; 0 if absent.", "N")] = 0
    threads: Annotated[
        int | None, option(METHOD, "The most threads to use; all cores if absent.", "N")
    ] = None

    def arguments(self) -> dict[str, Any]:
        # Polars sizes its own pool of threads once, as it loads.
        if self.threads and self.threads > 0 and "polars" not in sys.modules:
            os.environ["POLARS_MAX_THREADS"] = str(min(self.threads, os.cpu_count() or 1))
        weights = _pairs("--weight", self.weight, "amount=2")
        arguments: dict[str, Any] = {
            "context": self.context,
            "weights": {name: _weight(name, text) for name, text in weights.items()},
            "scale": self.scale,
            "seed": self.seed,
            "threads": self.threads,
        }
        given = [*self.set, *([] if self.k is None else [f"k={self.k}"])]
        for name, value in _pairs("--set", given, "k=10", at_first=True).items():
            if name in _OWN_OPTIONS:
                raise FaroutError(f"{name} is not set with --set. Use {_OWN_OPTIONS[name]}.")
            arguments[name] = value.split(",") if name == "context" else value
        return arguments


@Parameter(name="*")
@dataclass(kw_only=True)
class Fitting:
    method: Annotated[
        str | None, option(METHOD, "One of those that `farout methods` lists.", "NAME")
    ] = None
    tuning: Tuning = field(default_factory=Tuning)
    reading: Reading = field(default_factory=Reading)
    memory: Annotated[
        str | None,
        option(
            SCALE,
            "Stream a table that needs more, as in 2GB; most of what is free if absent.",
            "SIZE",
        ),
    ] = None
    scheduler: Annotated[
        str | None, option(SCALE, "Work on this Dask cluster, or on a `local` one.", "ADDRESS")
    ] = None
    scratch: Annotated[
        str | None, option(SCALE, "Where to keep scratch files. Workers must share it.", "FOLDER")
    ] = None

    def arguments(self) -> dict[str, Any]:
        chosen = {} if self.method is None else {"method": self.method}
        large = {"memory": self.memory, "client": self.scheduler, "scratch": self.scratch}
        return chosen | large | self.reading.arguments() | self.tuning.arguments()


@Parameter(name="*")
@dataclass(kw_only=True)
class Judging(Fitting):
    reference: Annotated[
        str | None, option(METHOD, "Compare the rows with this table, not each other.", "FILE")
    ] = None
    model: Annotated[
        str | None, option(METHOD, "Judge the rows by a model from `farout fit`.", "MODEL")
    ] = None

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"reference": self.reference, "model": self.model}


def protected(*inputs: str | None) -> list[str]:
    """The paths that no output may replace, a file piped in with `<` included."""
    return ["/dev/stdin" if path == "-" else path for path in inputs if path is not None]


# Arguments of the Python functions that are not parameters of a method.
_OWN_OPTIONS = {
    **{name: f"--{name}" for name in ("method", "reference", "model", "scale", "threads")},
    **{name: f"--{name}" for name in ("id", "ignore", "sheet", "decimal", "memory", "scratch")},
    "client": "--scheduler",
    "header": "--header",
    "data": "FILE",
    "day_first": "--day-first",
    "kinds": "--kind",
    "n": "-n",
    "weights": "--weight",
}


def _pairs(
    option: str, given: Iterable[str], example: str, at_first: bool = False
) -> dict[str, str]:
    """NAME=VALUE pairs. A column's name may hold "=", so they are split at the last by default."""
    pairs: dict[str, str] = {}
    for pair in given:
        name, _, value = map(str.strip, pair.partition("=") if at_first else pair.rpartition("="))
        if not name or not value:
            raise FaroutError(f"{option} takes a name and a value, as in {example}, not {pair!r}.")
        if pairs.setdefault(name, value) != value:
            raise FaroutError(f"{name} is given as both {pairs[name]} and {value}. Keep one.")
    return pairs


def _weight(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise FaroutError(f"The weight of {name!r} must be a number, not {text!r}.") from None
