"""From what the user named to local files, and from a file to its unpacked bytes."""

import bz2
import glob
import gzip
import io
import lzma
import mmap
import os
import re
import sys
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from farout.runtime.errors import FaroutError, unknown_name
from farout.table.limits import check_unpacked
from farout.table.records import Content

STANDARD_INPUT = "-"

_TABLES = re.compile(
    r"\.(csv|tsv|tab|psv|xlsx|xlsm|xlsb|xls|ods|parquet|pq|arrow|feather|ipc|jsonl|ndjson|npy)"
    r"(\.(gz|bz2|xz|zip))?$",
    re.IGNORECASE,
)
_PERHAPS_TABLES = re.compile(r"\.(txt|dat|data|json|bin|gz|bz2|xz|zip)$", re.IGNORECASE)
_PACKINGS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh[1-9]1AY": bz2, b"\xfd7zXZ": lzma}
_SMALLEST_MAPPED = 1 << 20
_PIECE = 1 << 20


def find_files(name: str) -> list[Path]:
    """The file of that name, the tables in that folder, or the matches of that pattern."""
    path = Path(os.path.expanduser(name))
    if name and os.path.isdir(path):
        inside = [file for file in _visible_files(path) if file.is_file()]
        for pattern in (_TABLES, _PERHAPS_TABLES):
            if tables := [file for file in inside if pattern.search(file.name)]:
                return _in_order(tables)
        raise FaroutError(f"The folder {name} holds no table. Name a file, such as data.csv.")
    if name and os.path.exists(path):
        return [path]
    if re.match(r"\w+://", name):
        raise FaroutError(
            f"{name} is an address, and only local files are read. Download it first."
        )
    if re.search(r"[*?\[]", name):
        matches = map(Path, glob.glob(str(path), recursive=True))
        if files := [file for file in matches if file.is_file() and file.name[:2] != "~$"]:
            return _in_order(files)
        raise FaroutError(f"No file matches {name}.")
    beside = (
        os.listdir(path.parent) if os.access(path.parent, os.R_OK) and path.parent.is_dir() else []
    )
    hint = str(unknown_name("file", path.name, beside)).partition(" Did you mean")
    raise FaroutError(f"There is no file {name[:200]!r}.{hint[1]}{hint[2]}")


def is_named_as_table(name: str) -> bool:
    return bool(_TABLES.search(name))


def _visible_files(folder: Path) -> list[Path]:
    """A folder's files, and those of its partitions (year=2026), but no lock or marker files."""
    found = []
    for entry in folder.iterdir():
        if "=" in entry.name and entry.is_dir() and not entry.is_symlink():
            found += _visible_files(entry)
        elif not entry.name.startswith((".", "_", "~$")):
            found.append(entry)
    return found


def _in_order(files: list[Path]) -> list[Path]:
    """By name, with part2 before part10."""
    return sorted(
        files, key=lambda file: (re.sub(r"[0-9]+", lambda n: n[0].zfill(20), str(file)), file)
    )


def read_bytes(path: Path | None) -> Content:
    """All of a file, mapped if it is large, or of standard input."""
    if path is None:
        if sys.stdin is None or sys.stdin.isatty():
            raise FaroutError("Nothing is piped to standard input. Name a file instead of '-'.")
        return read_stream(getattr(sys.stdin, "buffer", sys.stdin))
    if path.is_char_device() or path.is_block_device():
        raise FaroutError(f"{path} is a device. Name a file, or '-' for standard input.")
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size >= _SMALLEST_MAPPED:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return file.read()


def read_stream(stream: IO[Any]) -> bytes:
    content = stream.read()
    return content.encode() if isinstance(content, str) else content


def unpack(content: Content, source: str) -> Content:
    """What is inside a gzip, bzip2 or xz file, or a zip of one file. Anything else is unchanged."""
    packing = next(
        (module for magic, module in _PACKINGS.items() if re.match(magic, content[:8])), None
    )
    if packing is None and content[:4] != b"PK\x03\x04":
        return content
    packed = io.BytesIO(content)
    try:
        stream = packing.open(packed) if packing else _only_member(packed, source)
        if stream is None:
            return content
        unpacked = io.BytesIO()
        while piece := stream.read(_PIECE):
            unpacked.write(piece)
            check_unpacked(unpacked.tell(), packed.tell(), source)
    except (
        OSError,
        EOFError,
        RuntimeError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
    ) as error:
        raise FaroutError(
            f"{source} cannot be unpacked: it is cut off, damaged or locked. Fetch it again."
        ) from error
    return unpacked.getvalue()


def _only_member(packed: IO[bytes], source: str) -> IO[bytes] | None:
    archive = zipfile.ZipFile(packed)
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
    if "[Content_Types].xml" in names or "content.xml" in names:
        return None  # A workbook.
    if len(names) != 1:
        raise FaroutError(f"{source} holds {len(names)} files. Unpack it, and name the table.")
    return archive.open(names[0])
