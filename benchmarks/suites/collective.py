"""Planted stretches, groups and clumps beside knn and iforest; and discords beside STUMPY."""

from time import perf_counter

import numpy as np
import polars as pl

import farout
from benchmarks.harness import check, data_path, heading, row, timed
from benchmarks.planted_sets import PERIOD, heartbeat, odd_cards, odd_stretches, tight_clumps

SEEDS = range(101, 106)  # None of these was used in tuning.
POINTS, WINDOW, TOP = 100_000, 100, 10


def main() -> None:
    planted()
    speed()
    public_series()


def planted() -> None:
    """An item is on top if it is found before the first finding that holds no item.

    The peers score rows, so they are helped: their scores are averaged over each card, over each
    sensor's day, or over each planted clump and each other row, and those sets are ranked.
    """
    heading("Planted items on top", ["case", "method", "found", "knn", "iforest"])
    day = pl.struct("sensor", pl.col("at").dt.date())
    for name, generate, method, settings, unit in [
        (
            f"10 odd stretches in 4 messy series of period {PERIOD}",
            odd_stretches,
            "discord",
            {},
            day,
        ),
        (
            "12 odd cards among 400 of 3 to 3,000 rows",
            odd_cards,
            "collective",
            {"by": "card"},
            "card",
        ),
        ("9 clumps of 3 to 3,000 rows among 40,000", tight_clumps, "collective", {}, None),
    ]:
        shares = []
        for frame, items in map(generate, SEEDS):
            findings = farout.find(frame, 3 * len(items), method, **settings)
            sets = _sets(frame, items, unit)
            peers = (_ranked(frame, sets, peer, settings.get("by")) for peer in ("knn", "iforest"))
            shares.append([_on_top(found, items) for found in (findings.members, *peers)])
        row([name, method, *(f"{share:.0%}" for share in np.mean(shares, axis=0))])


def speed() -> None:
    import stumpy

    heading(
        f"Top {TOP} discords in {POINTS:,} points, window {WINDOW}, seconds",
        ["series", "STUMPY", "find", "ratio", "score", "ratio"],
    )
    # STUMPY excludes matches up to window / this away, so this makes it exclude every overlap.
    stumpy.config.STUMPY_EXCL_ZONE_DENOM = WINDOW / (WINDOW - 1.5)
    random = np.random.default_rng(SEEDS[0])
    periodic = heartbeat(POINTS, random, WINDOW) + random.normal(0, 0.1, POINTS)
    periodic[61_000:61_050] *= 0.3
    stumpy.stump(periodic[:1000], WINDOW)
    farout.find(periodic[:1000, None], TOP, "discord", window=WINDOW)
    for name, series in {"periodic": periodic, "noise": random.normal(size=POINTS)}.items():
        table = series[:, None]
        ours, findings = timed(lambda t=table: farout.find(t, TOP, "discord", window=WINDOW))
        every_row, _ = timed(lambda t=table: farout.score(t, "discord", window=WINDOW))
        began = perf_counter()
        profile = stumpy.stump(series, WINDOW).P_
        theirs = perf_counter() - began
        for start, score in zip(findings.rows, findings.scores, strict=True):
            check(np.allclose([score, profile[start]], profile.max()), f"discords of {name}")
            profile[max(start - WINDOW + 1, 0) : start + WINDOW] = -1
        row([name, theirs, ours, theirs / ours, every_row, theirs / every_row])


def public_series() -> None:
    heading("Labelled events that the top discords touch", ["series", "top", "window", "events"])
    events = pl.read_csv(data_path("series/windows.csv"))
    for name, top, window in [
        ("ucr_136_internal_bleeding17.csv", 1, None),
        ("nab_nyc_taxi.csv", 6, "1d"),
        ("nab_ambient_temperature_system_failure.csv", 6, None),
        ("nab_machine_temperature_system_failure.csv", 6, None),
    ]:
        path = data_path(f"series/{name}")
        findings = farout.find(path, top, "discord", window=window, ignore="outlier")
        rows, spans = np.concatenate(findings.members), events.filter(file=name).rows()
        touched = sum(((rows >= first) & (rows <= last)).any() for _, first, last, *_ in spans)
        row([name, top, window or "default", f"{touched} of {len(spans)}"])


def _sets(frame: pl.DataFrame, items: list[np.ndarray], unit) -> np.ndarray:
    if unit is not None:
        return frame.select(unit).to_series().rank("dense").to_numpy() - 1
    sets = np.arange(len(frame))
    for rows in items:
        sets[rows] = rows[0]
    return np.unique(sets, return_inverse=True)[1]


def _ranked(frame: pl.DataFrame, sets: np.ndarray, method: str, ignore) -> list[np.ndarray]:
    means = np.bincount(sets, farout.score(frame, method, ignore=ignore)) / np.bincount(sets)
    return [np.flatnonzero(sets == number) for number in np.argsort(-means)[:50]]


def _on_top(found: list[np.ndarray], items: list[np.ndarray]) -> float:
    """A finding counts for an item that is a quarter of it, and is false if it touches none."""
    held: set[int] = set()
    for members in found:
        shared = [np.isin(members, rows).mean() for rows in items]
        if not max(shared):
            break
        held |= {number for number, share in enumerate(shared) if share >= 0.25}
    return len(held) / len(items)
