"""Compiling kernels ahead of their use, in several processes.

numba and CuPy compile a kernel for the types that it is called with, so the way to compile one is to run it. Every
public stage has an example in its docstring. Running those, and varying their options, finds kernels without a list.
"""

import contextlib
import doctest
import inspect
import io
import multiprocessing
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from dask.system import CPU_COUNT

import gpuflow as gf
from gpuflow import pipelines
from gpuflow.cli.gpu_start import do_without_cub
from gpuflow.cli.samples import sample_graphs, write_ispd2024_sample
from gpuflow.data.device import Device, to_device
from gpuflow.formats.graphs import registry
from gpuflow.kernels.runtime.source import ROOT

Job = Callable[[], object]

_MAX_PROCESSES = 12  # Each takes up to 0.6 GB of the host's memory, and as much of a GPU's.
_SPAWN = multiprocessing.get_context("spawn")  # A forked process cannot use CUDA.


def compile_all(devices: Sequence[Device], first_jobs: Sequence[Job]) -> None:
    """Fill the caches of `devices`. The longest jobs should be among `first_jobs`."""
    names = [name for name in (*gf.__all__, *pipelines.__all__) if isinstance(_public(name), gf.Stage | gf.Pipeline)]
    examples: list[Job] = [*first_jobs, *(partial(run_example, name, vary=True) for name in names)]
    examples += [_read_every_format, _route_what_no_example_does]
    jobs = [(job, device) for job in examples for device in devices]
    if "cuda" in devices:
        jobs += [(job, "cuda") for job in [*program_jobs(), _sort_many_points]]
    _run_all(jobs)
    # Commands on small inputs use other kernels of CuPy's.
    _run_all([(job, device) for job, device in jobs if device == "cuda"], do_without_cub)


def _run_all(jobs: list[tuple[Job, Device]], initializer: Callable[[], None] | None = None) -> None:
    with ProcessPoolExecutor(min(CPU_COUNT, _MAX_PROCESSES), _SPAWN, initializer) as pool:
        for future in [pool.submit(_run, job, device) for job, device in jobs]:
            future.result()


def start_helpers(jobs: Sequence[Job], device: Device, stack: contextlib.ExitStack) -> None:
    """Start as many of `jobs` as there are cores, until `stack` closes. This process finds their kernels cached."""
    _share_compilations(device)
    for job in jobs[: min(CPU_COUNT, _MAX_PROCESSES)] if CPU_COUNT > 1 else ():
        helper = _SPAWN.Process(target=_run_ignoring_errors, args=(job, device), daemon=True)
        helper.start()
        stack.callback(helper.join)
        stack.callback(helper.terminate)


def _run_ignoring_errors(job: Job, device: Device) -> None:
    with contextlib.suppress(Exception, KeyboardInterrupt):  # The main process meets the same error, and reports it.
        _run(job, device)


def _run(job: Job, device: Device) -> None:
    os.environ["GPUFLOW_DEVICE"] = device
    warnings.simplefilter("ignore")
    _share_compilations(device)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        job()


def _share_compilations(device: Device) -> None:
    if device == "cuda":
        from gpuflow.kernels.runtime.program import lock_cupys_compilations

        lock_cupys_compilations()


def _public(name: str) -> Any:
    return getattr(gf if name in gf.__all__ else pipelines, name)


def run_example(name: str, *, vary: bool = False) -> None:
    """Run the example of a public stage or pipeline. With `vary`, repeat its call with other options and graphs."""
    stage, scope = _public(name), dict[str, Any]()
    # An example may need an extra that is not installed, or show an error.
    with mock.patch.object(gf, name, wraps=stage, create=True) as spy, contextlib.suppress(gf.GpuflowError):
        for example in doctest.DocTestParser().get_examples(stage.__doc__ or ""):
            exec(example.source, scope)
    for args, options in _variations(stage, *spy.call_args) if vary and spy.called else ():
        with contextlib.suppress(gf.GpuflowError):  # Not every stage takes every graph, or has a verifier.
            gf.verify(args[0], stage(*args, **options))


def _variations(stage: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The call with each effort, and with each flag turned. A stage that takes only a graph gets the samples."""
    if any(isinstance(arg, str | os.PathLike) for arg in args):  # The example's temporary folder is gone.
        return
    changes: list[dict[str, Any]] = [{}]
    for name, parameter in inspect.signature(stage).parameters.items():
        if name == "effort" or isinstance(parameter.default, bool):
            changes += [{name: value} for value in (range(3) if name == "effort" else [not parameter.default])]
    takes_a_graph = [type(arg) for arg in args] == [gf.Graph]
    for at, varied in enumerate([(graph,) for graph in sample_graphs()] if takes_a_graph else [args]):
        # A high effort is slow, and its kernels are the same for the later samples.
        yield from ((varied, options | change) for change in changes if at < 2 or "effort" not in change)


def _read_every_format() -> None:
    """Text is made large enough for the parsers of large files."""
    ends = np.random.default_rng(0).integers(0, 1 << 16, (2, 1 << 16))
    with tempfile.TemporaryDirectory() as folder:
        for weights in (None, ends[0], ends[0] / 3):
            graph = gf.simplify(gf.Graph.from_edges(ends[0], ends[1], weights), symmetric=True, drop_loops=True)
            for name in registry.FORMATS:
                with contextlib.suppress(gf.InputError):  # Not every format holds every kind of weight.
                    path = gf.write_graph(graph, os.path.join(folder, name), format=name)
                    gf.read_graph(path, format=name)


def _route_what_no_example_does() -> None:
    """A design in the 2024 format, and a maze that is large enough for a coarse search."""
    with tempfile.TemporaryDirectory() as folder:
        design = gf.read_design(*write_ispd2024_sample(Path(folder)))
        gf.write_routes(gf.verify(design, gf.route(design)), Path(folder, "routes"))
    prices = np.ones((2, 80, 80), np.int32)
    gf.maze_route(gf.CostGrid(prices, prices, "xy"), gf.Nets([0, 2], [(0, 1, 1), (1, 70, 70)]))


def negotiate_without_patterns() -> None:
    """Reach the router's last kernels first. On the CPU they take half of its time to compile."""
    design = gf.Design(np.ones((2, 3, 3)), "xy", gf.Nets([0, 2, 4], [(0, 0, 1), (0, 2, 1)] * 2))
    on_one_track = np.array([(net, 0, 0, 1, 0, 2, 1) for net in range(2)])
    gf.route(design, start=gf.Routes(on_one_track, np.zeros(2, np.int64), design, np.zeros(design.shape)))


def _sort_many_points() -> None:
    from gpuflow.kernels.primitives.cuda import MIN_RADIX_KEYS

    points = to_device(np.zeros((MIN_RADIX_KEYS, 3), np.int32), "cuda")
    for bits in (10, 21):
        gf.hilbert_order(points, bits=bits)


def program_jobs(*folders: str) -> list[Job]:
    """A job for each CUDA source in these folders of the kernels, or in all. It compiles with the default macros."""
    files = (file for folder in folders or ["."] for file in sorted((ROOT / folder).rglob("*.cu")))
    return [partial(_compile_source, file.relative_to(ROOT).as_posix()) for file in files]


def _compile_source(path: str) -> None:
    from gpuflow.kernels.runtime.program import Program

    Program(path).compile()
