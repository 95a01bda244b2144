import numpy as np
import polars as pl
import pytest


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """The temporary folder, which every job must leave as empty as it found it."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    yield folder
    assert not list(folder.glob("farout-*"))


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """Or the sample would hold every row of these small tables."""
    monkeypatch.setattr("farout.scale.survey._LEAST_MEMORY_OF_A_SAMPLE", 0)


@pytest.fixture(scope="session")
def orders():
    """A mixed table in which a category, a decimal point, a blank and a word all come late."""
    rows, rng = 5000, np.random.default_rng(1)
    amount = rng.lognormal(4, 0.6, rows).astype(int).astype(str).astype(object)
    amount[-9], amount[-40] = "61.5", "unknown"
    region = rng.choice(["north", "south", "east", "North "], rows, p=[0.4, 0.3, 0.28, 0.02])
    region = region.astype(object)
    region[-7] = "west"
    weight = rng.normal(20, 3, rows).round(3)
    weight[-20:-17] = np.nan
    start = np.datetime64("2025-01-01T08:00:00")
    return pl.DataFrame(
        {
            "n": np.arange(1, rows + 1),
            "order": [f"A-{i * 7919 % 100_003}" for i in range(rows)],
            "placed": (start + np.sort(rng.integers(0, 90 * 86_400, rows))).astype(str),
            "region": region.tolist(),
            "customer": [f"c{i}" for i in rng.integers(0, 1800, rows)],
            "amount": amount.tolist(),
            "weight": pl.Series(weight).fill_nan(None),
            "unit": ["kg"] * rows,
            "flag": ["ok"] * (rows - 3) + ["bad", "ok", "ok"],
        }
    )


@pytest.fixture(scope="session")
def orders_csv(orders, tmp_path_factory):
    path = tmp_path_factory.mktemp("scale") / "orders.csv"
    orders.write_csv(path)
    return path


@pytest.fixture(scope="session")
def same_findings():
    def split(findings):
        """All that is printed, with the computed numbers apart, since sums may be regrouped."""
        result, numbers = findings.to_dict(), []
        for outlier in result["outliers"]:
            contributions = outlier.pop("contributions")
            numbers += [outlier.pop("score"), *(contributions[c] for c in sorted(contributions))]
            # Columns that count equally may swap places by rounding.
            outlier["reasons"] = sorted(reason["text"] for reason in outlier["reasons"])
        return result | {"notes": result["notes"][:1]}, numbers

    def check(found, expected):
        assert found.excerpt is not None
        (ours, our_numbers), (theirs, their_numbers) = split(found), split(expected)
        assert ours == theirs
        np.testing.assert_allclose(our_numbers, their_numbers, rtol=1e-9, atol=1e-9)

    return check
