"""Names for the array types in signatures, and the form in which kernels take their input."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def frozen(values: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
    """A contiguous, read-only view, copied only if it must be.

    Numba compiles a kernel again for each layout and for read-only input. One form for all
    input means one compilation, and keeps kernels from writing to the caller's data.
    """
    view = np.require(values, dtype, ["C", "A", "E"]).view()
    view.flags.writeable = False
    return view
