"""Where scores turn into labels."""

import numpy as np

from farout.runtime.arrays import Floats


def calibrated_cut(scores: Floats) -> float:
    """A cut beyond the tail that the bulk of the scores predicts, so it may flag nothing."""
    middle, upper = np.quantile(scores, [0.5, 0.9])
    return float(upper + 6 * (upper - middle))
