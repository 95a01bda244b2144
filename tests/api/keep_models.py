"""Write a small model file for each method, with the scores that it must always give.

    python -m tests.api.keep_models [METHOD ...]

With no names, only methods that have no file yet get one. A file stands for the models that
users have saved, so replace it only if its method has not been released.
"""

import sys
from pathlib import Path

import polars as pl

import farout
from farout.api.saving import fit_and_save
from farout.methods.archive import VERSION
from farout.methods.registry import METHODS
from tests.methods.needs import needs_of, settings_of
from tests.methods.tables import mixed

FOLDER = Path(__file__).parent / "models"


def keep_model(name, folder):
    """NAME.farout, and NAME.parquet with other rows and their scores."""
    extend, path = needs_of(name).extend, folder / f"{name}.farout"
    fit_and_save(extend(mixed(60)), path, method=name, **settings_of(name))
    new = extend(mixed(70))
    scores = pl.Series(farout.score(new, model=path))
    new.with_columns(expected=scores).write_parquet(path.with_suffix(".parquet"))


if __name__ == "__main__":
    folder = FOLDER / f"version-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or METHODS:
        if sys.argv[1:] or not (folder / f"{name}.farout").exists():
            keep_model(name, folder)
            print(f"Wrote {name}.")
