"""What the methods that learn from labels share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from farout.methods.base import Method
from farout.methods.clustering.answers import answers_of, column_named
from farout.methods.parameters import parameter
from farout.runtime.arrays import Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

UNLABELLED, NORMAL, OUTLIER = -1, 0, 1

_MEANINGS = {
    **dict.fromkeys(("0", "0.0", "false", "f", "no", "n", "normal"), NORMAL),
    **dict.fromkeys(("1", "1.0", "true", "t", "yes", "y", "outlier"), OUTLIER),
    "": UNLABELLED,
}


@dataclass(kw_only=True, eq=False)
class Labelled(Method):
    labels: Any = parameter(
        None, "A column, or an array, with 1 for an outlier, 0 for normal and a blank for unknown."
    )

    def held_out(self) -> tuple[str, ...]:
        return column_named(self.labels)

    def read_labels(self, data: Matrix) -> Ints:
        if self.labels is None:
            raise FaroutError(
                "This method needs labels. Set labels to a column with 1 for an outlier, 0 for a "
                "normal row and a blank for unknown."
            )
        if not data.features:
            raise FaroutError("There is no column besides the labels to compare rows by.")
        text = answers_of(data, self.labels, "labels").fill_null("")
        meanings = text.str.to_lowercase().replace_strict(
            _MEANINGS, default=None, return_dtype=pl.Int8
        )
        if meanings.has_nulls():
            row = int(meanings.is_null().arg_true()[0])
            place = data.table.place(row) if data.table else f"Row {row + 1}"
            raise FaroutError(
                f"{place}: the label is {text[row]!r}. Use 1 for an outlier, 0 for a normal row "
                "and a blank for unknown."
            )
        labels = meanings.to_numpy()
        if not isinstance(self.labels, str):  # As a saved model can keep them.
            self.labels = np.where(labels == UNLABELLED, np.nan, labels)
        return labels
