"""Where scores turn into labels."""

import numpy as np

from farout.runtime.arrays import Floats


def calibrated_cut(scores: Floats) -> float:
    """A cut beyond the tail that the bulk of the scores predicts, so it may flag nothing."""
    middle, upper = np.quantile(scores, [0.5, 0.9])
    return float(upper + 6 * (upper - middle))


def contamination_cut(scores: Floats, share: float) -> float:
    """The cut that flags a share of the rows, and with them any that tie with the last one.

    Rows that tie with the lowest score are never flagged: nothing sets them apart.
    """
    count = max(round(share * len(scores)), 1)
    last = np.partition(scores, -count)[-count]
    return float(scores.max(where=scores < last, initial=scores.min()))
