"""Parts of a file are read as the whole file is."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import farout
from farout.scale.budget import free_memory, memory_limit
from farout.table.orca_binary import OrcaFile, write_orca_binary

ROWS = 6000
SMALL = {"method": "knn", "n": 8, "memory": "200kB"}
WHOLE = {"method": "knn", "n": 8}


def lines_of(*columns, separator=","):
    x = np.random.default_rng(0).normal(size=ROWS).round(4)
    header = separator.join(["x", *"abc"[: len(columns)]])
    return [header, *(separator.join(map(str, row)) for row in zip(x, *columns, strict=True))]


def but(values, changes):
    return [changes.get(row, value) for row, value in enumerate(values)]


def early_days():
    """Until the last rows, each date could have its day or its month first."""
    days = [date(2024, 1 + row * 11 // ROWS, 1 + row % 11) for row in range(ROWS)]
    return [f"{day:%d/%m/%Y}" for day in but(days, {ROWS - 5: date(2024, 11, 25)})]


def with_clutter():
    lines = lines_of([row % 7 for row in range(ROWS)])
    lines[2000:2000] = ["", "# a remark", lines[0]]
    return ["Sales report", "", *lines, "Total,"]


COUNTS = [row % 50 for row in range(ROWS)]
FILES = {
    "late decimal comma": lambda: lines_of(but(COUNTS, {ROWS - 3: '"300,5"', 9: '"1,250"'})),
    "early decimal comma": lambda: lines_of(but(COUNTS, {100: '"3,5"', 5000: '"1,250"'})),
    "one date in an unprobed part": lambda: lines_of(
        but(
            [f"{1 + row % 12:02}/{1 + row // 7 % 12:02}/2024" for row in range(ROWS)],
            {10: "25/03/2024"},
        )
    ),
    "late day first": lambda: lines_of(early_days()),
    "late first value": lambda: lines_of(but([""] * ROWS, {ROWS - 30: 4, ROWS - 29: 90})),
    "late time of day": lambda: lines_of(
        but(
            [date(2024, 1, 1) + timedelta(row % 300) for row in range(ROWS)],
            {5990: "2024-03-01 03:00"},
        )
    ),
    "codes with zeros": lambda: lines_of([f"{row % 9 * 111:05}" for row in range(ROWS)]),
    "line breaks in cells": lambda: lines_of(
        [f'"one,\n{row % 5}\n""two"",3"' for row in range(ROWS)]
    ),
    "titles, remarks and a total": with_clutter,
    "a total with no gaps": lambda: [
        "name,count",
        *(f"k{row % 5},{count}" for row, count in enumerate(COUNTS)),
        f"Total,{sum(COUNTS)}",
    ],
    "no header": lambda: lines_of(COUNTS)[1:],
    "country NA": lambda: lines_of(but(["US", "DE", "FR"] * (ROWS // 3), {5900: "NA"})),
}


@pytest.mark.parametrize("name", FILES)
def test_text_as_people_have_it(name, tmp_path, same_findings):
    (path := tmp_path / "rows.csv").write_text("\n".join(FILES[name]()))
    same_findings(farout.find(path, **SMALL), farout.find(path, **WHOLE))


def test_skipped_and_padded_lines_are_named(tmp_path):
    lines = but(with_clutter(), dict.fromkeys(range(900, 6000, 1000), "0.5"))
    (path := tmp_path / "rows.csv").write_text("\n".join(lines))
    notes = farout.find(path, **SMALL).notes
    assert notes[:-1] == farout.find(path, **WHOLE).notes
    assert notes[1].startswith("Skipped 2 lines above the table")
    assert "Too few cells on lines 901, 1901, 2901, 3901 and 2 more" in notes[1]


def test_refusals_name_their_cause(tmp_path):
    (path := tmp_path / "rows.csv").write_bytes("\r".join(lines_of(COUNTS)).encode())
    with pytest.raises(farout.FaroutError, match="ends its lines with CR alone"):
        farout.find(path, **SMALL)
    with pytest.raises(farout.FaroutError, match="and --context needs all rows"):
        farout.find(path, context="a", **SMALL)


def test_windows_text(tmp_path, same_findings):
    lines = lines_of(but(["tea", "milk"] * (ROWS // 2), {5990: "café crème"}), separator=";")
    (path := tmp_path / "rows.csv").write_bytes(
        "\r\n".join(["Größe", "", *lines, ""]).encode("cp1252")
    )
    same_findings(farout.find(path, **SMALL), farout.find(path, **WHOLE))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_folder_with_columns_in_two_orders(orders, suffix, tmp_path, same_findings):
    (folder := tmp_path / "orders").mkdir()
    for number, piece in enumerate(orders.iter_slices(1900)):
        write = getattr(piece[piece.columns[:: -1 if number else 1]], f"write_{suffix}")
        write(folder / f"part{number}.{suffix}")
    getattr(orders.clear(), f"write_{suffix}")(folder / f"part9.{suffix}")
    for data in (folder, sorted(folder.iterdir())):
        same_findings(farout.find(data, **SMALL), farout.find(data, **WHOLE))


def test_an_orca_file(tmp_path, same_findings):
    rng = np.random.default_rng(0)
    rows = OrcaFile(np.arange(ROWS) + 7, rng.random((ROWS, 2)), rng.integers(-1, 4, (ROWS, 1)))
    write_orca_binary(path := tmp_path / "rows.bin", [rows])
    same_findings(farout.find(path, **SMALL), farout.find(path, **WHOLE))


def test_long_parts_parse_numbers_early_and_fetch_only_stretches(orders, tmp_path, same_findings):
    rng = np.random.default_rng(0)
    frame = pl.concat([orders.drop("order", "customer", "amount")] * 9).with_columns(
        n=pl.int_range(pl.len()), zip=pl.Series(["00123", "45678"] * 22_500), z=rng.random(45_000)
    )
    frame.write_csv(path := tmp_path / "long.csv")
    whole = farout.find(path, **WHOLE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("farout.scale.job._PARTS_IN_MEMORY", 8)
        streamed = farout.find(path, **WHOLE, memory="16MB")
    same_findings(streamed, whole)
    assert "in 3." in streamed.notes[-1]


@pytest.mark.parametrize("cell", ["1,2,3", "inf"])
def test_a_fault_is_named_by_its_place_in_the_whole_file(cell, tmp_path):
    if cell == "inf":
        values = but(np.linspace(0, 1, 2 * ROWS), {9000: np.inf})
        pl.DataFrame({"x": values}).write_parquet(path := tmp_path / "rows.parquet")
    else:
        (path := tmp_path / "rows.csv").write_text("\n".join(lines_of(but(COUNTS, {5000: cell}))))
    messages = []
    for settings in (SMALL, WHOLE):
        with pytest.raises(farout.FaroutError, match=r"line 5002|row 9001") as caught:
            farout.find(path, **settings)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_a_format_that_is_only_read_whole_says_so(orders, tmp_path):
    orders.write_ndjson(path := tmp_path / "orders.jsonl")
    with pytest.raises(farout.FaroutError, match=r"only be read whole.*Parquet"):
        farout.find(path, **SMALL)


@pytest.mark.parametrize(
    ("given", "size"),
    [("500MB", 500e6), ("1.5 gb", 1.5e9), ("2GiB", 2**31), ("4g", 4e9), (1e6, 1e6)],
)
def test_sizes(given, size):
    assert memory_limit(given) == size


@pytest.mark.parametrize("given", ["500", "lots", "-1GB", 0, True, float("nan")])
def test_bad_sizes(given):
    with pytest.raises(farout.FaroutError, match="such as 500MB"):
        farout.find([[1.0], [2.0]], memory=given)


@pytest.mark.parametrize(
    ("group", "files", "free"),
    [
        ("0::/a/b", {"a/b/memory.max": "max"}, 8_192_000),
        (
            "0::/a/b",
            {"a/memory.max": 5000, "a/memory.current": 3000, "a/memory.stat": "inactive_file 700"},
            2700,
        ),
        (
            "4:memory:/seen/only/outside",
            {
                "memory/memory.limit_in_bytes": 900,
                "memory/memory.usage_in_bytes": 100,
                "memory/memory.stat": "total_inactive_file 5",
            },
            805,
        ),
    ],
)
def test_container_limits(group, files, free, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    files |= {"proc/self/cgroup": group, "proc/meminfo": "MemAvailable: 8000 kB"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert free_memory(tmp_path) == free


def test_the_default_limit_streams_what_would_not_fit(tmp_path, monkeypatch):
    pl.DataFrame(np.random.default_rng(0).random((100_000, 2))).write_parquet(
        path := tmp_path / "r.parquet"
    )
    assert farout.find(path, **WHOLE).excerpt is None
    monkeypatch.setattr("farout.scale.budget.memory_limit", lambda _: 1_000_000)
    assert farout.find(path, **WHOLE).excerpt is not None
