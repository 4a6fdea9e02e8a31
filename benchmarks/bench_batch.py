"""Batches by `.map` and by `pack`, beside a plain loop over the same calls."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpuflow as gf
from benchmarks.baselines import generated_graph
from benchmarks.harness import Rows, Settings, time_warm
from gpuflow.errors import VerificationError


@gf.pipeline
def color_file(path: Path, device: str) -> gf.Coloring:
    return gf.color(gf.read_graph(path, device=device), effort=0)


@gf.pipeline
def count_colors(path: Path, device: str) -> int:
    return color_file(path, device).count


@gf.pipeline
def color_and_match(graph: gf.Graph) -> tuple[gf.Coloring, gf.Matching]:
    return gf.color(graph), gf.match(graph)


@gf.pipeline
def increment_twice(number: int) -> int:
    return increment(increment(number))


@gf.stage
def increment(number: int) -> int:
    return number + 1


def run(settings: Settings) -> Iterator[Rows]:
    yield large_files(settings)
    yield medium_graphs(settings) + small_graphs(settings)
    yield overhead("threads")
    with gf.cluster(device=settings.device):
        yield overhead("cluster")


def large_files(settings: Settings, count: int = 32) -> Rows:
    """Files of 300 MB, read, checked for symmetry and colored."""
    graph = generated_graph(8_340_000 >> 2 * settings.shrink, settings)
    colors = gf.verify(graph, gf.color(graph, effort=0)).to("cpu")
    rows = []
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(8) as pool:
        first, *others = paths = [Path(folder, f"{number}.egr") for number in range(count)]
        gf.write_graph(graph, first)
        list(pool.map(partial(shutil.copyfile, first), others))
        megabytes = count * first.stat().st_size / 1e6
        for returned, pipeline in (("count", count_colors), ("colors", color_file)):
            milliseconds, results = time_warm(partial(_mapped, pipeline, paths, settings.device), repeats=3)
            same = (
                each == colors.count if returned == "count" else np.array_equal(each.colors, colors.colors)
                for each in results
            )
            _require(all(same), "the colors of a file differ")
            row = {
                "files": count,
                "MB each": megabytes / count,
                "returns": returned,
                "map GB/s": megabytes / milliseconds,
            }
            del results
            if settings.rivals:
                row["loop GB/s"] = megabytes / time_warm(partial(_looped, pipeline, paths, settings.device), 1)[0]
            rows.append(row)
    return rows


def medium_graphs(settings: Settings) -> Rows:
    graphs = [generated_graph(50_000 >> 2 * settings.shrink, settings, seed=seed) for seed in range(200)]

    def loop(fetch: Callable[[Any], Any]) -> list[Any]:
        return [(fetch(gf.color(graph)), fetch(gf.match(graph))) for graph in _unknown(graphs)]

    def mapped(keep_on_device: bool) -> list[Any]:
        return color_and_match.map(_unknown(graphs)).compute(keep_on_device=keep_on_device, progress=False)

    return [
        _compare("map, to the host", graphs, partial(mapped, False), partial(loop, lambda value: value.to("cpu"))),
        _compare("map, left on the device", graphs, partial(mapped, True), partial(loop, lambda value: value)),
    ]


def small_graphs(settings: Settings) -> Rows:
    on_host = Settings("cpu", settings.shrink, settings.rivals)
    graphs = [generated_graph(500, on_host, seed=seed).to(settings.device) for seed in range(5000 >> settings.shrink)]

    def packed(*stages: Any) -> list[Any]:
        whole = gf.pack(graphs)
        return list(zip(*(gf.unpack(whole, stage(whole)) for stage in stages), strict=True))

    def loop(*stages: Any) -> list[Any]:
        return [[stage(graph) for stage in stages] for graph in _unknown(graphs)]

    kinds: dict[str, list[Any]] = {"color": [gf.color], "match": [gf.match]}
    return [
        _compare(f"pack, {name}", graphs, partial(packed, *stages), partial(loop, *stages), loop_repeats=1)
        for name, stages in kinds.items()
    ]


def overhead(where: str) -> Rows:
    """Two stages that do next to nothing, with planning."""
    rows: Rows = []
    for count in (1000, 10_000):
        milliseconds, results = time_warm(partial(_mapped, increment_twice, range(count)), repeats=3)
        _require(results == list(range(2, count + 2)), "the results are out of order")
        rows.append({"on": where, "items": count, "ms": milliseconds, "µs per item": 1000 * milliseconds / count})
    rows[1]["times the cost"] = rows[1]["ms"] / rows[0]["ms"]
    return rows


def _compare(
    way: str, graphs: list[gf.Graph], ours: Callable[[], Any], loop: Callable[[], Any], loop_repeats: int = 5
) -> dict[str, Any]:
    milliseconds, results = time_warm(ours)
    loop_milliseconds, expected = time_warm(loop, loop_repeats)
    for graph, found, wanted in zip(graphs, results, expected, strict=True):
        for result, alone in zip(found, wanted, strict=True):
            _verify(graph, result, alone)
    row = {"way": way, "graphs": len(graphs), "vertices": graphs[0].shape[0], "ms": milliseconds}
    return row | {"loop ms": loop_milliseconds, "times as fast": loop_milliseconds / milliseconds}


def _verify(graph: gf.Graph, result: Any, alone: Any) -> None:
    # On the host, since thousands of small proofs take the GPU longer.
    gf.verify(graph.to("cpu"), result)
    _require(not isinstance(result, gf.Matching) or result.size == alone.size, "a matching has another size")


def _unknown(graphs: list[gf.Graph]) -> list[gf.Graph]:
    """The same graphs, of which nothing is remembered from the last run."""
    return [graph._with() for graph in graphs]


def _mapped(pipeline: gf.Pipeline[..., Any], items: Sequence[Any], *shared: Any) -> list[Any]:
    return pipeline.map(items, *shared).compute(progress=False)


def _looped(pipeline: gf.Pipeline[..., Any], items: Sequence[Any], *shared: Any) -> list[Any]:
    results = (pipeline(item, *shared) for item in items)
    return [result.to("cpu") if isinstance(result, gf.Coloring) else result for result in results]


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise VerificationError(fault)
