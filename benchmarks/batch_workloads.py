"""The batches that bench_batch.py times. They use the public API alone, so an earlier version can run them too.

As a script it takes the inputs' folder and the names of batches, and prints their seconds as JSON.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gpuflow as gf
from gpuflow.pipelines import survey


@gf.pipeline
def unproved_survey(path: str) -> Any:
    graph = gf.read_graph(path)
    return gf.summarize(path, graph, gf.color(graph), gf.match(graph))


@gf.stage
def checked(graph: gf.Graph) -> gf.Graph:
    if not graph.nnz:
        raise ValueError("the graph has no edges")
    return graph


@gf.pipeline
def with_own_stage(path: str) -> gf.Coloring:
    return gf.color(checked(gf.read_graph(path)))


@gf.pipeline
def count_colors(path: str) -> int:
    return gf.color(gf.read_graph(path), effort=0).count


@gf.pipeline
def color_and_match(graph: gf.Graph) -> tuple[gf.Coloring, gf.Matching]:
    return gf.color(graph), gf.match(graph)


@gf.pipeline
def score_design(path: str) -> Any:
    return gf.route(gf.read_design(path)).score


@gf.pipeline
def order_points(path: str) -> gf.Permutation:
    return gf.hilbert_order(gf.read_points(path))


class Workload(NamedTuple):
    work: Any
    items: Callable[[], list[Any]]
    """Made anew for each run, outside its time."""
    keep_on_device: bool = False

    def loop(self, items: list[Any]) -> list[Any]:
        results = (self.work(*item) if isinstance(item, tuple) else self.work(item) for item in items)
        return list(results if self.keep_on_device else map(_on_host, results))

    def map(self, items: list[Any]) -> Any:
        return self.work.map(items).compute(keep_on_device=self.keep_on_device, progress=False)


def workload(name: str, folder: Path) -> Workload:
    """`name` is `WORK:INPUTS`, where the inputs are a subfolder."""
    work, inputs = name.split(":")
    paths = sorted(map(str, (folder / inputs).iterdir()))
    if work in ("in memory", "kept on the device"):
        graphs = [gf.read_graph(path) for path in paths]
        return Workload(
            color_and_match,
            lambda: [gf.Graph.from_csr(graph.indptr, graph.indices) for graph in graphs],
            work != "in memory",
        )
    if work == "maze":
        wire, pins = (np.load(path) for path in reversed(paths))
        grid, nets = gf.CostGrid(wire, wire * 4, "xy"), gf.Nets(np.arange(0, len(pins) + 1, 3), pins)
        return Workload(gf.maze_route, lambda: [(grid, chunk) for chunk in nets.split(16)])
    works = {
        "survey": survey,
        "survey, unproved": unproved_survey,
        "own stage": with_own_stage,
        "count colors": count_colors,
        "route": score_design,
        "order": order_points,
    }
    return Workload(works[work], lambda: paths)


def time_ways(batch: Workload, repeats: dict[str, int]) -> dict[str, tuple[float, Any]]:
    """The median seconds of `loop` and `map`, which take turns, and their last results."""
    batch.loop(batch.items()[:8])
    if "map" in repeats:
        batch.map(batch.items())
    times: dict[str, list[float]] = {way: [] for way in repeats}
    results: dict[str, Any] = {}
    for turn in range(max(repeats.values())):
        for way in (way for way, count in repeats.items() if turn < count):
            items, results[way] = batch.items(), None
            start = time.perf_counter()
            results[way] = getattr(batch, way)(items)
            times[way].append(time.perf_counter() - start)
    return {way: (statistics.median(times[way]), results[way]) for way in repeats}


def _on_host(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(map(_on_host, result))
    return result.to("cpu") if hasattr(result, "to") else result


if __name__ == "__main__":
    wanted: dict[str, dict[str, int]] = json.loads(sys.argv[2])
    timed = {name: time_ways(workload(name, Path(sys.argv[1])), repeats) for name, repeats in wanted.items()}
    json.dump({name: {way: ways[way][0] for way in ways} for name, ways in timed.items()}, sys.stdout)
