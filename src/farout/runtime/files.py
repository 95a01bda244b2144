"""Write a file whole or not at all, and never over an input."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from farout.runtime.errors import FaroutError

PathLike = str | os.PathLike[str]

_unfinished: set[Path] = set()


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
    _unfinished.add(scratch)
    try:
        scratch.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, scratch)  # A private file stays private.
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise FaroutError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        _remove(scratch)


@contextmanager
def scratch_folder(parent: PathLike | None = None) -> Iterator[Path]:
    """A folder that only this user can open, which is removed however the block ends."""
    try:
        folder = Path(tempfile.mkdtemp(prefix="farout-", dir=parent)).resolve()
    except OSError as error:
        where = parent or "the temporary folder"
        raise FaroutError(f"Cannot keep scratch files in {where}: {error.strerror}.") from error
    _unfinished.add(folder)
    try:
        yield folder
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise FaroutError(
            f"There is no room for scratch files in {folder.parent} ({error.strerror}). "
            "Free some space, or name another folder with --scratch."
        ) from error
    finally:
        _remove(folder)


def remove_unfinished() -> None:
    """Remove all scratch files now, for a process that cannot wait to unwind."""
    for path in list(_unfinished):
        _remove(path)


def _remove(path: Path) -> None:
    # Once a folder is renamed, a task that is still running can add no file to it.
    doomed = path.with_name(f"{path.name}-old")
    with suppress(OSError):
        path.rename(doomed) if path.is_dir() else path.unlink()
    shutil.rmtree(doomed, ignore_errors=True)
    _unfinished.discard(path)
