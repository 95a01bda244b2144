"""Rows as points on a page, seen from the side that shows the findings best."""

from dataclasses import dataclass

import numpy as np

from farout.runtime.arrays import Floats, Ints
from farout.table.matrix import Matrix

_MOST_FEATURES = 60
_MOST_LABELS = 8
_FINDINGS_SHARE = 0.3  # Of the weight that chooses the directions.


@dataclass(frozen=True, eq=False)
class Projection:
    points: Floats  # Rows by 2.
    titles: tuple[str, str]
    in_own_units: bool


def as_they_are(data: Matrix, rows: Ints, positions: list[int]) -> Projection:
    """Two numbers against each other, or one against the row's number."""
    features = [data.features[position] for position in positions]
    points = data.numbers[rows][:, positions] / np.array([feature.unit for feature in features])
    names = [f.column if f.part == "value" else f"{f.column} ({f.part})" for f in features]
    if len(positions) == 1:
        return Projection(np.column_stack([rows + 1, points]), ("row", names[0]), True)
    return Projection(points, (names[0], names[1]), True)


def project(data: Matrix, crowd: Ints, marked: Ints, importance: Floats) -> Projection:
    """Place `crowd` and then `marked`. Of many features, the most important are kept."""
    rows = np.concatenate([crowd, marked])
    features = data.features
    if data.number_count == len(features) <= 2 and all(f.part == "value" for f in features):
        return as_they_are(data, rows, list(range(len(features))))
    some = data.take(rows).select(np.argsort(-importance, kind="stable")[:_MOST_FEATURES])
    values, columns = _as_numbers(some)
    weights = np.full(len(rows), (1 - _FINDINGS_SHARE) / len(crowd))
    weights[len(crowd) :] = _FINDINGS_SHARE / max(len(marked), 1)
    values -= values[: len(crowd)].mean(axis=0)
    directions = np.linalg.eigh((values.T * weights) @ values)[1][:, :-3:-1]
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), [0, 1]])
    across, up = (_name_direction(direction, columns) for direction in directions.T)
    return Projection(values @ directions, (across, up), False)


def _as_numbers(data: Matrix) -> tuple[Floats, list[str]]:
    """Numbers with long tails drawn in, and an indicator for each common category."""
    with np.errstate(over="ignore"):
        blocks = [
            np.arcsinh(np.nan_to_num(data.scaled())) * data.weights[: data.number_count] ** 0.5
        ]
    columns = [feature.column for feature in data.features[: data.number_count]]
    for codes, feature in zip(data.codes.T, data.features[data.number_count :], strict=True):
        slots = np.where(codes < 0, _MOST_LABELS, np.minimum(codes, _MOST_LABELS))
        blocks.append(np.eye(_MOST_LABELS + 1)[slots] * (feature.weight / 2) ** 0.5)
        columns += [feature.column] * (_MOST_LABELS + 1)
    # Two empty columns, so that there are always two directions.
    return np.hstack([*blocks, np.zeros((len(data), 2))]), [*columns, "", ""]


def _name_direction(direction: Floats, columns: list[str]) -> str:
    shares: dict[str, float] = {}
    for column, share in zip(columns, (direction**2).tolist(), strict=True):
        shares[column] = shares.get(column, 0) + share
    ranked = sorted(shares, key=lambda column: -shares[column])
    leading = [name for name in ranked[:2] if name and shares[name] >= shares[ranked[0]] / 3]
    if not leading:
        return ""
    mostly = sum(shares[name] for name in leading) >= 0.5
    return f"mostly {' and '.join(leading)}" if mostly else f"{', '.join(leading)} and others"
