"""Orca's output, to the last space, for the scripts that read it."""

from collections.abc import Iterator

import numpy as np

from farout.orca.search import Outliers
from farout.runtime.arrays import Floats
from farout.table.writing import printable

_MOST_IDS_BESIDE_LABEL = 7
_IDS_ON_A_LINE = 10


def listing(outliers: Outliers) -> Iterator[str]:
    """The lines, without their endings."""
    names = [printable(name) for name in outliers.names]
    yield "Top outliers: "
    yield ""
    for i, (record, score) in enumerate(zip(outliers.ids, outliers.scores, strict=True)):
        yield f"  {i + 1}. Record: {record} Score: {score:g}"
        if outliers.importances is not None:
            indent = " " * (4 + len(str(i + 1)))
            yield from _neighbor_lines(outliers.neighbors[i].tolist(), indent)
            yield from _importance_lines(outliers.importances[i], names, indent)
        yield ""


def _neighbor_lines(ids: list[int], indent: str) -> Iterator[str]:
    words = [f"{each} " for each in ids]
    if len(words) <= _MOST_IDS_BESIDE_LABEL:
        yield f"{indent}Neighbors: {''.join(words)}"
        return
    yield f"{indent}Neighbors: "
    for start in range(0, len(words), _IDS_ON_A_LINE):
        yield f"{indent}  {''.join(words[start : start + _IDS_ON_A_LINE])}"


def _importance_lines(importances: Floats, names: list[str], indent: str) -> Iterator[str]:
    yield f"{indent}feature importance: "
    # Rounding keeps equal fields in the order of the weight file.
    shares = np.round(importances / (importances.max() or 1), 12)
    for field in np.argsort(-shares, kind="stable"):
        yield f"{indent}  {names[field]}: {importances[field]:.2f}"
