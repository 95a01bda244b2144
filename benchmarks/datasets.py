"""The tables that the neighbour searches are timed on."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import adbench, standardised

SEVEN = ("shuttle", "smtp", "cover", "ALOI", "campaign", "mnist", "Gaussian")
# Never looked at while the search was tuned.
HELD_OUT = ("skin", "http", "pendigits", "magic.gamma", "satellite", "InternetAds")


def named_set(name: str) -> np.ndarray:
    """An ADBench set, or 100,000 x 30 Gaussian values: standardised, shuffled, float32."""
    if name == "Gaussian":
        return standardised(np.random.default_rng(0).normal(size=(100_000, 30)))
    return standardised(adbench(name)[0])


def seven_sets() -> Iterator[tuple[str, np.ndarray]]:
    return ((name, named_set(name)) for name in SEVEN)
