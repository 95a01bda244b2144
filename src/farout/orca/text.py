"""The text of the data, fields and weights files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from charset_normalizer import from_bytes

from farout.runtime.errors import FaroutError
from farout.runtime.files import PathLike

_BATCH_CHARACTERS = 1 << 24
_LONGEST_QUOTE = 60


def read_text(path: PathLike) -> str:
    """A whole file, with every line ending as a line feed."""
    with _opened(path) as file:
        return _decoded(file.read(), path)


def text_in_batches(path: PathLike, size: int) -> Iterator[str]:
    """As `read_text`, in whole lines of about `size` bytes at a time."""
    with _opened(path) as file:
        while content := file.read(size):
            # UTF-16 cannot be cut at a line feed's byte.
            yield _decoded(content + (file.read() if b"\0" in content else file.readline()), path)


@contextmanager
def _opened(path: PathLike) -> Iterator[BinaryIO]:
    try:
        with open(path, "rb") as file:
            yield file
    except OSError as error:
        raise FaroutError(f"Cannot read {path}: {error.strerror or error}.") from error


def _decoded(content: bytes, path: PathLike) -> str:
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None or "\0" in (text := str(match)):
        raise FaroutError(f"{path} is not a text file. Check the order of the file names.")
    text = text.replace("\ufeff", "")  # Files that were joined keep their byte order marks.
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def whole_lines(text: str, characters: int = _BATCH_CHARACTERS) -> Iterator[str]:
    """Pieces of about so many characters, cut after a line."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start + characters) + 1 or len(text)
        yield text[start:stop]
        start = stop


def quoted(text: str) -> str:
    """The user's text as a message shows it."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")
