"""The checks that a loaded model's parts are put through. They raise ValueError."""

import numpy as np


def require(holds: object, what: str = "") -> None:
    """`what` names the part that is being checked against the rest."""
    if not holds:
        parts = f"{what} and the rest" if what else "learned values"
        raise ValueError(f"its {parts} do not fit together")


def require_shapes(shape: tuple[int, ...], *arrays: np.ndarray) -> None:
    require(all(array.shape == shape for array in arrays))
