"""Model files: a zip of JSON and .npy arrays, with nothing in it that can run.

`manifest.json` has the format's version and a SHA-256 digest of each other member.
`model.json` describes the model, and refers by number to the arrays `0.npy`, `1.npy` ...
"""

import json
import os
import zlib
from dataclasses import replace
from hashlib import sha256
from io import BytesIO
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np

from farout.methods.model import Model
from farout.methods.packing import Packer, Unpacker
from farout.methods.registry import method_class
from farout.methods.soundness import check_model
from farout.runtime.errors import FaroutError
from farout.runtime.files import PathLike, atomic_output

VERSION = 1

_FORMAT = "farout model"
_MANIFEST, _DESCRIPTION = "manifest.json", "model.json"
# Members are written uncompressed. A file that was zipped again may unpack to this much.
_MOST_GROWTH, _ALWAYS_ALLOWED = 50, 16 << 20
_DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, OSError, RuntimeError, TokenError, SyntaxError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, MemoryError),
)


def save_model(model: Model, path: PathLike) -> None:
    """Write a model whole or not at all. It keeps the fitted rows only if its method does."""
    packer = Packer()
    packer.pack(model.method)
    kept = replace(
        model,
        fitted=model.fitted if packer.holds(model.fitted) else None,
        known_scores=model.fitted_scores,
        known_cut=model.cut,
    )
    description = {"model": packer.pack(kept), "objects": packer.objects}
    table = None if model.fitted is None else model.fitted.table
    inputs = () if table is None else table.paths
    with atomic_output(path, inputs) as scratch, ZipFile(scratch, "w") as archive:
        digests = {_DESCRIPTION: _write(archive, _DESCRIPTION, json.dumps(description).encode())}
        for number, array in enumerate(packer.arrays):
            content = BytesIO()
            np.save(content, array, allow_pickle=False)
            digests[f"{number}.npy"] = _write(archive, f"{number}.npy", content.getvalue())
        manifest = {"format": _FORMAT, "version": VERSION, "sha256": digests}
        _write(archive, _MANIFEST, json.dumps(manifest, indent=1).encode())


def load_model(path: PathLike) -> Model:
    """Read a model, or raise FaroutError unless the file is whole, unchanged and sound."""
    if not os.path.isfile(path):
        raise FaroutError(f"There is no model file {path}.")
    try:
        with ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > _MOST_GROWTH * os.path.getsize(path) + _ALWAYS_ALLOWED:
                raise ValueError(f"it would unpack to {unpacked:,} bytes")
            manifest = json.loads(_read(archive, _MANIFEST))
            if manifest["format"] != _FORMAT or manifest["version"] < 1:
                raise ValueError("it is of another format")
            if manifest["version"] <= VERSION:
                return _read_model(archive, manifest["sha256"])
    except PermissionError as error:
        raise FaroutError(f"Cannot read {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        cause = f" ({str(error).rstrip('.')})" if isinstance(error, ValueError) else ""
        raise FaroutError(
            f"{path} is not a farout model, or is cut short or altered{cause}. "
            "Copy it again, or fit the model again."
        ) from error
    raise FaroutError(
        f"{path} is a model of version {manifest['version']}, and this farout reads up to "
        f"version {VERSION}. Upgrade farout, or fit the model again."
    )


def _write(archive: ZipFile, name: str, content: bytes) -> str:
    archive.writestr(ZipInfo(name), content)  # With no date, so equal models are equal files.
    return sha256(content).hexdigest()


def _read(archive: ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)  # Never more than was declared.


def _read_model(archive: ZipFile, digests: dict[str, Any]) -> Model:
    def verified(name: str) -> bytes:
        content = _read(archive, name)
        if sha256(content).hexdigest() != digests[name]:
            raise ValueError(f"{name} has changed since it was saved")
        return content

    def array(number: int) -> np.ndarray:
        values = np.lib.format.read_array(BytesIO(verified(f"{number}.npy")), allow_pickle=False)
        return values.astype(values.dtype.newbyteorder("="), copy=False)

    description = json.loads(verified(_DESCRIPTION))
    unpacker = Unpacker(description["objects"], [array(n) for n in range(len(digests) - 1)])
    model: Model = unpacker.unpack(description["model"], Model)
    if type(model.method) is not method_class(model.name):
        raise ValueError("its method is not the one that it names")
    check_model(model, unpacker.built.values())
    return model
