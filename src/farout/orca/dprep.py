"""DPrep's job: from a text file and its fields to a binary file and its weights."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from farout.orca.fields import parse_fields, stored_fields
from farout.orca.records import RecordParser
from farout.orca.scaling import ScaleKind, fit_scaling
from farout.orca.text import read_text, whole_lines
from farout.orca.weights import save_default_weights
from farout.runtime.errors import FaroutError
from farout.runtime.files import atomic_output, check_output
from farout.table.orca_binary import MISSING_NUMBER, OrcaFile, write_orca_binary

_WEIGHTS = Path("weights")
_SHUFFLED_AT_ONCE = 1 << 16


def prepare(
    data: str,
    fields_file: str,
    destination: str,
    *,
    scale: ScaleKind = "range",
    shuffle: bool = True,
    seed: int = 0,
    marker: float = MISSING_NUMBER,
) -> list[str]:
    """Write the binary file, and `weights` in the current folder. Return notes for the user."""
    _check_outputs(destination, inputs=(data, fields_file))
    fields = parse_fields(read_text(fields_file), fields_file)
    parser = RecordParser(fields, data, marker)
    batches = list(parser.parse(whole_lines(read_text(data))))
    rows, width = sum(map(len, batches)), batches[0].numbers.shape[1]
    scaling = fit_scaling((batch.numbers for batch in batches), width, scale)
    batches = [replace(each, numbers=scaling.stored(each.numbers, marker)) for each in batches]
    stored = stored_fields(fields)
    with atomic_output(destination) as scratch:
        write_orca_binary(scratch, _shuffled(batches, seed) if shuffle else batches)
        backup = save_default_weights(stored, _WEIGHTS)
    notes = parser.notes()
    if backup:
        notes.append(f"A different {_WEIGHTS} file was here. It is kept as {backup}.")
    shape = f"rows: {rows:,}, numbers: {width:,}, categories: {len(stored) - width:,}"
    return [*notes, f"Wrote {destination} ({shape}) and {_WEIGHTS}."]


def _check_outputs(destination: str, inputs: tuple[str, str]) -> None:
    check_output(destination, inputs)
    if Path(destination).resolve() == _WEIGHTS.resolve():
        raise FaroutError(f"dprep writes its weights to {_WEIGHTS}. Choose another name for DEST.")
    try:
        check_output(_WEIGHTS, inputs)
    except FaroutError as error:
        raise FaroutError(
            f"dprep writes a file called {_WEIGHTS} in the current folder, but that is an input "
            "or not an ordinary file. Rename it, or run dprep from another folder."
        ) from error


def _shuffled(batches: list[OrcaFile], seed: int) -> Iterator[OrcaFile]:
    def joined(parts: list[np.ndarray]) -> np.ndarray:
        """Row by row in memory, so that a random row costs one fetch."""
        shape = (sum(map(len, parts)), *parts[0].shape[1:])
        return np.concatenate(parts, out=np.empty(shape, parts[0].dtype))

    rows = OrcaFile(
        joined([batch.ids for batch in batches]),
        joined([batch.numbers for batch in batches]),
        joined([batch.codes for batch in batches]),
    )
    order = np.random.default_rng(seed).permutation(len(rows))
    for start in range(0, len(rows), _SHUFFLED_AT_ONCE):
        yield rows.take(order[start : start + _SHUFFLED_AT_ONCE])
