"""Planted contextual outliers, beside knn and iforest, and times on a million rows.

Each generator gives a frame and its planted rows. Seeds under 100 are for tests and tuning.
"""

from functools import partial

import numpy as np
import polars as pl

import farout
from benchmarks.harness import heading, row, timed

SEEDS = (201, 202, 203, 204, 205)
PLANTED = 20


def names(prefix, codes):
    return pl.select(pl.format(prefix + " {}", pl.Series(codes))).to_series()


def shops(seed):
    """Skewed amounts in contexts of 3 to 3,000 rows, each with its own level and spread."""
    rng = np.random.default_rng(seed)
    sizes = np.geomspace(3, 3000, 60).astype(int)
    shop = rng.permutation(np.repeat(np.arange(60), sizes))
    noise, planted = rng.normal(size=len(shop)), rng.choice(len(shop), PLANTED, replace=False)
    noise[planted] = rng.choice([-1, 1], PLANTED) * rng.uniform(6, 8, PLANTED)
    amount = np.exp(rng.normal(4, 1.2, 60)[shop] + rng.uniform(0.08, 0.4, 60)[shop] * noise)
    return pl.DataFrame({"shop": names("shop", shop), "amount": amount.round(2)}), planted


def weather(seed):
    """Winter temperatures in summer, and the reverse."""
    rng = np.random.default_rng(seed)
    day = np.arange(3650)
    swing = -11 * np.cos(2 * np.pi * (day - 15) / 365.25)
    planted = rng.choice(np.flatnonzero(np.abs(swing) > 8), PLANTED, replace=False)
    swing[planted] *= -0.5
    degrees = (12 + swing + rng.normal(0, 2, len(day))).round(1)
    return pl.DataFrame({"date": np.datetime64("2010-01-01") + day, "degrees": degrees}), planted


def orders(seed, rows=5000):
    """Totals that are not price x quantity + shipping, wrong taxes and wrong countries."""
    rng = np.random.default_rng(seed)
    city, quantity = rng.integers(0, 12, rows), rng.integers(1, 20, rows)
    price, shipping = rng.lognormal(3, 0.8, rows).round(2), rng.uniform(2, 30, rows).round(2)
    country, planted = city // 3, rng.choice(rows, PLANTED, replace=False)
    total = price * quantity + shipping
    total[planted[:7]] *= 1.15
    tax = total * np.array([0.07, 0.19, 0.2, 0.25])[country]
    tax[planted[7:14]] *= 0.8
    country[planted[14:]] = (country[planted[14:]] + 1) % 4
    frame = {"city": names("city", city), "country": names("country", country)}
    frame |= {"quantity": quantity, "price": price, "shipping": shipping}
    return pl.DataFrame(frame | {"total": total.round(2), "tax": tax.round(2)}), planted


def log_of(sequences, broken, rng):
    """Shuffled rows of sequences that share timestamps, and the last rows of the broken ones."""
    case = np.repeat(np.arange(len(sequences)), [len(each) for each in sequences])
    minutes = np.concatenate([np.arange(len(each)) for each in sequences]) + case // 5
    frame = pl.DataFrame(
        {
            "case": names("case", case),
            "step": [step for each in sequences for step in each],
            "at": np.datetime64("2026-03-02T08:00", "ms") + minutes * 60_000,
        }
    )
    order = rng.permutation(len(frame))
    return frame[order], np.argsort(order)[np.searchsorted(case, broken, "right") - 1]


def sessions(seed, cases=600):
    """Each page leads to three of twelve. A planted session ends on one of the others."""
    rng = np.random.default_rng(seed)
    pages = [np.cumsum(rng.integers(1, 4, rng.integers(3, 60))) for _ in range(cases)]
    broken = rng.choice(cases, PLANTED, replace=False)
    for case in broken:
        pages[case][-1] = pages[case][-2] + rng.integers(5, 12)
    return log_of([[f"page {page % 12}" for page in each] for each in pages], broken, rng)


def refunds(seed, cases=3000):
    """A refund goes back the way the payment came, several steps earlier."""
    rng = np.random.default_rng(seed)
    broken, ways, sequences = rng.choice(cases, PLANTED, replace=False), ["card", "cash"], []
    for case, way in enumerate(rng.integers(0, 2, cases)):
        middle = ["pack", *["check"] * rng.integers(0, 3), "ship", "return"]
        back = ways[way ^ (case in broken)]
        sequences.append(["open", f"pay {ways[way]}", *middle, f"refund {back}"])
    return log_of(sequences, broken, rng)


CASES = [
    (shops, "group", {"context": "shop"}),
    (shops, "group", {"context": "shop", "detector": "knn"}),
    (shops, "regression", {"context": "shop"}),
    (weather, "group", {"context": "date"}),
    (orders, "regression", {}),
    (sessions, "markov", {}),
    (refunds, "automaton", {}),
]


def share_on_top(case, seed, method, **settings):
    frame, planted = case(seed)
    return float(np.isin(planted, farout.find(frame, PLANTED, method, **settings).rows).mean())


def related(rows, columns):
    """Skewed numbers in threes, of which the last is the product of the others."""
    values = np.random.default_rng(SEEDS[0]).lognormal(size=(rows, columns))
    for j in range(2, columns, 3):
        values[:, j] = values[:, j - 1] * values[:, j - 2]
    return values


def contexts(rows):
    rng = np.random.default_rng(SEEDS[0])
    shop = rng.integers(0, rows // 100, rows)
    levels = rng.normal(size=(3, rows // 100))
    values = {f"x{j}": np.exp(levels[j, shop] + rng.normal(0, 0.3, rows)) for j in range(3)}
    return pl.DataFrame({"shop": names("shop", shop), **values})


def main():
    heading(
        f"Share of {PLANTED} planted rows on top", ["Case", "Method", "Found", "knn", "iforest"]
    )
    for case, method, settings in CASES:
        runs = [(method, settings), ("knn", {}), ("iforest", {})]
        shares = [[share_on_top(case, seed, name, **more) for seed in SEEDS] for name, more in runs]
        label = " ".join([method, *(f"{name}={value}" for name, value in settings.items())])
        row([case.__name__, label, *(float(np.mean(each)) for each in shares)])
    heading("Seconds to fit and score", ["Job", "100,000 rows", "1,000,000 rows", "Ratio"])
    jobs = [
        ("group, 100 rows a context", contexts, {"method": "group", "context": "shop"}),
        ("regression, 20 columns", partial(related, columns=20), {"method": "regression"}),
    ]
    for label, make, settings in jobs:
        runs = (partial(farout.score, make(rows), **settings) for rows in (10**5, 10**6))
        small, large = (timed(run, 1.5)[0] for run in runs)
        row([label, small, large, large / small])
    seconds = timed(partial(farout.score, related(50_000, 15), "regression"), 0.5)[0]
    print(f"\nregression on 50,000 rows by 15 columns: {seconds:.3f} s")
