"""Compiling and launching the CUDA sources."""

import functools
import re
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).parent.parent
OPTIONS = ("--std=c++17",)
WARP = 32

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)
_C_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned int",
    "uint64": "unsigned long long",
    "float32": "float",
    "float64": "double",
}
_DEFAULT_OFFSET = ("OFFSET", np.dtype(np.int32))

Macros = tuple[tuple[str, Any], ...]


def assemble(path: str, macros: Macros = ()) -> str:
    """The source at `path` with its macros defined and each of our headers pasted in once.

    Paths, also those of headers, are relative to the kernels' folder. CuPy keys its cache on the text that it is
    given, so a header that was merely included could change unnoticed.
    """
    pasted: set[str] = set()

    def paste(name: str) -> str:
        if name in pasted:
            return ""
        pasted.add(name)
        return _INCLUDE.sub(lambda include: paste(include[1]), (ROOT / name).read_text(encoding="utf-8"))

    spelled = ((name, _C_TYPES[value.name] if isinstance(value, np.dtype) else int(value)) for name, value in macros)
    return "".join(f"#define {name} {value}\n" for name, value in spelled) + paste(path)


class Program:
    """One `.cu` file, compiled at first use for each set of macros.

    Every kernel of a `cooperative` program has all its blocks resident at once, so they may wait for each other.
    """

    def __init__(self, path: str, *, cooperative: bool = False) -> None:
        self.path = path
        self.cooperative = cooperative

    def launch(self, name: str, threads: int, *args: Any, block: int = 256, shared: int = 0, **macros: Any) -> None:
        """Run kernel `name` on the current stream, on enough blocks for `threads` threads.

        A cooperative launch gets at most the blocks that fit, so kernels stride over their work. A Python int arrives
        as an `i64`, and arrays must be contiguous. A macro is an integer, or a dtype that stands for its C type.
        """
        if threads <= 0:
            return
        import cupy

        kernel, max_blocks = _kernel(self, tuple(macros.items()), name, block, shared, cupy.cuda.runtime.getDevice())
        kernel((min(-(-threads // block), max_blocks),), (block,), args, shared_mem=shared)


@functools.cache
def _module(program: Program, macros: Macros) -> Any:
    import cupy

    code = assemble(program.path, macros)
    return cupy.RawModule(code=code, options=OPTIONS, enable_cooperative_groups=program.cooperative)


@functools.lru_cache(maxsize=4096)
def _kernel(program: Program, macros: Macros, name: str, block: int, shared: int, device: int) -> tuple[Any, int]:
    """A compiled kernel, and the most blocks that one launch of it may have."""
    import cupy

    macros = tuple(macro for macro in macros if macro != _DEFAULT_OFFSET)  # Spares compiling the same text twice.
    kernel = _module(program, macros).get_function(name)
    if not program.cooperative:
        return kernel, 2**31 - 1
    per_processor = cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor(kernel.kernel.ptr, block, shared)
    return kernel, per_processor * cupy.cuda.Device(device).attributes["MultiProcessorCount"]
