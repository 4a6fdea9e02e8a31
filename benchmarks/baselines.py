"""The standard workloads and reference programs under `$GPUFLOW_SHARED`, and generated inputs in their absence."""

import functools
import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import gpuflow as gf
from benchmarks.harness import Settings


def shared_folder() -> Path | None:
    return Path(os.environ["GPUFLOW_SHARED"]) if os.environ.get("GPUFLOW_SHARED") else None


@functools.cache
def workloads() -> Any:
    """The module that makes the standard inputs, or None."""
    shared = shared_folder()
    spec = shared and importlib.util.spec_from_file_location("workloads", shared / "baselines/workloads.py")
    if not (spec and spec.loader):
        return None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def race(program: str, settings: Settings) -> dict[str, dict[str, Any]]:
    """Build and time a reference program now. Gives its figures by workload; none if it cannot race these settings."""
    shared = shared_folder()
    if not (shared and settings.rivals and settings.device == "cuda" and settings.shrink == 0):
        return {}
    command = [sys.executable, str(shared / "baselines/race.py"), program]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    return {row["workload"]: row for row in map(json.loads, lines)}


def standard_graphs(settings: Settings) -> Iterator[tuple[str, gf.Graph]]:
    """Simple symmetric graphs, one at a time, of which nothing is known yet."""
    if standard := workloads():
        for name in standard.GRAPHS:
            yield name, gf.Graph.from_csr(*standard.graph(settings.xp, name, settings.shrink), device=settings.device)
        return
    for name, skew in (("generated-uniform", 1), ("generated-skewed", 3)):
        graph = generated_graph(1 << 22 - 2 * settings.shrink, settings, skew)
        yield name, gf.Graph.from_csr(graph.indptr, graph.indices, device=settings.device)


def generated_graph(vertices: int, settings: Settings, skew: int = 1, seed: int = 0) -> gf.Graph:
    """A simple symmetric random graph of average degree 8. A `skew` above 1 gives it hubs."""
    sources, targets = (np.random.default_rng(seed).random((2, 4 * vertices)) ** skew * vertices).astype(np.int32)
    graph = gf.Graph.from_edges(sources, targets, shape=(vertices, vertices), device=settings.device)
    return gf.simplify(graph, symmetric=True, drop_loops=True)
