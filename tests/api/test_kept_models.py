"""Files that earlier versions wrote still load, and give the scores that they gave."""

import polars as pl
import pytest
from numpy.testing import assert_allclose

import farout
from farout.methods.archive import VERSION
from farout.methods.registry import METHODS
from tests.api.keep_models import FOLDER


def test_every_method_has_a_file():
    kept = {path.stem for path in FOLDER.glob(f"version-{VERSION}/*.farout")}
    assert kept == set(METHODS), "Run python -m tests.api.keep_models"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.farout")), ids=lambda path: path.stem)
def test_scores(path):
    rows = pl.read_parquet(path.with_suffix(".parquet"))
    scores = -farout.load(path).score_samples(rows.drop("expected"))
    assert_allclose(scores, rows["expected"], rtol=1e-6, atol=1e-9)  # Processors round differently.
