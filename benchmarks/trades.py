"""Generated tables from two trades, each with 20 planted errors whose columns are known."""

from collections.abc import Callable
from datetime import datetime

import numpy as np
import polars as pl

Planted = dict[int, str]  # Row, to the column that was changed.
Errors = list[tuple[str, Callable[[dict], object]]]


def _plant(frame: pl.DataFrame, errors: Errors, rng) -> tuple[pl.DataFrame, Planted]:
    rows, planted = frame.to_dicts(), {}
    chosen = rng.choice(len(rows), 2 * len(errors), replace=False).tolist()
    for row, (column, change) in zip(chosen, 2 * errors, strict=True):
        rows[row][column], planted[row] = change(rows[row]), column
    return pl.DataFrame(rows, frame.schema), planted


def _working_times(rng, count: int, first_hour: int, last_hour: int) -> np.ndarray:
    days = np.busday_offset("2026-01-05", rng.integers(0, 60, count)).astype("datetime64[ms]")
    return days + rng.integers(first_hour * 60, last_hour * 60, count) * 60_000


def freight(seed: int, count: int = 5000) -> tuple[pl.DataFrame, Planted]:
    """Consignments, whose charge follows weight and mode."""
    rng = np.random.default_rng(seed)
    mode, port = rng.choice(3, count, p=[0.55, 0.3, 0.15]), rng.integers(0, 6, count)
    pallets = rng.integers(1, 13, count)
    net = (pallets * rng.lognormal(np.array([6.0, 6.4, 4.5])[mode], 0.25)).round(1)
    frame = pl.DataFrame(
        {
            "booked": _working_times(rng, count, 7, 19),
            "mode": np.array(["road", "sea", "air"])[mode],
            "port": np.array(["Hamburg", "Gdansk", "Busan", "Osaka", "Santos", "Callao"])[port],
            "region": np.array(["Europe", "Asia", "South America"])[port // 2],
            "terms": rng.choice(["FOB", "CIF", "DAP"], count, p=[0.5, 0.3, 0.2]),
            "pallets": pallets,
            "net_kg": net,
            "gross_kg": (net + 25 * pallets).round(1),
            "charge": (net * np.array([0.3, 0.1, 4])[mode] * rng.lognormal(0, 0.12, count)).round(
                2
            ),
            "days": rng.poisson(np.array([3, 28, 1])[mode]) + 1,
            "insured": np.where(rng.random(count) < 0.4, None, "yes").tolist(),
        }
    )
    errors: Errors = [
        ("gross_kg", lambda row: round(row["gross_kg"] * 2.2046, 1)),
        ("net_kg", lambda row: row["net_kg"] / 1000),
        ("charge", lambda row: row["charge"] * 10),
        ("charge", lambda row: -row["charge"]),
        ("region", lambda row: "Europe" if row["region"] == "Asia" else "Asia"),
        ("days", lambda row: 2 if row["mode"] == "sea" else 31),
        ("terms", lambda row: row["terms"][::-1]),
        ("pallets", lambda row: 99),
        ("booked", lambda row: row["booked"].replace(hour=2)),
        ("net_kg", lambda row: None),
    ]
    return _plant(frame, errors, rng)


def clinic(seed: int, count: int = 2000) -> tuple[pl.DataFrame, Planted]:
    """Visits, with measurements that depend on age and on each other."""
    rng = np.random.default_rng(seed)
    age = rng.integers(2, 90, count)
    height = np.minimum(80 + 5.6 * age, 170) * rng.normal(1, 0.045, count)
    bmi = np.minimum(15 + 0.35 * age, 26) * rng.lognormal(0, 0.13, count)
    systolic = rng.normal(100 + 0.45 * age, 11)
    adult_ward = rng.choice(["general", "cardiology", "surgery"], count, p=[0.6, 0.2, 0.2])
    frame = pl.DataFrame(
        {
            "seen": _working_times(rng, count, 8, 17),
            "ward": np.where(age < 16, "children", adult_ward),
            "age": age,
            "height_cm": height.round(),
            "weight_kg": (bmi * (height / 100) ** 2).round(1),
            "bmi": bmi.round(1),
            "systolic": systolic.round(),
            "diastolic": rng.normal(0.63 * systolic, 6).round(),
            "temperature": rng.normal(36.9, 0.4, count).round(1),
            "crp": np.where(rng.random(count) < 0.3, np.nan, rng.lognormal(1, 1, count).round(1)),
            "payer": rng.choice(["public", "private", "self"], count, p=[0.7, 0.25, 0.05]),
        }
    ).fill_nan(None)
    errors: Errors = [
        ("temperature", lambda row: round(row["temperature"] * 1.8 + 32, 1)),
        ("height_cm", lambda row: row["height_cm"] / 100),
        ("weight_kg", lambda row: round(row["weight_kg"] * 2.2046, 1)),
        ("bmi", lambda row: row["bmi"] + 10),
        ("ward", lambda row: "cardiology" if row["age"] < 16 else "children"),
        ("diastolic", lambda row: row["systolic"] + 10),
        ("age", lambda row: 70 if row["age"] < 16 else 4),
        ("systolic", lambda row: 0),
        ("seen", lambda row: datetime(1970, 1, 1)),
        ("payer", lambda row: None),
    ]
    return _plant(frame, errors, rng)
