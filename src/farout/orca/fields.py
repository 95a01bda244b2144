"""DPrep's fields file, which says what each column of the data is."""

from dataclasses import dataclass
from typing import Literal

from farout.orca.text import quoted
from farout.runtime.errors import FaroutError

FieldKind = Literal["continuous", "listed", "discrete", "ignore"]

_STORED_ORDER: tuple[FieldKind, ...] = ("continuous", "listed", "discrete")
_KEYWORDS: dict[str, FieldKind] = {
    "continuous": "continuous",
    "discrete": "discrete",
    "ignore": "ignore",
}
_FORMS = "Write 'name: continuous.', 'name: discrete.', 'name: ignore.' or 'name: a, b, c.'"


@dataclass(frozen=True)
class Field:
    name: str
    position: int  # Among the columns of the data, from 0.
    kind: FieldKind
    values: tuple[str, ...] = ()  # Those that a listed field allows, by code.


def parse_fields(text: str, source: str) -> list[Field]:
    """The fields in the order of the data. `source` names the file in messages."""
    fields: list[Field] = []
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.partition("%")[0].strip():
            fields.append(_field(line, len(fields), f"{source}, line {number}"))
    if not fields:
        raise FaroutError(f"{source} describes no column. {_FORMS} for each.")
    if not stored_fields(fields):
        raise FaroutError(f"{source} ignores every column. Keep at least one.")
    return fields


def stored_fields(fields: list[Field]) -> list[Field]:
    """The fields that the binary file holds, in its order."""
    return [field for kind in _STORED_ORDER for field in fields if field.kind == kind]


def _field(line: str, position: int, place: str) -> Field:
    name, _, description = (part.strip() for part in line.partition(":"))
    description = description.removesuffix(".").strip()
    values = tuple(filter(None, (value.strip() for value in description.split(","))))
    if not name or not values:
        raise FaroutError(f"{place}: {quoted(line)} does not describe a column. {_FORMS}")
    if kind := _KEYWORDS.get(description.casefold()):
        return Field(name, position, kind)
    return Field(name, position, "listed", values)
