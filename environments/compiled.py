"""Compiling hot loops with numba, and the array types that they take."""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numpy.typing import NDArray

Indices: TypeAlias = NDArray[np.int32]
Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

integer = cast(Callable[[Any], int], np.int64)
"""Widens a number in compiled code, so that a function is not compiled again for each type or constant it is given."""

_uncached: list[object] = []
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _shared_code_digest() -> str:
    """Of the files whose compiled functions other files call."""
    package = Path(__file__).parent.parent
    sources = [
        path.read_bytes() for name in ("environments", "solver") for path in sorted((package / name).glob("*.py"))
    ]
    return f"{zlib.crc32(b''.join(source for source in sources if b'kernel' in source)):08x}"


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's cache, with two changes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        """numba notices a change only in a function's own file, and would go on running its old callees."""
        super().__init__(function)
        name, stamp = f"{self._impl.filename_base}.{_shared_code_digest()}", self._impl.locator.get_source_stamp()
        self._cache_file = IndexDataCacheFile(self._cache_path, name, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """A hit need not first load all of numba's compiler, which takes a quarter of a second."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile on first use, and cache beside the source or, if that is read-only, in the user's cache folder."""
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # No folder can be written, so every process compiles for itself.
        _uncached.append(function)
    return cast(Function, compiled)


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call. It needs no Python wrapper, which halves its compile time."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def leaf(function: Function) -> Function:
    """Compile a `subkernel` that allocates nothing, without the reference counting that would cost more than it."""
    return cast(Function, numba.njit(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, **_OPTIONS))


@cache
def _announce() -> None:
    later = "To keep it, set NUMBA_CACHE_DIR to a folder that you can write" if _uncached else "It is then kept"
    print(f"worldprobe: compiling numerical code on its first use (up to half a minute). {later}.", file=sys.stderr)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if str(started.data["dispatcher"].py_func.__module__).startswith("worldprobe."):
            _announce()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
