"""Durations such as 31:27 and 49:30:00, as a count of their last field."""

import re
from collections.abc import Sequence

import polars as pl

SUFFIXES = (":00", ":00:00")

# This means the same to Python and to Polars.
_DURATION = re.compile(r"^\s*(-?)(?:([0-9]+):)??([0-9]+):([0-5][0-9](?:\.[0-9]+)?)\s*$")


def duration_suffix(sample: Sequence[str], expected: bool) -> str:
    """How a column of durations is spelt, or "" if these may be times of day or anything else."""
    found = [match for cell in sample if ":" in cell and (match := _DURATION.match(cell))]
    beyond_a_day = sum(int(match[2] or match[3]) > 24 for match in found)
    if 2 * len(found) <= len(sample) or not (expected or beyond_a_day > max(0.02 * len(found), 1)):
        return ""
    return SUFFIXES[2 * sum(bool(match[2]) for match in found) > len(found)]


def parse_durations(cells: pl.Series) -> pl.Series:
    """Float64 values, null where a cell is no duration."""
    sign, *fields = cells.str.extract_groups(_DURATION.pattern).struct.unnest()
    hours, minutes, seconds = (field.cast(pl.Float64, strict=False) for field in fields)
    values = hours.fill_null(0) * 3600 + minutes * 60 + seconds
    return (-values).zip_with((sign == "-").fill_null(False), values).alias(cells.name)


def format_duration(value: float, suffix: str) -> str:
    minutes, seconds = divmod(round(abs(value), 3), 60)
    lead = (
        f"{minutes:.0f}" if suffix == SUFFIXES[0] else f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
    )
    return f"{'-' * (value < 0)}{lead}:" + f"{seconds:06.3f}".rstrip("0").rstrip(".")
