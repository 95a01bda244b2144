"""The length of a window: from a duration, or from the period of the series."""

import re

import numpy as np

from farout.runtime.arrays import Floats
from farout.runtime.errors import FaroutError
from farout.table.rhythm import DAY

_UNITS = {
    **dict.fromkeys(("ms", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("m", "min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), DAY),
    **dict.fromkeys(("w", "week"), 7 * DAY),
    **dict.fromkeys(("mo", "month"), 365.25 * DAY / 12),
    **dict.fromkeys(("y", "year"), 365.25 * DAY),
}
_PART = r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*"
_MOST_STEPS = 1 << 17
_FEWEST_CYCLES = 4
_LEAST_RISE = 0.15
_NEARLY = 0.75


def seconds_in(duration: str) -> float:
    """A duration such as "1d", "90 min" or "1h30m"."""
    text = duration.strip().casefold()
    parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART})+", text) else []
    units = [_UNITS.get(unit) or _UNITS.get(unit.removesuffix("s"), 0) for _, unit in parts]
    if not parts or not all(units):
        raise FaroutError(
            "window must be a number of rows (3 or more) or a duration such as 30min, 6h, 1d or "
            f"2w, not {duration!r}."
        )
    return sum(float(count) * unit for (count, _), unit in zip(parts, units, strict=True))


def period_of(values: Floats) -> int | None:
    """The period of a series (columns by steps) or, if a drift hides it, that of its changes."""
    values = values[:, :_MOST_STEPS]
    return _first_peak(values) or _first_peak(np.diff(values))


def _first_peak(values: Floats) -> int | None:
    """The shortest lag at which a series is nearly as like itself as at any.

    A peak of the autocorrelation is measured from the dip before it, and must fall again after
    it, so that a trend or a drift is not taken for a cycle.
    """
    steps = values.shape[1]
    curves = [curve for column in values if (curve := _autocorrelation(column)) is not None]
    longest = steps // _FEWEST_CYCLES
    if not curves or longest < 2:
        return None
    likeness = np.mean(curves, axis=0)
    rise = (likeness - np.minimum.accumulate(likeness))[: longest + 1]
    least = max(_LEAST_RISE / len(curves), 7 / np.sqrt(steps * len(curves)))
    if rise.max() < min(least, 1):
        return None
    first = int(np.argmax(rise >= _NEARLY * rise.max()))
    peak = likeness[first : first + first // 2 + 1]
    lag = first + int(peak.argmax())
    fall = likeness[lag] - likeness[lag : 2 * lag].min()
    is_cycle = fall >= rise[first] / 2 and likeness[lag] > min(least, 1) / 2
    # A slow drift can seem to repeat a few times, so few cycles must be clearer than many.
    return (
        lag if is_cycle and rise[first:].max() >= 2 * np.sqrt(lag / steps / len(curves)) else None
    )


def _autocorrelation(column: Floats) -> Floats | None:
    """Without the linear trend, and with wild values held in. None for a flat column."""
    at = np.flatnonzero(~np.isnan(column))
    if len(at) < 3:
        return None
    low, high = np.quantile(column[at], [0.001, 0.999], method="nearest")
    if low == high:
        return None
    values, time = (np.clip(column[at], low, high) - low) / (high - low), at - at.mean()
    even = np.zeros(len(column))
    even[at] = values - values.mean() - time * ((time * values).sum() / (time * time).sum())
    size = 1 << (2 * len(even) - 1).bit_length()
    sums = np.fft.irfft(np.abs(np.fft.rfft(even, size)) ** 2)[: len(even)]
    return sums / sums[0] if sums[0] > 1e-20 * len(at) else None
