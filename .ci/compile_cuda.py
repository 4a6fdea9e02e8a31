"""Compile CUDA sources with NVRTC, which needs no GPU: the files that are named, or else all."""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
from cuda.bindings import nvrtc
from cuda.pathfinder import find_nvidia_header_directory

from gpuflow.kernels.runtime.source import OPTIONS, ROOT, Macros, Source

ARCHITECTURES = ("sm_75", "sm_90")
# What CuPy adds to every compilation.
CUPY_OPTIONS = ("--device-as-default-execution-space", "-ftz=true")
WIDE_OFFSETS: Macros = (("OFFSET", np.dtype(np.int64)),)


def compile_source(path: str, architecture: str, macros: Macros) -> bool:
    """Whether the source compiles without a warning."""
    includes = [f"-I{find_nvidia_header_directory(library)}" for library in ("cudart", "cccl")]
    options = [option.encode() for option in (*OPTIONS, *CUPY_OPTIONS, f"-arch={architecture}", *includes)]
    _, program = nvrtc.nvrtcCreateProgram(Source(path, macros).text.encode(), path.encode(), 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    messages = log.decode().strip("\0\n")
    clean = status == nvrtc.nvrtcResult.NVRTC_SUCCESS and not messages
    print("ok    " if clean else "FAILED", path, architecture, *(f"{k}={v}" for k, v in macros), messages, flush=True)
    return clean


def main(files: list[Path]) -> int:
    paths = [file.resolve().relative_to(ROOT.resolve()).as_posix() for file in files]
    jobs = [(path, architecture, ()) for path, architecture in product(paths, ARCHITECTURES)]
    jobs += [(path, ARCHITECTURES[-1], (("PACKED", 1),)) for path in paths if "#ifndef PACKED" in Source(path).text]
    jobs += [(path, ARCHITECTURES[-1], WIDE_OFFSETS) for path in paths if "Offset*" in Source(path).text]
    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(lambda job: compile_source(*job), jobs))
    return 0 if outcomes and all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]] or sorted(ROOT.rglob("*.cu"))))
