"""The decorators for compiled code, and a disk cache that notices edits to other files."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, overload

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys

from farout.runtime.progress import announce

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (farout[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# Full fastmath would also assume that there is no NaN, which is how a blank is stored.
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, reorder: bool = ..., allocates: bool = ...) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, reorder: bool = False, allocates: bool = True) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    `reorder` lets sums be regrouped, so that they vectorise. `allocates=False` drops reference
    counting, which is dear where many arrays are passed around; such code cannot create arrays.
    Pass no compiled function as an argument: Numba's cache never matches one.
    """
    if function is None:
        return partial(kernel, reorder=reorder, allocates=allocates)
    compiled = _compile(function, reorder, allocates)
    if not numba.config.DISABLE_JIT:
        try:
            compiled._cache = _SourceAwareCache(function)
        except RuntimeError:  # No folder is writable.
            compiled._cache = _NoCache()
    return compiled


@overload
def routine(function: Function, /) -> Function: ...
@overload
def routine(*, reorder: bool = ..., inline: bool = ...) -> Callable[[Function], Function]: ...
def routine(function: Any = None, /, *, reorder: bool = False, inline: bool = False) -> Any:
    """Compile a function that only kernels call, and that creates no arrays."""
    if function is None:
        return partial(routine, reorder=reorder, inline=inline)
    return _compile(function, reorder, False, no_cpython_wrapper=True, forceinline=inline)


def _compile(function: Callable[..., Any], reorder: bool, allocates: bool, **options: bool) -> Any:
    return numba.njit(
        nogil=True,
        error_model="numpy",
        fastmath=_REORDERING if reorder else False,
        no_cfunc_wrapper=True,
        _nrt=allocates,
        **options,
    )(function)


@cache
def _announce_compiling(remark: str) -> None:
    announce(f"Compiling for this processor, which takes some seconds. {remark}")


class _NoCache(NullCache):
    def load_overload(self, sig: Any, target_context: Any) -> None:
        _announce_compiling("Set NUMBA_CACHE_DIR to a writable folder to do it only once.")


class _SourceAwareCache(FunctionCache):
    """Numba watches only the kernel's own file; this adds every file of ours that it imports."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        sources = _digest_of_sources(self._py_func.__module__)
        return (*super()._index_key(sig, codegen), sources, numba.config.BOUNDSCHECK)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own method first imports all of its compiler, which a cache hit does not need.
        # That is a third of the time of a short command.
        rtsys.initialize(target_context)
        loaded = None
        # An index written by another release can name types that no longer exist.
        try:
            with suppress(OSError):
                loaded = self._load_overload(sig, target_context)
        except (AttributeError, ImportError, TypeError):
            self.flush()
        if loaded is None:
            _announce_compiling("Later runs reuse the result.")
        return loaded

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk costs the next run a compilation, no more.
            super().save_overload(sig, data)


@cache
def _source(module: str) -> bytes:
    path = _SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_bytes() if path.is_file() else b""


@cache
def _digest_of_sources(module: str) -> str:
    found, pending = {module}, [module]
    while pending:
        for package, names in _IMPORT.findall(_source(pending.pop())):
            members = (package + b"." + name for name in re.findall(rb"\w+", names))
            imported = {name.decode() for name in (package, *members)} - found
            found |= imported
            pending += imported
    return hashlib.sha256(b"".join(map(_source, sorted(found)))).hexdigest()
