"""Components, partitions and orders, beside the recorded figures of Jet, METIS and SciPy."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuflow as gf
from benchmarks.baselines import shared_folder, standard_graphs, workloads
from benchmarks.harness import Rows, Settings, geometric_means, peak_megabytes, time_warm

# Minimum degree serves the others better than dissection, and their factors are too large to verify.
_WITH_SEPARATORS = ("grid", "road", "mesh", "geometric")


def run(settings: Settings) -> Iterator[Rows]:
    """Partitions and dissections are of graphs a quarter of the size, as their rivals' figures are."""
    tables: dict[str, Rows] = {}
    for name, graph in standard_graphs(settings):
        measure = partial(_measure, tables, name, settings)
        measure("weak", gf.components, graph, "count")
        measure("strong", partial(gf.components, strong=True), _one_way_streets(graph, settings), "count")
        measure("rcm", gf.rcm_order, graph, "bandwidth")
    smaller = Settings(settings.device, settings.shrink + 1, settings.rivals)
    for name, graph in standard_graphs(smaller):
        measure = partial(_measure, tables, name, smaller)
        for parts in (8, 64):
            for effort in (1, 2):
                stage = partial(gf.partition, parts=parts, effort=effort)
                measure(f"{parts} parts, effort {effort}", stage, graph, "cut", parts)
        if name in _WITH_SEPARATORS:
            measure("nd", gf.dissection_order, graph, "fill")
    for rows in tables.values():
        compared = [row for row in rows if "speedup" in row]
        yield rows + ([geometric_means(compared, "graph", "speedup", "of the rival's")] if compared else [])
    yield [_deep(name, graph) for name, graph in _deep_graphs(settings)]
    if shared := shared_folder():
        folder = shared / "data/graphs"
        known = json.loads((folder / "structure.json").read_text())["graphs"]
        rows = [_real(name, gf.read_graph(folder / name, device=settings.device), known[name]) for name in known]
        yield [*rows, geometric_means(rows, "graph", *list(rows[0])[1:])]


def _measure(
    tables: dict[str, Rows],
    name: str,
    settings: Settings,
    task: str,
    stage: Callable[[gf.Graph], Any],
    graph: gf.Graph,
    figure: str,
    parts: int | None = None,
) -> None:
    milliseconds = _time(stage, graph, 3 if settings.device == "cuda" else 1)[0]
    megabytes, result = peak_megabytes(lambda: stage(graph._with()), settings)  # Second, so that compiling is over.
    found = getattr(gf.verify(graph, result), figure)
    row = {"graph": name, "task": task, "ms": milliseconds, figure: found, "memory": 1e6 * megabytes / graph.nbytes}
    wanted = {"workload": name, "shrink": settings.shrink} | ({"rival": "jet", "k": parts} if parts else {"task": task})
    for rival in _recorded() if settings.rivals else []:
        if wanted.items() <= rival.items() and figure in rival:
            row |= {"speedup": 1000 * rival["seconds"] / milliseconds, "of the rival's": found / rival[figure]}
    tables.setdefault(task, []).append(row)


def _time(stage: Callable[[gf.Graph], Any], graph: gf.Graph, repeats: int) -> tuple[float, Any]:
    """Each call gets a graph of which nothing is known yet."""
    return time_warm(lambda: stage(graph._with()), repeats)


def _recorded() -> Rows:
    shared = shared_folder()
    return (
        list(map(json.loads, (shared / "baselines/structure_rivals.jsonl").read_text().splitlines())) if shared else []
    )


def _one_way_streets(graph: gf.Graph, settings: Settings) -> gf.Graph:
    """Each direction of each edge, with a chance of 0.6."""
    xp, standard = settings.xp, workloads()
    draws = standard.uniform(xp, graph.nnz, 63) if standard else xp.asarray(np.random.default_rng(0).random(graph.nnz))
    kept = xp.flatnonzero(draws < 0.6)
    indptr = xp.searchsorted(kept, graph.indptr.astype(kept.dtype))
    return gf.Graph.from_csr(indptr, graph.indices[kept], device=settings.device)


def _deep_graphs(settings: Settings) -> Iterator[tuple[str, gf.Graph]]:
    """Shuffled graphs on which the GPU is at its worst, since their paths are long."""
    side = 1024 >> settings.shrink
    line = np.random.default_rng(0).permutation(side * side)
    cells = line.reshape(side, side)
    for name, ends in {
        "chain": (line[:-1], line[1:]),
        "cycle": (line, np.roll(line, 1)),
        "acyclic band": (np.r_[line[:-1], line[:-3]], np.r_[line[1:], line[3:]]),
        "acyclic grid": (np.r_[line[:-side], cells[:, :-1].ravel()], np.r_[line[side:], cells[:, 1:].ravel()]),
    }.items():
        yield name, gf.Graph.from_edges(*ends, device=settings.device)


def _deep(name: str, graph: gf.Graph) -> dict[str, Any]:
    row: dict[str, Any] = {"graph": name}
    stages: dict[str, Any] = {"weak": gf.components, "strong": partial(gf.components, strong=True), "rcm": gf.rcm_order}
    for task, stage in stages.items():
        row[f"{task} ms"], result = _time(stage, graph, 1)
        gf.verify(graph, result)
        if graph.device == "cuda":
            row[f"{task} CPU ms"] = _time(stage, graph.to("cpu"), 1)[0]
    return row


def _real(name: str, graph: gf.Graph, known: dict[str, Any]) -> dict[str, Any]:
    """Figures over the medians of METIS, and over SciPy's bandwidth and profile."""
    row: dict[str, Any] = {"graph": name}
    for parts in (2, 8, 64):
        cuts = [gf.verify(graph, gf.partition(graph, parts=parts, seed=seed)).cut for seed in range(3)]
        row[f"cut {parts}"] = np.median(cuts) / known["cut"][str(parts)]["median"]
    row["fill"] = gf.verify(graph, gf.dissection_order(graph)).fill / known["nd_fill"]["median"]
    order = gf.verify(graph, gf.rcm_order(graph))
    band = {"bandwidth": order.bandwidth, "profile": _profile(gf.reorder(graph, order))}
    return row | {name: figure / known["rcm"][name] for name, figure in band.items()}


def _profile(graph: gf.Graph) -> int:
    """How far the rows of the symmetrized pattern reach to the left of the diagonal, in all."""
    entries, widths = graph.to("cpu").to_scipy().tocoo(), np.zeros(graph.shape[0], np.int64)
    np.maximum.at(widths, np.maximum(entries.row, entries.col), abs(entries.row - entries.col))
    return int(widths.sum())
