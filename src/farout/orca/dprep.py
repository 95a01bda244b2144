"""DPrep's job: from a text file and its fields to a binary file and its weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from farout.orca.fields import parse_fields, stored_fields
from farout.orca.records import RecordParser
from farout.orca.scaling import ScaleKind, fit_scaling
from farout.orca.shelves import Shelf, in_memory, on_disk, shuffled
from farout.orca.text import read_text, text_in_batches, whole_lines
from farout.orca.weights import save_default_weights
from farout.runtime.errors import FaroutError
from farout.runtime.files import atomic_output, check_output, scratch_folder
from farout.scale.budget import Size, fits, memory_limit
from farout.table.orca_binary import MISSING_NUMBER, write_orca_binary

_WEIGHTS = Path("weights")
_BATCHES_IN_MEMORY, _LARGEST_BATCH = 32, 16 << 20


def prepare(
    data: str,
    fields_file: str,
    destination: str,
    *,
    scale: ScaleKind = "range",
    shuffle: bool = True,
    seed: int = 0,
    marker: float = MISSING_NUMBER,
    memory: Size | None = None,
    scratch: str | None = None,
) -> list[str]:
    """Write the binary file, and `weights` in the current folder. Return notes for the user."""
    _check_outputs(destination, inputs=(data, fields_file))
    fields = parse_fields(read_text(fields_file), fields_file)
    parser = RecordParser(fields, data, marker)
    stored = stored_fields(fields)
    width = sum(field.kind == "continuous" for field in stored)
    with _texts_and_shelf(data, memory, scratch) as (texts, shelf):
        kept = [(len(batch), shelf(batch)) for batch in parser.parse(texts)]
        rows = sum(count for count, _ in kept)
        scaling = fit_scaling((bring().numbers for _, bring in kept), width, scale)
        parsed = (bring() for _, bring in kept)
        batches = (replace(each, numbers=scaling.stored(each.numbers, marker)) for each in parsed)
        with atomic_output(destination) as draft:
            write_orca_binary(draft, shuffled(batches, seed, shelf) if shuffle else batches)
            backup = save_default_weights(stored, _WEIGHTS)
    notes = parser.notes()
    if backup:
        notes.append(f"A different {_WEIGHTS} file was here. It is kept as {backup}.")
    shape = f"rows: {rows:,}, numbers: {width:,}, categories: {len(stored) - width:,}"
    return [*notes, f"Wrote {destination} ({shape}) and {_WEIGHTS}."]


@contextmanager
def _texts_and_shelf(
    data: str, memory: Size | None, scratch: str | None
) -> Iterator[tuple[Iterator[str], Shelf]]:
    """The data in batches of lines, and somewhere to keep their rows."""
    if not Path(data).is_file() or fits([Path(data)], memory, "text"):
        yield whole_lines(read_text(data)), in_memory
        return
    size = min(memory_limit(memory) // _BATCHES_IN_MEMORY, _LARGEST_BATCH)
    with scratch_folder(scratch) as folder, (folder / "rows").open("w+b") as file:
        yield text_in_batches(data, size), partial(on_disk, file)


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
