"""Match a table's columns with those of a fitted table, and with the names that the user gave."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

import polars as pl

from farout.runtime.errors import FaroutError, unknown_name
from farout.table.cells import Cells, unique_names
from farout.table.model import Column


def name_key(name: str) -> str:
    """A name without its case, spaces and underscores."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name)).casefold()


def resolve_name(name: object, names: Sequence[str]) -> str:
    """The column that the user means. Only the spacing may differ from the table's name."""
    tidy = unique_names([str(name)])[0] if str(name).strip() else ""
    if tidy not in names:
        raise unknown_name("column", str(name), names)
    return tidy


def needed(like: Sequence[Column]) -> list[Column]:
    return [column for column in like if column.used]


def by_position(width: int, like: Sequence[Column], source: str) -> list[Column]:
    """The fitted columns that so many nameless ones stand for: all, or all but those left out."""
    for dropped in ((), ("empty",), ("empty", "ignored", "id", "text")):
        kept = [column for column in like if column.left_out not in dropped]
        if len(kept) == width:
            return kept
    if len(needed(like)) == width:
        return needed(like)
    raise FaroutError(
        f"{source} has {width} column{'s' * (width != 1)}, but the fitted table had {len(like)}. "
        "Columns without names are matched by position, so give the same ones in the same order."
    )


def match_columns(cells: Cells, like: Sequence[Column]) -> Cells:
    """Cells under the names of the fitted columns. A used column that is absent is an error."""
    names = cells.frame.columns
    fitted = [column.name for column in like]
    if names == fitted:
        return cells
    if cells.header is None or (like[0].unnamed and not set(fitted) & set(names)):
        width = len(names)
        while width > len(like) and cells.frame[names[width - 1]].is_null().all():
            width -= 1  # A separator at the end of each line.
        matched = [column.name for column in by_position(width, like, cells.source)]
        return _renamed(cells, matched + names[width:])
    matched = align_names(names, fitted)
    present = set(matched)
    if absent := [column.name for column in needed(like) if column.name not in present]:
        close = get_close_matches(absent[0], present - set(fitted), n=1)
        listed = ", ".join(map(repr, absent[:8])) + (", ..." if len(absent) > 8 else "")
        remedy = (
            f"Is {close[0]!r} the same? If so, rename it." if close else "Add it, or fit without."
        )
        raise FaroutError(
            f"{cells.source} has no column {listed}, which the fitted table had. {remedy}"
        )
    return _renamed(cells, matched)


def align_names(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Names, each spelt as in `wanted` where only case or spacing sets the two apart."""
    exact = set(names) & set(wanted)
    spelt = {name_key(name): name for name in wanted if name not in exact}
    keys = Counter(name_key(name) for name in (*names, *wanted) if name not in exact)
    return [
        name if name in exact or keys[name_key(name)] != 2 else spelt.get(name_key(name), name)
        for name in names
    ]


def _renamed(cells: Cells, names: list[str]) -> Cells:
    if names == cells.frame.columns:
        return cells

    def rename(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.rename(dict(zip(frame.columns, names, strict=True)))

    read_text = (lambda: rename(cells.unparsed)) if cells.read_text else None
    return replace(cells, frame=rename(cells.frame), read_text=read_text)
