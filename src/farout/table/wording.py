"""Counts and lists as notes and messages give them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """A count with its noun: 1 row, 3,000 rows, 2 categories."""
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def some_of(items: Sequence[object], most: int) -> str:
    """A list that stops after `most` items and says how many more there are."""
    listed = ", ".join(map(str, items[:most]))
    return listed if len(items) <= most else f"{listed} and {len(items) - most:,} more"
