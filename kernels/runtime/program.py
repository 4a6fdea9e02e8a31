"""Compiling CUDA sources with CuPy, and launching their kernels with checked arguments."""

import functools
import hashlib
import os
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np

from gpuflow.errors import InputError
from gpuflow.kernels.runtime.compiling import locked, report_cache_miss
from gpuflow.kernels.runtime.source import OPTIONS, Macros, Parameter, Source

WARP = 32

_PYTHON_TYPES: dict[Any, type] = {np.dtype(np.int64): int, np.dtype(np.float64): float}  # As CuPy passes them.
_ADDRESSES = (type(None), np.uintp)


class Program:
    """One `.cu` file, compiled at first use for each set of macros.

    Every kernel of a `cooperative` program has all its blocks resident at once, so they may wait for each other.
    """

    def __init__(self, path: str, *, cooperative: bool = False) -> None:
        self.path = path
        self.cooperative = cooperative

    def compile(self) -> None:
        """Put the file, with its default macros, into CuPy's cache."""
        _module(self, (), cp.cuda.runtime.getDevice())

    def launch(self, name: str, threads: int, *args: Any, block: int = 256, shared: int = 0, **macros: Any) -> None:
        """Run kernel `name` on the current stream, on enough blocks for `threads` threads.

        A cooperative launch gets at most the blocks that fit, so kernels stride over their work. A macro is an integer,
        or a dtype that stands for its C type. The arguments must match the kernel's signature:

        - A pointer takes a C-contiguous CuPy array of its type on the current GPU, `None` for null, or a `np.uintp`
          address. The array may be strided if the next parameter's name ends in `stride`.
        - An `i64` takes a Python int, and a `double` a float.
        - Any parameter but a pointer takes a NumPy scalar of its type, or a NumPy array of one item.
        """
        if threads <= 0:
            return
        kernel = _kernel(self, tuple(macros.items()), name, block, shared, cp.cuda.runtime.getDevice())
        kernel.check(args)
        kernel.function((min(-(-threads // block), kernel.max_blocks),), (block,), args, shared_mem=shared)


class _Kernel:
    """A compiled kernel on one GPU."""

    def __init__(self, label: str, function: Any, parameters: list[Parameter], max_blocks: int, device: int) -> None:
        self.label, self.function, self.parameters = label, function, parameters
        self.max_blocks, self.device = max_blocks, device
        self._pointees = [each.dtype if each.is_pointer else None for each in parameters]
        self._other_types = [_ADDRESSES if each.is_pointer else (_PYTHON_TYPES.get(each.dtype),) for each in parameters]
        self._may_stride = [each.name.endswith("stride") for each in parameters[1:]] + [False]

    def check(self, args: tuple[Any, ...]) -> None:
        if len(args) != len(self.parameters):
            raise TypeError(f"{self.label} takes {len(self.parameters)} arguments, but got {len(args)}")
        # This runs at every launch, so the usual arguments pass with a few comparisons.
        pointees, other_types, device, array_type = self._pointees, self._other_types, self.device, cp.ndarray
        for place, arg in enumerate(args):
            if type(arg) is array_type:
                fits = arg.dtype is pointees[place] and arg.data.device_id == device
                if fits and (arg._c_contiguous or self._may_stride[place]):
                    continue
            elif type(arg) in other_types[place]:
                continue
            self._check_one(place, arg)

    def _check_one(self, place: int, arg: Any) -> None:
        name, dtype, is_pointer = self.parameters[place]
        if not is_pointer:
            if isinstance(arg, np.generic | np.ndarray) and arg.size == 1 and arg.dtype == dtype:
                return
        elif isinstance(arg, cp.ndarray) and arg.dtype == dtype:
            if arg.data.device_id != self.device and arg.size:
                raise InputError(f"{self.label} runs on GPU {self.device}, but {name} is on GPU {arg.data.device_id}")
            if arg._c_contiguous or self._may_stride[place]:
                return
            raise TypeError(f"{self.label} needs a C-contiguous array for {name}, but got strides of {arg.strides}")
        wanted = f"a CuPy array of {dtype}" if is_pointer else f"one {dtype}"
        given = f"{type(arg).__module__}.{type(arg).__name__}" + (f" of {arg.dtype}" if hasattr(arg, "dtype") else "")
        raise TypeError(f"{self.label} needs {wanted} for {name}, but got {given}")


@functools.cache
def _module(program: Program, macros: Macros, device: int) -> tuple[Source, Any]:
    source = Source(program.path, macros)
    module = cp.RawModule(code=source.text, options=OPTIONS, enable_cooperative_groups=program.cooperative)
    lock_file = _lock_file(source.text)
    if not lock_file.exists():  # CuPy does not tell whether it has cached a source, but the lock file stays beside it.
        report_cache_miss()
    with locked(lock_file):
        module.compile()
    return source, module


def _lock_file(source: str, kind: str = "program") -> Path:
    folder = os.environ.get("CUPY_CACHE_DIR", os.path.expanduser("~/.cupy/kernel_cache"))
    digest = hashlib.sha256(f"{cp.__version__} {source}".encode()).hexdigest()
    return Path(folder, f"gpuflow-{kind}-{digest[:16]}.lock")


@functools.cache
def lock_cupys_compilations() -> None:
    """Make processes compile each of CuPy's own kernels only once between them, as they do ours.

    It wraps a private function of CuPy's, so it is only for gpuflow's own processes.
    """
    if not (load_or_compile := getattr(cp.cuda.compiler, "_compile_module_with_cache", None)):
        return

    def compile_once(source: str, *args: Any, **options: Any) -> Any:
        with locked(_lock_file(source, "cupy")):
            return load_or_compile(source, *args, **options)

    cp.cuda.compiler._compile_module_with_cache = compile_once


@functools.lru_cache(maxsize=4096)
def _kernel(program: Program, macros: Macros, name: str, block: int, shared: int, device: int) -> _Kernel:
    source, module = _module(program, macros, device)
    parameters, function, max_blocks = source.parameters(name), module.get_function(name), 2**31 - 1
    if program.cooperative:
        per_processor = cp.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor(function.kernel.ptr, block, shared)
        max_blocks = per_processor * processor_count(device)
    return _Kernel(f"{name} in {program.path}", function, parameters, max_blocks, device)


@functools.cache
def processor_count(device: int) -> int:
    """The number of multiprocessors of a GPU."""
    return int(cp.cuda.Device(device).attributes["MultiProcessorCount"])
