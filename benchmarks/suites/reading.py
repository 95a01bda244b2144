"""Reading and typing a CSV file, beside Polars reading it with every type given."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.harness import check, heading, row, timed
from farout.table.load import load_table

ROWS = 1_000_000
CITIES = ["Austin", "Berlin", "Leeds", "London", "München", "New York", "São Paulo", "Zürich"]


def clean_frame(rows: int) -> pl.DataFrame:
    """Twenty columns: an id, a time, four categories, four counts and ten measurements."""
    random = np.random.default_rng(0)
    seconds = 1_767_225_600 + random.integers(0, 365 * 86_400, rows)
    columns = {
        "order": "A" + pl.Series(random.permutation(rows)).cast(pl.String).str.zfill(8),
        "placed": pl.Series(seconds * 1_000_000).cast(pl.Datetime("us")),
        "city": pl.Series(CITIES).gather(random.integers(0, len(CITIES), rows)),
        "paid": pl.Series(["yes", "no"]).gather(random.integers(0, 2, rows)),
        "product": "item " + pl.Series(random.integers(0, 500, rows)).cast(pl.String) + " box",
        "channel": pl.Series(["shop", "web", "phone"]).gather(random.integers(0, 3, rows)),
    }
    columns |= {f"count_{j}": pl.Series(random.poisson(5.0**j, rows)) for j in range(4)}
    for j in range(10):
        values = pl.Series(random.lognormal(j % 5 + 2, 1, rows).round(2))
        columns[f"amount_{j}"] = values.scatter(random.integers(0, rows, rows // 100), None)
    return pl.DataFrame(columns)


def write_messy(frame: pl.DataFrame, path: Path) -> None:
    """The same table with a title, a total, semicolons, decimal commas, euros and mixed dates."""
    nth = pl.int_range(pl.len())
    amounts = pl.col("^amount_.*$").cast(pl.Decimal(12, 2)).cast(pl.String)
    messy = frame.with_columns(
        amounts.str.replace(".", ",", literal=True).fill_null("n/a"),
        pl.when(nth % 10 == 0)
        .then(pl.col("placed").dt.strftime("%d %b %Y %H:%M:%S"))
        .otherwise(pl.col("placed").dt.strftime("%d/%m/%Y %H:%M:%S")),
        pl.when(nth % 7 == 0).then(pl.col("city").str.to_uppercase() + " ").otherwise("city"),
    ).with_columns(
        pl.col("amount_3", "amount_4").str.replace(r"(\d)(\d{3}),(.*)", "${1}.${2},${3}"),
    )
    messy = messy.with_columns(pl.col("amount_3", "amount_4").str.replace(r"(\d)$", "${1} €"))
    with path.open("wb") as file:
        file.write(b"Orders of 2026\n\n")
        messy.write_csv(file, separator=";")
        file.write(f"Total{';' * 6}{frame['count_0'].sum()}{';' * 13}\n".encode())


def compare(name: str, path: Path, clean: Path, frame: pl.DataFrame) -> None:
    """farout on `path`, beside Polars on the clean file of the same table."""
    peer, expected = timed(lambda: pl.read_csv(clean, schema=frame.schema), 1.5)
    ours, table = timed(lambda: load_table(path), 1.5)
    check(table.values.equals(expected), name)
    row([name, ours, peer, ours / peer])


def main() -> None:
    mixed = clean_frame(ROWS)
    numbers = pl.DataFrame(np.random.default_rng(1).normal(size=mixed.shape).round(3))
    heading(
        f"Reading {ROWS:,} rows by {mixed.width} columns (seconds)",
        ["File", "farout", "Polars, clean file, types given", "farout / Polars"],
    )
    with TemporaryDirectory() as folder:
        clean, messy = Path(folder, "clean.csv"), Path(folder, "messy.csv")
        numbers.write_csv(clean)
        compare("clean, numbers only", clean, clean, numbers)
        mixed.write_csv(clean, datetime_format="%Y-%m-%d %H:%M:%S")
        compare("clean, mixed", clean, clean, mixed)
        write_messy(mixed, messy)
        compare("messy, mixed", messy, clean, mixed)
