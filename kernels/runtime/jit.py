"""Compiling CPU kernels with numba, and caching them on disk."""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from gpuflow.kernels.runtime.compiling import locked, report_cache_miss

P = ParamSpec("P")
R = TypeVar("R")

as_int: Any = np.int64
"""Cast arguments with this: numba compiles another copy of the callee for a literal or an int32."""
as_unsigned: Any = np.uint64
"""Cast indices with this to skip numba's check for negative indices."""

_SLOW_MODULES = ("numba.np.arraymath", "numba.cpython.charseq", "numba.cpython.unicode")  # The first imports SciPy.


def jit(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` at first use, cached on disk, to run without the GIL.

    Kernels have no parallel regions, because numba's fallback threading layer aborts the process when two threads
    enter one at once. `threads.py` runs a kernel on several cores.
    """
    kernel: Any = numba.njit(nogil=True, no_cfunc_wrapper=True)(function)
    with contextlib.suppress(RuntimeError):  # numba found no writable folder, so each process compiles for itself.
        kernel._cache = _Cache(function)
        kernel.compile = functools.partial(_compile_once, kernel.compile, kernel._cache.lock_file)
    return cast(Callable[P, R], kernel)


def _compile_once(load_or_compile: Callable[[Any], Any], lock_file: Path, signature: Any) -> Any:
    # numba's lock comes first, because a thread that holds it may go on to compile this kernel for a caller.
    with global_compiler_lock, locked(lock_file):
        return load_or_compile(signature)


def inner(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call, and that allocates no array.

    It has no Python wrapper and skips reference counting, which costs two atomic operations per array argument.
    """
    return cast(Callable[P, R], register_jitable(_nrt=False, error_model="numpy")(function))


@functools.cache
def _source_hash(layer: str) -> str:
    """A hash of the Python files of a package such as `gpuflow.formats`, and of the kernels, which it may import."""
    folders = {folder for package in (layer, "gpuflow.kernels") for folder in sys.modules[package].__path__}
    files = sorted(file for folder in folders for file in Path(folder).rglob("[!.]*.py"))
    sources = (file.read_bytes() for file in files if not file.name.endswith("cuda.py"))  # Launchers are never jitted.
    return hashlib.sha256(b"\0".join(sources)).hexdigest()[:16]


class _CacheFiles(CompileResultCacheImpl):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        self.key = _source_hash(".".join(function.__module__.split(".")[:2]))
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{self.key}-{super().get_filename_base(fullname, abiflags)}"

    def reduce(self, cres: Any) -> Any:
        *parts, environments = super().reduce(cres)
        return *parts, tuple(map(_Environment, environments))


@dataclass
class _Environment:
    """Pickles as numba's record of a function that a kernel calls, but without naming a module that is slow to import.

    Unpickling imports the function's module for its globals, which only numba's object mode reads.
    """

    record: Any

    def __reduce__(self) -> Any:
        rebuild, (module, *others) = self.record.__reduce__()
        return rebuild, ("builtins" if module in _SLOW_MODULES else module, *others)


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's cache, with a hash of our sources in each file name.

    numba checks only the file that defines a kernel, not the helpers and constants that it imports. It also unpickles
    an index before that check, which fails if an argument's class has since been renamed.
    """

    _impl_class = _CacheFiles

    @property
    def lock_file(self) -> Path:
        return Path(self.cache_path, f"{self._impl.filename_base}.lock")

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first import all that it can compile, SciPy's BLAS included. That takes 0.5 s, and cached code
        # needs only its runtime.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            if (cached := self._load_overload(sig, target_context)) is not None:
                return cached
        report_cache_miss()
        target_context.refresh()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        # numba keeps a cache folder for each source folder, so all of these files are ours.
        with contextlib.suppress(OSError):
            for file in Path(self.cache_path).iterdir():
                if file.suffix in (".nbi", ".nbc", ".lock") and not file.name.startswith(self._impl.key):
                    file.unlink(missing_ok=True)
            super().save_overload(sig, data)
