"""How each column was read, for `farout columns`, JSON and the report."""

from typing import Any

from farout.table.display import describe_cell
from farout.table.model import Column, Table

_WHY_LEFT_OUT = {
    "": "left out: its weight is 0",
    "ignored": "left out: ignored",
    "id": "left out: an id",
    "text": "left out: free text",
    "constant": "left out: constant",
    "empty": "left out: empty",
}


def column_record(table: Table, column: Column, used: bool) -> dict[str, Any]:
    words = table.words(column.name)
    strays = 0 if words is None else words.count()
    use = "used" if used else _WHY_LEFT_OUT[column.left_out]
    use = "names the rows" if column.name == table.id_column and not used else use
    return {
        "name": column.name,
        "kind": column.kind,
        "used": used,
        "blanks": table.series(column.name).null_count() - strays,
        "use": f"{use} ({column.remark})" if column.remark not in use else use,
    }


def example_of(table: Table, name: str) -> str:
    """The first value of a column, as it was understood."""
    present = table.series(name).is_not_null()
    return describe_cell(table, name, present.arg_max() or 0) if present.any() else ""
