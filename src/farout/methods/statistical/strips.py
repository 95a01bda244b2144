"""Kernels for normal distributions over few columns, where matrix products are mostly overhead.

A strip of rows is turned on its side, so that every inner loop runs along rows and vectorises.
"""

import numpy as np

from farout.runtime.arrays import Floats
from farout.runtime.kernel import kernel, routine

_STRIP = 128
_MOST_CANCELLED = 1e4
_STRIDE = _STRIP + 8  # A power of two would put all the columns in the same few cache sets.


@routine(inline=True)
def _turn(rows: Floats, mean: Floats, gain: Floats, strip: Floats) -> None:
    for j in range(len(mean)):
        line, middle, factor = strip[j], mean[j], gain[j]
        for i in range(len(rows)):
            line[i] = (rows[i, j] - middle) * factor


@kernel(reorder=True)
def add_scatter(rows: Floats, mean: Floats, gain: Floats, weights: Floats, scatter: Floats) -> None:
    """Add the weighted products of offsets times gains, on and below the diagonal.

    The sides of `scatter` are rounded up to a multiple of 4. With no weights, each is 1.
    """
    strip = np.zeros((len(scatter), _STRIDE))
    for start in range(0, len(rows), _STRIP):
        count = min(_STRIP, len(rows) - start)
        _turn(rows[start : start + count], mean, gain, strip)
        if len(weights):
            own = weights[start:]
            for j in range(len(mean)):
                for i in range(count):
                    strip[j, i] *= np.sqrt(own[i])
        for j in range(0, len(mean), 2):
            for k in range(0, j + 2, 4):
                upper_a = upper_b = upper_c = upper_d = lower_a = lower_b = lower_c = lower_d = 0.0
                for i in range(count):
                    upper, lower = strip[j, i], strip[j + 1, i]
                    a, b, c, d = strip[k, i], strip[k + 1, i], strip[k + 2, i], strip[k + 3, i]
                    upper_a, lower_a = upper_a + upper * a, lower_a + lower * a
                    upper_b, lower_b = upper_b + upper * b, lower_b + lower * b
                    upper_c, lower_c = upper_c + upper * c, lower_c + lower * c
                    upper_d, lower_d = upper_d + upper * d, lower_d + lower * d
                sums = upper_a, upper_b, upper_c, upper_d, lower_a, lower_b, lower_c, lower_d
                for at in range(8):
                    scatter[j + at // 4, k + at % 4] += sums[at]


@kernel
def add_distances(
    rows: Floats,
    mean: Floats,
    gain: Floats,
    axes: Floats,
    variances: Floats,
    rest: float,
    totals: Floats,
) -> None:
    """Add each row's squared distance, as `Gaussian` defines it. A blank makes it NaN.

    `axes` has a line for each axis, padded with zeros to a multiple of 4.
    """
    strip, along = np.zeros((axes.shape[1], _STRIDE)), np.empty(_STRIP)
    # What lies outside the axes is the whole less what lies along them, unless that loses digits.
    projects = rest > 0 and len(axes) > 0 and variances[0] > _MOST_CANCELLED * rest
    counted_twice = 1 / rest if rest and not projects else 0.0
    for start in range(0, len(rows), _STRIP):
        sums = totals[start : start + _STRIP]
        _turn(rows[start : start + _STRIP], mean, gain, strip)
        for k in range(len(axes)):
            for i in range(len(sums)):
                along[i] = 0.0
            for j in range(0, len(strip), 4):
                a, b, c, d = axes[k, j], axes[k, j + 1], axes[k, j + 2], axes[k, j + 3]
                for i in range(len(sums)):
                    first_two = a * strip[j, i] + b * strip[j + 1, i]
                    along[i] += first_two + (c * strip[j + 2, i] + d * strip[j + 3, i])
            factor = 1 / variances[k] - counted_twice
            for i in range(len(sums)):
                sums[i] += along[i] * along[i] * factor
            for j in range(len(mean) if projects else 0):
                line, part = strip[j], axes[k, j]
                for i in range(len(sums)):
                    line[i] -= part * along[i]
        for j in range(len(mean) if rest else 0):
            line, factor = strip[j], 1 / rest
            for i in range(len(sums)):
                sums[i] += line[i] * line[i] * factor
