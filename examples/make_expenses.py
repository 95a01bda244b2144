"""Generate expenses.csv: a quarter's expense claims, with a few oddities planted among them.

Run `python examples/make_expenses.py` to write the file again. It always comes out the same.
"""

import csv
import random
from datetime import datetime, timedelta
from pathlib import Path

CLAIMS = 600
SEED = 7

# Category: how often it is claimed, the usual price of one unit, and the most units in a claim.
CATEGORIES = {
    "meal": (34, 24.0, 3),
    "taxi": (24, 31.0, 1),
    "hotel": (16, 135.0, 4),
    "train": (16, 72.0, 2),
    "flight": (10, 390.0, 1),
}
CITIES = {"UK": ["London", "Leeds"], "Germany": ["Berlin", "Munich"], "Spain": ["Madrid"]}
TAX_RATES = {"UK": 0.20, "Germany": 0.19, "Spain": 0.21}

# Claim number: what is wrong with it, and the cells that make it so.
PLANTED = {
    88: ("a slipped decimal point", {"category": "hotel", "units": 2, "amount": 27450.0}),
    163: ("a taxi at the price of a flight", {"category": "taxi", "units": 1, "amount": 412.0}),
    241: ("a city in the wrong country", {"country": "Spain", "city": "Leeds"}),
    319: ("a way to pay that is used once", {"paid_by": "gift voucher"}),
    402: ("sent in the night at a weekend", {"submitted": datetime(2026, 3, 1, 3, 12)}),
    477: ("far too much tax", {"category": "train", "units": 1, "amount": 68.4, "tax": 61.56}),
    536: ("a word where a number belongs", {"units": "two"}),
}


def office_moments(rng: random.Random) -> list[datetime]:
    days = [datetime(2026, 1, 5) + timedelta(days=day) for day in range(82)]
    workdays = [day for day in days if day.weekday() < 5]
    minutes = (int(rng.triangular(8 * 60, 19 * 60, 12 * 60)) for _ in range(CLAIMS))
    return sorted(rng.choice(workdays) + timedelta(minutes=minute) for minute in minutes)


def make_claim(rng: random.Random, number: int, submitted: datetime) -> dict:
    (category,) = rng.choices(list(CATEGORIES), [share for share, _, _ in CATEGORIES.values()])
    _, price, most_units = CATEGORIES[category]
    country, units = rng.choice(list(CITIES)), rng.randint(1, most_units)
    claim = {
        "claim": f"E-{number:04}",
        "submitted": submitted,
        "category": category,
        "country": country,
        "city": rng.choice(CITIES[country]),
        "paid_by": "cash" if price < 50 and rng.random() < 0.35 else "card",
        "units": units,
        "amount": units * price * rng.uniform(0.7, 1.35),
    }
    if number in PLANTED:
        claim |= PLANTED[number][1]
    claim.setdefault("tax", claim["amount"] * TAX_RATES[claim["country"]])
    return claim | {
        "submitted": f"{claim['submitted']:%Y-%m-%d %H:%M}",
        "amount": f"${claim['amount']:,.2f}",
        "tax": f"${claim['tax']:,.2f}",
    }


def write_expenses(path: Path) -> None:
    rng = random.Random(SEED)
    claims = [make_claim(rng, *each) for each in enumerate(office_moments(rng), 1)]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(claims[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(claims)


if __name__ == "__main__":
    write_expenses(Path(__file__).with_name("expenses.csv"))
