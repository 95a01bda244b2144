"""Turn the column names in parameters into features."""

from farout.methods.parameters import Columns
from farout.runtime.errors import FaroutError, unknown_name
from farout.table.matrix import Matrix


def features_named(data: Matrix, names: Columns) -> list[int]:
    """The positions of the features that come from these columns."""
    present = dict.fromkeys(feature.column for feature in data.features)
    for name in names:
        if name in present:
            continue
        if data.table is None:
            raise unknown_name("column", name, present)
        reason = data.table.column(name).left_out
        if reason in ("id", "text"):
            raise FaroutError(
                f"{name!r} was read as {'an id' if reason == 'id' else 'free text'} and left out. "
                f"To group rows by it, set its kind to category (--kind {name}=category)."
            )
        why = "has no values" if reason == "empty" else "is ignored"
        raise FaroutError(f"{name!r} {why}, so it cannot be used here. Choose another column.")
    return [j for j, feature in enumerate(data.features) if feature.column in names]


def context_and_behavior(
    data: Matrix, context: Columns, behavior: Columns
) -> tuple[list[int], list[int]]:
    """The features that set the context, and those that are judged."""
    if shared := [name for name in behavior if name in context]:
        raise FaroutError(f"{shared[0]!r} is in both context and behavior. Keep it in one.")
    setting = features_named(data, context)
    judged = features_named(data, behavior) or sorted({*range(len(data.features))} - {*setting})
    if not judged:
        raise FaroutError("Every column is in the context, so none is left to judge.")
    return setting, judged
