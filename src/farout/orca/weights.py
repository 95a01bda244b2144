"""The weight file: pairs of a name and a weight, applied by position."""

from itertools import count
from pathlib import Path
from typing import NamedTuple

from farout.orca.fields import Field
from farout.orca.text import quoted
from farout.runtime.errors import FaroutError
from farout.runtime.files import atomic_output

LARGEST_WEIGHT = 1e60

_NUMBER_WEIGHT, _CATEGORY_WEIGHT = 1.0, 0.4


class Weights(NamedTuple):
    names: list[str]
    values: list[float]


def parse_weights(text: str, source: str) -> Weights:
    words = text.split()
    if not words:
        raise FaroutError(f"{source} is empty. It needs a name and a weight for each field.")
    names = words[::2]
    values = [_weight(*pair, source) for pair in zip(names, words[1::2], strict=False)]
    if len(values) < len(names):
        raise FaroutError(f"{source} ends before the weight of {quoted(names[-1])}. Add it.")
    return Weights(names, values)


def save_default_weights(stored: list[Field], path: Path) -> Path | None:
    """Write DPrep's weights. A different file there may hold edits: return where it is kept."""
    content = "".join(map(_default_line, stored)).encode()
    present = path.read_bytes() if path.is_file() else None
    if present == content:
        return None
    backup = None if present is None else _keep_a_copy(path, present)
    with atomic_output(path) as scratch:
        scratch.write_bytes(content)
    return backup


def _weight(name: str, word: str, source: str) -> float:
    try:
        if 0 <= (weight := float(word)) <= LARGEST_WEIGHT:
            return weight
    except ValueError:
        pass
    raise FaroutError(
        f"{source}: the weight of {quoted(name)} is {quoted(word)}. "
        f"After each one-word name, give a number from 0 to {LARGEST_WEIGHT:g}."
    )


def _default_line(field: Field) -> str:
    weight = _NUMBER_WEIGHT if field.kind == "continuous" else _CATEGORY_WEIGHT
    return f"{'_'.join(field.name.split())} {weight}\n"  # A space would end the name.


def _keep_a_copy(path: Path, content: bytes) -> Path:
    names = (path.with_name(f"{path.name}.bak{number or ''}") for number in count())
    backup = next(name for name in names if not name.exists() and not name.is_symlink())
    with atomic_output(backup) as scratch:
        scratch.chmod(path.stat().st_mode)
        scratch.write_bytes(content)
    return backup
