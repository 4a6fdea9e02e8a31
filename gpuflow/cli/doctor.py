import importlib.metadata
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import pyarrow as pa
import typer

from gpuflow import Graph, color, verify
from gpuflow.cli.demo import compiling_jobs
from gpuflow.cli.options import JsonOption
from gpuflow.cli.output import print_table
from gpuflow.cli.samples import write_samples
from gpuflow.data.device import gpu_obstacle

_OLDEST_CUDA13_DRIVER = 580


def doctor(
    compile: Annotated[
        bool, typer.Option("--compile", help="Also compile the kernels of the CPU and of any GPU, for later runs.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Say which driver, GPUs and libraries are here, try a kernel, and say what to install."""
    checks = [*_checks(), *(_compile() if compile else ())]
    rows = [dict(zip(("part", "found", "advice"), check, strict=True)) for check in checks]
    print_table(pa.Table.from_pylist(rows), as_json=as_json)


def _checks() -> Iterator[tuple[str, str, str]]:
    yield "Python", platform.python_version(), ""
    for name in ("gpuflow", "dask", "numba"):
        yield name, _version(name) or "not installed", ""
    gpus = _gpus()
    extra = "cuda12" if gpus and int(gpus[0][0].split(".")[0]) < _OLDEST_CUDA13_DRIVER else "cuda13"
    yield "NVIDIA driver", gpus[0][0] if gpus else "none", "" if gpus else "stages run on the CPU"
    for number, (_, *description) in enumerate(gpus):
        yield f"GPU {number}", ", ".join(description), ""
    for part, names, needed_extra in (
        ("CuPy", ("cupy-cuda13x", "cupy-cuda12x", "cupy"), gpus and extra),
        ("dask-cuda", ("dask-cuda",), gpus and extra),
        ("matplotlib", ("matplotlib",), "plot"),
    ):
        found = ", ".join(f"{name} {version}" for name in names if (version := _version(name))).removeprefix(f"{part} ")
        advice = f'in the checkout: pip install ".[{needed_extra}]"' if needed_extra and not found else ""
        yield part, found or "not installed", advice
    if gpus or gpu_obstacle() is None:
        fault = gpu_obstacle() or _kernel_error()
        yield "a GPU kernel", "does not run" if fault else "runs", fault or ""


def _compile() -> Iterator[tuple[str, str, str]]:
    from gpuflow.cli.warm_up import compile_all

    obstacle = gpu_obstacle() or _kernel_error()
    if sys.stderr.isatty():
        typer.echo("Compiling the kernels, which may take some minutes.", err=True)
    with tempfile.TemporaryDirectory() as folder:
        write_samples(Path(folder))
        compile_all(["cpu"] if obstacle else ["cpu", "cuda"], compiling_jobs(Path(folder)))
    yield "CPU kernels", "cached", ""
    yield "GPU kernels", "not compiled" if obstacle else "cached", "they compile only on a GPU" if obstacle else ""


def _version(distribution: str) -> str | None:
    return next((found.version for found in importlib.metadata.distributions(name=distribution)), None)


def _gpus() -> list[list[str]]:
    """The driver's version, the name and the memory of each GPU."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=driver_version,name,memory.total", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return [] if answer.returncode else [line.split(", ") for line in answer.stdout.splitlines()]


def _kernel_error() -> str | None:
    try:
        triangle = Graph.from_edges([0, 1, 2], [1, 2, 0], device="cuda")
        verify(triangle, color(triangle))
    except Exception as error:  # Any error is reported as the result of the check.
        return " ".join(f"{type(error).__name__}: {error}".split())
    return None
