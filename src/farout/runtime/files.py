"""Write a file whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from farout.runtime.errors import FaroutError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse an output that cannot or must not be written. Call it before long work."""
    target = Path(path)
    if target.is_dir():
        raise FaroutError(f"{path} is a folder. Give the name of a file to write.")
    if not target.parent.is_dir():
        raise FaroutError(f"Cannot write {path}: there is no folder {target.parent}.")
    if target.exists():
        if not target.is_file():
            raise FaroutError(f"{path} is not an ordinary file. Choose another name.")
        if any(os.path.exists(source) and target.samefile(source) for source in inputs):
            raise FaroutError(f"{path} is an input. Choose another name for the output.")


@contextmanager
def atomic_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends well, and is removed if not."""
    check_output(path, inputs)
    target = Path(path).resolve()
    scratch = target.with_name(f".farout-{secrets.token_hex(6)}{target.suffix}")
    try:
        scratch.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, scratch)  # A private file stays private.
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise FaroutError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)
