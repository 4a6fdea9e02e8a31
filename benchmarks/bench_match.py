"""Maximum bipartite matching, beside ECL-MM on a GPU and SciPy on the CPU."""

import multiprocessing
from collections.abc import Iterator
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

import gpuflow as gf
from benchmarks.baselines import race, shared_folder, standard_graphs, workloads
from benchmarks.harness import Rows, Settings, geometric_means, time_once, time_warm

_SCIPY_LIMIT_S = 10


def run(settings: Settings) -> Iterator[Rows]:
    rival = race("match", settings)
    as_generated: Rows = []
    shuffled: Rows = []
    for name, graph in standard_graphs(settings):
        as_generated.append(_measure(name, graph, rival, settings))
        if standard := workloads():
            indptr, indices, _, _ = standard.shuffled(settings.xp, graph.indptr, graph.indices)
            graph = gf.Graph.from_csr(indptr, indices, device=settings.device)
            shuffled.append(_measure(f"{name}-shuffled", graph, rival, settings))
    for rows in filter(None, (as_generated, shuffled)):
        yield [*rows, geometric_means(rows, "graph", "speedup", "first call speedup")]
    if shared := shared_folder():
        copter = gf.read_graph(shared / "data/graphs/metis/copter2.graph.gz", device=settings.device)
        yield [_measure("copter2", copter, {}, settings)]
    if settings.device == "cuda":
        yield [_beside_the_cpu(name, graph) for name, graph in _long_paths(settings.shrink)]


def _long_paths(shrink: int) -> Iterator[tuple[str, gf.Graph]]:
    """Patterns on which the GPU is at its worst, since little of the work can be done at once."""
    rng, side = np.random.default_rng(0), 1023 >> shrink
    line, cells = np.arange(side * side), np.arange(side * side).reshape(side, side)
    chains = {
        "bidiagonal-shuffled": (np.r_[line, line[:-1]], np.r_[line, line[1:]]),
        "triangle-shuffled": np.nonzero(np.tri(3 * side)),
    }
    for name, (rows, cols) in chains.items():
        row_order, col_order = (rng.permutation(rows.max() + 1) for _ in range(2))
        yield name, gf.Graph.from_edges(row_order[rows], col_order[cols], device="cuda")
    ends = (np.r_[cells[:-1].ravel(), cells[:, :-1].ravel()], np.r_[cells[1:].ravel(), cells[:, 1:].ravel()])
    yield "grid-odd-width", gf.simplify(gf.Graph.from_edges(*ends, device="cuda"), symmetric=True)


def _beside_the_cpu(name: str, graph: gf.Graph) -> dict[str, Any]:
    milliseconds, matching = time_warm(partial(gf.match, graph), 3)
    row = {"graph": name, "entries": graph.nnz, "size": gf.verify(graph, matching).size, "ms": milliseconds}
    return row | {"CPU ms": time_warm(partial(gf.match, graph.to("cpu")), 1)[0]}


def _measure(name: str, graph: gf.Graph, rival: dict[str, dict[str, Any]], settings: Settings) -> dict[str, Any]:
    """The first call on a graph also transposes it, unless it is symmetric. ECL-MM is handed both directions."""
    milliseconds, matching = time_warm(partial(gf.match, graph), 9 if settings.device == "cuda" else 1)
    fresh = gf.Graph.from_csr(graph.indptr, graph.indices, device=settings.device)
    row = {
        "graph": name,
        "size": matching.size,
        "ms": milliseconds,
        "first call ms": time_once(partial(gf.match, fresh))[0],
        "verify ms": time_warm(partial(gf.verify, graph, matching), 1)[0],
    }
    if ecl := rival.get(name):
        row |= _beside(row, "ECL-MM", 1000 * ecl["seconds"], int(ecl["size"]))
    elif settings.rivals and settings.device == "cpu":
        row |= _beside(row, "SciPy", *_scipy(graph))
    return row


def _beside(row: dict[str, Any], rival: str, milliseconds: float, size: int | None) -> dict[str, Any]:
    """A rival without a size was stopped, so the speedups are then lower bounds."""
    speedups = {"speedup": milliseconds / row["ms"], "first call speedup": milliseconds / row["first call ms"]}
    return {f"{rival} ms": milliseconds, f"{rival} size": size} | speedups


def _scipy(graph: gf.Graph) -> tuple[float, int | None]:
    """SciPy's milliseconds and size, from a process that is stopped at the time limit."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    worker = context.Process(target=_run_scipy, args=(graph.to_scipy(copy=True), theirs))
    worker.start()
    theirs.close()
    ours.recv()
    outcome: tuple[float, int | None] = ours.recv() if ours.poll(_SCIPY_LIMIT_S) else (1000.0 * _SCIPY_LIMIT_S, None)
    worker.kill()
    worker.join()
    return outcome


def _run_scipy(matrix: Any, parent: Connection) -> None:
    from scipy.sparse.csgraph import maximum_bipartite_matching

    parent.send("started")
    milliseconds, mates = time_once(partial(maximum_bipartite_matching, matrix))
    parent.send((milliseconds, int((mates >= 0).sum())))
