"""Coloring at each effort, beside ECL-GC on a GPU and rustworkx on the CPU."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gpuflow as gf
from benchmarks.baselines import race, shared_folder, standard_graphs
from benchmarks.harness import Rows, Settings, copy_time, geometric_means, time_once, time_warm

_GREEDY_COUNTS = ("colors_largest_first", "colors_smallest_last", "colors_dsatur")


def run(settings: Settings) -> Iterator[Rows]:
    rival = race("color", settings)
    by_graph = [_measure(name, graph, rival.get(name), settings) for name, graph in standard_graphs(settings)]
    for rows in zip(*by_graph, strict=True):
        yield [*rows, geometric_means(list(rows), "graph", "speedup", "color ratio")]
    if shared := shared_folder():
        yield _real_graphs(shared / "data/graphs", settings)


def _measure(name: str, graph: gf.Graph, ecl: dict[str, Any] | None, settings: Settings) -> Rows:
    """A row for each effort."""
    rows: Rows = []
    for effort in range(3):
        repeats = 1 if effort == 2 and settings.device == "cpu" else 3 if effort == 2 else 9
        milliseconds, coloring = time_warm(partial(gf.color, graph, effort=effort), repeats)
        gf.verify(graph, coloring)
        row = {"graph": name, "effort": effort, "ms": milliseconds, "colors": coloring.count}
        if ecl and effort == 0:
            row |= _beside(row, "ECL-GC", 1000 * ecl["seconds"], ecl["colors"])
        elif ecl:
            row |= _beside(row, "ECL-GC", 1000 * (ecl["seconds"] + ecl["reduce_seconds"]), ecl["reduced_colors"])
        elif effort == 0 and settings.rivals and settings.device == "cpu":
            row |= _beside(row, "rustworkx", *_rustworkx(graph))
        rows.append(row)

    fresh = gf.Graph.from_csr(graph.indptr, graph.indices, device=settings.device)
    rows[0]["first call ms"] = time_once(partial(gf.color, fresh, effort=0))[0]
    rows[0]["copy ms"] = copy_time(settings, graph.indptr.nbytes + graph.indices.nbytes + coloring.colors.nbytes)
    return rows


def _beside(row: dict[str, Any], rival: str, milliseconds: float, colors: float) -> dict[str, Any]:
    figures = {f"{rival} ms": milliseconds, f"{rival} colors": int(colors)}
    return figures | {"speedup": milliseconds / row["ms"], "color ratio": row["colors"] / colors}


def _rustworkx(graph: gf.Graph) -> tuple[float, int]:
    import rustworkx

    edges = graph.to_scipy().tocoo()
    once = edges.row < edges.col
    other = rustworkx.PyGraph()
    other.add_nodes_from(range(graph.shape[0]))
    other.add_edges_from_no_data(list(zip(edges.row[once].tolist(), edges.col[once].tolist(), strict=True)))
    milliseconds, colors = time_once(partial(rustworkx.graph_greedy_color, other))
    return milliseconds, max(colors.values()) + 1


def _real_graphs(folder: Path, settings: Settings) -> Rows:
    """Total colors over the square files, beside the best of three greedy orders for each file."""
    manifest = json.loads((folder / "manifest.json").read_text())
    regular = [file for file in manifest if not file["file"].startswith("irregular/")]
    files = [file for file in regular if _GREEDY_COUNTS[0] in file["expected"]]
    graphs = [gf.read_graph(folder / file["file"], device=settings.device) for file in files]
    best = sum(min(file["expected"][order] for order in _GREEDY_COUNTS) for file in files)
    rows = []
    for effort in range(3):
        total = sum(gf.verify(graph, gf.color(graph, effort=effort)).count for graph in graphs)
        rows.append({"real files": len(files), "effort": effort, "colors": total, "best greedy colors": best})
    return rows
