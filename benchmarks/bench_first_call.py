"""What a program that calls once gets, with its kernels loaded: a fresh graph's first stage, and text to CSR."""

import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpuflow as gf
from benchmarks.baselines import race, shared_folder, standard_graphs, workloads
from benchmarks.harness import Rows, Settings, geometric_means, peak_megabytes, time_once, time_warm
from gpuflow.errors import VerificationError
from gpuflow.kernels.runtime.arrays import Array, to_host

_REAL = "pace/NY.gr.gz", "dimacs-sp/DE.gr.gz", "metis/copter2.graph.gz", "ecl/internet.egr", "ecl/facebook.egr"
_COLOR = partial(gf.color, effort=0)
_DIGITS, _DEGREE = 7, 10


def run(settings: Settings) -> Iterator[Rows]:
    yield from fresh_graphs(settings)
    with tempfile.TemporaryDirectory() as folder:
        yield [text_to_csr(Path(folder, "graph.mtx"), by_row, settings) for by_row in (True, False)]


def fresh_graphs(settings: Settings) -> Iterator[Rows]:
    ecl_gc, ecl_mm = race("color", settings), race("match", settings)
    colored: Rows = []
    matched: Rows = []
    for name, graph in standard_graphs(settings):
        colored.append(_measure(name, _COLOR, graph.indptr, graph.indices, ecl_gc.get(name), settings))
        if standard := workloads():
            name, (indptr, indices, _, _) = (
                f"{name}-shuffled",
                standard.shuffled(settings.xp, graph.indptr, graph.indices),
            )
            matched.append(_measure(name, gf.match, indptr, indices, ecl_mm.get(name), settings))
    for rows in filter(None, (colored, matched)):
        yield [*rows, geometric_means(rows, "graph", "speedup", "with building")]
    if shared := shared_folder():
        real = {name: gf.read_graph(shared / "data/graphs" / name, device=settings.device) for name in _REAL}
        yield [_measure(name, _COLOR, graph.indptr, graph.indices, None, settings) for name, graph in real.items()]


def _measure(
    name: str, stage: Callable[..., Any], indptr: Array, indices: Array, rival: Any, settings: Settings
) -> dict[str, Any]:
    """Building a `Graph` checks its arrays, and on a GPU finds its structure too, so that time is shown as well."""
    rounds = []
    for _ in range(6):
        build, graph = time_once(partial(gf.Graph.from_csr, indptr, indices, device=settings.device))
        first, result = time_once(partial(stage, graph))
        rounds.append((build, first, time_once(partial(stage, graph))[0]))
    gf.verify(graph, result)
    build, first, repeat = map(statistics.median, zip(*rounds[1:], strict=True))
    row = {"graph": name, "build ms": build, "first call ms": first, "repeat ms": repeat}
    if rival:
        theirs = 1000 * rival["seconds"]
        row |= {"rival ms": theirs, "speedup": theirs / first, "with building": theirs / (build + first)}
    return row


def text_to_csr(path: Path, by_row: bool, settings: Settings) -> dict[str, Any]:
    """A Matrix Market pattern of 1 GB. Its ids all have seven digits, so that arrays can spell them."""
    xp, entries, first = settings.xp, 62_500_000 >> 2 * settings.shrink, 10 ** (_DIGITS - 1)
    ends = (xp.random.default_rng(0).random((entries, 2)) * (entries // _DEGREE)).astype(np.int32) + first
    if by_row:
        ends[:, 0] = xp.arange(entries, dtype=np.int32) // _DEGREE + first
    text = xp.empty((entries, 2, _DIGITS + 1), np.uint8)
    text[:, 0, -1], text[:, 1, -1] = ord(" "), ord("\n")
    for power in range(_DIGITS):
        text[:, :, -2 - power] = ends // 10**power % 10 + ord("0")
    side = first + entries // _DEGREE
    with path.open("wb") as file:
        file.write(f"%%MatrixMarket matrix coordinate pattern general\n{side} {side} {entries}\n".encode())
        to_host(text).tofile(file)

    read = partial(gf.read_graph, path, device=settings.device)
    milliseconds, graph = time_warm(read, repeats=3)
    expected = gf.Graph.from_edges(ends[:, 0] - 1, ends[:, 1] - 1, shape=(side, side), device=settings.device)
    if not ((graph.indptr == expected.indptr).all() and (graph.indices == expected.indices).all()):
        raise VerificationError("the text was misread")
    size, peak = path.stat().st_size, 1e6 * peak_megabytes(read, settings)[0] / graph.nbytes
    return {
        "lines": "by row" if by_row else "random",
        "ms": milliseconds,
        "GB/s": size / 1e6 / milliseconds,
        "peak": peak,
    }
