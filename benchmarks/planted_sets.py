"""Seeded tables with planted sets of rows: stretches of a series, given groups and clumps.

Each generator returns a frame and the rows of each planted item.
"""

import numpy as np
import polars as pl

Case = tuple[pl.DataFrame, list[np.ndarray]]

PERIOD = 96
HABITS = ("shifted", "under a limit", "one shop", "relation reversed", "night", "two extremes")
_SHOPS = 12


def heartbeat(steps: int, random: np.random.Generator, period: int = PERIOD) -> np.ndarray:
    """A cycle with three harmonics of random phase."""
    angle = 2 * np.pi * np.arange(steps) / period
    return sum(np.sin(h * angle + random.uniform(0, 2 * np.pi)) / h for h in (1, 2, 3))


def odd_stretches(seed: int, sensors: int = 4, cycles: int = 60, planted: int = 10) -> Case:
    """Sensors read every 15 minutes, with stretches whose values are ordinary and shape is not.

    Rows are shuffled; 1% are missing, 1% blank and 0.5% repeated, and each sensor has an outage.
    """
    random, steps = np.random.default_rng(seed), cycles * PERIOD
    shapes = np.array([heartbeat(steps, random) for _ in range(sensors)])
    item = np.full(shapes.shape, -1)
    slots = random.choice(sensors * (cycles // 5 - 1), planted, replace=False)
    for number, slot in enumerate(slots):
        start = (slot // sensors * 5 + 1) * PERIOD + random.integers(PERIOD)
        where = slot % sensors, slice(start, start + random.integers(PERIOD // 2, PERIOD))
        own, item[where] = shapes[where].copy(), number
        changes = own[::-1], np.full(len(own), own.mean()), random.permutation(own)
        shapes[where] = (*changes, np.roll(own, len(own) // 2))[number % 4]
    values = shapes + random.normal(0, 0.1, shapes.shape)
    values = values * random.uniform(1, 5, (sensors, 1)) + random.uniform(0, 50, (sensors, 1))
    values[random.random(values.shape) < 0.01] = np.nan
    kept = random.random(values.shape) > 0.01
    kept[:, -4 * PERIOD : -3 * PERIOD + 17] = False
    rows = np.flatnonzero(kept)
    rows = random.permutation(np.append(rows, random.choice(rows, len(rows) // 200)))
    times = np.datetime64("2025-01-01", "ms") + rows % steps * np.timedelta64(15, "m")
    frame = pl.DataFrame(
        {
            "sensor": [f"s{number}" for number in rows // steps],
            "at": times,
            "reading": pl.Series(values.ravel()[rows], nan_to_null=True),
        }
    )
    return frame, [np.flatnonzero(item.ravel()[rows] == number) for number in range(planted)]


def odd_cards(seed: int, cards: int = 400, planted: int = 12, variety: float = 0.15) -> Case:
    """Cards with 3 to 3,000 skewed purchases. Ordinary cards differ in their means by `variety`.

    A planted card has one of HABITS, and from 10 purchases up (40 for the fainter habits).
    """
    random = np.random.default_rng(seed)
    sizes = np.exp(random.uniform(np.log(3), np.log(3000), cards)).round().astype(int)
    habits = [HABITS[number % len(HABITS)] for number in range(planted)]
    least = [10 if habit in ("under a limit", "one shop", "night") else 40 for habit in habits]
    sizes[:planted] = np.exp(random.uniform(np.log(least), np.log(3000)))
    card = np.repeat(np.arange(cards), sizes)
    size, noise, hour = random.normal(size=(3, len(card)))
    items = 0.7 * size + 0.71 * noise
    size += random.normal(0, variety, cards)[card]
    popularity = 1 / np.arange(2, _SHOPS + 2)
    shop = random.choice(_SHOPS, len(card), p=popularity / popularity.sum())
    for number, habit in enumerate(habits):
        own, count = card == number, sizes[number]
        if habit == "shifted":
            size[own], items[own] = size[own] + 1.3, items[own] + 0.9
        elif habit == "under a limit":
            size[own] = random.uniform(1.0, 1.1, count)
            items[own] = 0.7 * size[own] + 0.71 * noise[own]
        elif habit == "one shop":
            shop[own] = random.integers(4, _SHOPS)
        elif habit == "relation reversed":
            items[own] *= -1
        elif habit == "night":
            hour[own] = random.uniform(1.4, 2, count)
        else:
            size[own] = random.choice([-1.5, 1.5], count) + random.normal(0, 0.15, count)
            items[own] = 0.7 * size[own] + 0.71 * noise[own]
    order, names = random.permutation(len(card)), random.permutation(cards)
    frame = pl.DataFrame(
        {
            "card": [f"K{name:04}" for name in names[card]],
            "amount": np.exp(3.5 + size).round(2),
            "items": np.exp(1.5 + 0.5 * items).round() + 1,
            "hour": (14 + 3 * hour).round(2),
            "shop": [f"shop {letter}" for letter in np.array(list("ABCDEFGHIJKL"))[shop]],
        }
    )
    return frame[order], [np.flatnonzero(card[order] == number) for number in range(planted)]


def tight_clumps(
    seed: int, rows: int = 40_000, sizes=(3, 4, 6, 10, 20, 50, 150, 500, 3000)
) -> Case:
    """Near copies of ordinary rows, in three clusters of unlike spread. One column is skewed."""
    random = np.random.default_rng(seed)
    cluster = random.choice(3, rows, p=[0.6, 0.3, 0.1])
    spread = np.array([1.0, 0.5, 2.0])[cluster, None]
    values = random.normal(0, 4, (3, 5))[cluster] + spread * random.normal(size=(rows, 5))
    sources = np.repeat(random.choice(rows, len(sizes), replace=False), sizes)
    copies = values[sources] + 0.01 * spread[sources] * random.normal(size=(len(sources), 5))
    values = np.vstack([values, copies])
    values[:, 0] = np.exp(values[:, 0] / 3)
    item = np.append(np.full(rows, -1), np.repeat(np.arange(len(sizes)), sizes))
    order = random.permutation(len(values))
    frame = pl.DataFrame(values[order], ["amount", "b", "c", "d", "e"], orient="row")
    return frame, [np.flatnonzero(item[order] == number) for number in range(len(sizes))]
