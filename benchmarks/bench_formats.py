"""Text and Parquet files to CSR, beside SciPy and pyarrow; and on a large GPU, a graph of over 2**31 entries."""

import functools
import multiprocessing
import re
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import scipy.io
import scipy.sparse

import gpuflow as gf
from benchmarks.harness import Rows, Settings, time_in_turn, time_once

ENTRIES = 10_000_000
DEGREE = 10
# Vertices and degree. Both low and high degrees lie beyond entry 2**31.
_RINGS = [(1 << 26, 16), (14_000_000, 80), (1 << 22, 16)]
_STATUS = Path("/proc/self/status")


class Case(NamedTuple):
    format: str
    weights: str | None = None
    undirected: bool = False
    shuffled: bool = False
    """The lines are in random order, not by row."""


CASES = [
    Case("mtx"),
    Case("mtx", "float64"),
    Case("mtx", "float64", shuffled=True),
    Case("snap"),
    Case("snap", shuffled=True),
    Case("csv", "float64", shuffled=True),
    Case("dimacs", "int64"),
    Case("col", undirected=True),
    Case("metis", undirected=True),
    Case("parquet"),
]


class Sample(NamedTuple):
    case: Case
    path: Path
    graph: gf.Graph
    edges: pa.Table
    """In the order of the file."""

    def read(self, device: str, suffix: str = "") -> gf.Graph:
        return gf.read_graph(self.path.with_suffix(suffix), format=self.case.format, device=device)


def run(settings: Settings) -> Iterator[Rows]:
    yield compare_readers(settings)
    if settings.device == "cuda" and settings.shrink == 0 and settings.xp.cuda.Device().mem_info[1] >= 40e9:
        yield beyond_32_bits(settings)


def compare_readers(settings: Settings) -> Rows:
    entries = ENTRIES // 4**settings.shrink
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(number)) for number in range(len(CASES))]
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            samples = list(pool.map(functools.partial(_prepare, entries), CASES, paths))
        rows = [_measure(sample, settings) for sample in samples]
        if _STATUS.exists():
            with ProcessPoolExecutor(
                pa.cpu_count(), multiprocessing.get_context("spawn"), max_tasks_per_child=1
            ) as new:
                for row, peak in zip(rows, new.map(_peak_over_graph, CASES, paths), strict=True):
                    row["peak / graph"] = peak
    return rows


def _prepare(entries: int, case: Case, path: Path) -> Sample:
    _write(case, _graph(case, 1000), path.with_suffix(".tiny"))
    _write(case, _graph(case, entries // 10), path.with_suffix(".tenth"))
    graph = _graph(case, entries)
    edges = _write(case, graph, path)
    if case.format not in ("mtx", "parquet"):
        pyarrow.csv.write_csv(edges, path.with_suffix(".csv"))
    return Sample(case, path, graph, edges)


def _measure(sample: Sample, settings: Settings) -> dict[str, Any]:
    case, expected = sample.case, sample.graph.to(settings.device)
    row: dict[str, Any] = {
        "format": case.format,
        "weights": case.weights,
        "order": "random" if case.shuffled else "by row",
        "entries": expected.nnz,
        "MB": sample.path.stat().st_size / 1e6,
    }
    calls: dict[str, Callable[[], Any]] = {}
    for device in dict.fromkeys(("cpu", settings.device)):
        calls[f"{device} ms"] = functools.partial(sample.read, device)
        _check_same_entries(sample.read(device).to(settings.device), expected)
    calls["a tenth ms"] = functools.partial(sample.read, "cpu", ".tenth")
    if settings.rivals:
        calls["rival ms"] = _rival(sample)
    row |= zip(calls, time_in_turn(*calls.values()), strict=True)
    if settings.rivals:
        row["cpu / rival"] = row["cpu ms"] / row["rival ms"]
    row["cpu / a tenth"] = row["cpu ms"] / row.pop("a tenth ms")
    return row


@functools.cache
def _pattern(entries: int, undirected: bool) -> gf.Graph:
    vertices = entries // DEGREE
    sources, targets = np.random.default_rng(0).integers(0, vertices, (2, entries // (1 + undirected)), np.int32)
    graph = gf.Graph.from_edges(sources, targets, shape=(vertices, vertices))
    return gf.simplify(graph, symmetric=undirected, drop_loops=True).to("cpu")


def _graph(case: Case, entries: int) -> gf.Graph:
    pattern = _pattern(entries, case.undirected)
    weights = case.weights and (1000 * np.random.default_rng(1).random(pattern.nnz)).astype(case.weights)
    return gf.Graph.from_csr(pattern.indptr, pattern.indices, weights, device="cpu")


def _write(case: Case, graph: gf.Graph, path: Path) -> pa.Table:
    """Write the file, and return its edges in its order."""
    edges = graph.to_arrow()
    if not case.shuffled:
        gf.write_graph(graph, path, format=case.format)
        return edges
    edges = edges.take(np.random.default_rng(2).permutation(graph.nnz))
    with path.open("wb") as file:
        if case.format == "mtx":
            scipy.io.mmwrite(file, _coo(edges, graph.shape), symmetry="general")
        else:
            file.write(f"# Nodes: {graph.shape[0]}\n".encode())
            delimiter = "," if case.format == "csv" else "\t"
            pyarrow.csv.write_csv(edges, file, pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter))
    return edges


def _coo(edges: pa.Table, shape: tuple[int, int]) -> Any:
    sources, targets, *weights = (column.to_numpy() for column in edges.columns)
    return scipy.sparse.coo_array((weights[0] if weights else np.ones(len(edges), np.int8), (sources, targets)), shape)


def _rival(sample: Sample) -> Callable[[], Any]:
    path, shape = sample.path, sample.graph.shape
    if sample.case.format == "mtx":
        return lambda: scipy.io.mmread(path, spmatrix=False).tocsr()
    if sample.case.format == "parquet":
        return lambda: _coo(pyarrow.parquet.read_table(path), shape).tocsr()
    # It gets the same edges as a clean CSV file, and is told their types.
    types = pyarrow.csv.ConvertOptions(column_types=sample.edges.schema)
    return lambda: _coo(pyarrow.csv.read_csv(path.with_suffix(".csv"), convert_options=types), shape).tocsr()


def _check_same_entries(found: gf.Graph, expected: gf.Graph) -> None:
    merged = gf.simplify(found)
    parts = ["indptr", "indices"] + ["weights"] * (expected.weights is not None)
    if found.nnz != expected.nnz or not all((getattr(merged, part) == getattr(expected, part)).all() for part in parts):
        raise gf.VerificationError("the graph that was read is not the one that was written")


def _peak_over_graph(case: Case, path: Path) -> float:
    """How far reading `path` lifts the resident memory of a new process that has read a tiny file."""

    def kilobytes(name: str) -> int:
        return int(re.findall(rf"{name}:\s*(\d+)", _STATUS.read_text())[0])

    gf.read_graph(path.with_suffix(".tiny"), format=case.format, device="cpu")
    idle = kilobytes("VmRSS")
    graph = gf.read_graph(path, format=case.format, device="cpu")
    return 1024 * (kilobytes("VmHWM") - idle) / graph.nbytes


def beyond_32_bits(settings: Settings) -> Rows:
    """Write, read, color and verify a graph whose offsets need 64 bits. It takes 10 GB in the temporary folder."""
    written = _circulants(settings)
    with tempfile.TemporaryDirectory() as folder:
        path = gf.write_graph(written, Path(folder, "large.gr"))
        read_milliseconds, graph = time_once(lambda: gf.read_graph(path, device=settings.device))
        row = {"vertices": graph.shape[0], "entries": graph.nnz, "GB": path.stat().st_size / 1e9}
    if not ((graph.indptr == written.indptr).all() and (graph.indices == written.indices).all()):
        raise gf.VerificationError("the graph that was read is not the one that was written")
    del written
    color_milliseconds, coloring = time_once(lambda: gf.color(graph))
    times = {"read ms": read_milliseconds, "color ms": color_milliseconds}
    return [row | times | {"verify ms": time_once(lambda: gf.verify(graph, coloring))[0], "colors": coloring.count}]


def _circulants(settings: Settings) -> gf.Graph:
    """Components in which each vertex has the neighbors at the same random distances around a ring."""
    xp, rng = settings.xp, np.random.default_rng(0)
    parts = [(vertices // 4**settings.shrink, degree) for vertices, degree in _RINGS]
    indptr = xp.zeros(1 + sum(vertices for vertices, _ in parts), np.int64)
    indices = xp.empty(sum(vertices * degree for vertices, degree in parts), np.int32)
    first = entry = 0
    for vertices, degree in parts:
        distances = 1 + rng.choice(vertices // 2 - 1, degree // 2, replace=False)
        steps = xp.asarray(np.concatenate([distances, vertices - distances]), np.int32)
        for start in range(0, vertices, 1 << 20):
            rows = xp.arange(start, min(start + (1 << 20), vertices), dtype=np.int32)
            neighbors = xp.sort((rows[:, None] + steps) % vertices + first, axis=1).reshape(-1)
            indices[entry : entry + len(neighbors)] = neighbors
            entry += len(neighbors)
        indptr[first + 1 : first + 1 + vertices] = degree
        first += vertices
    return gf.Graph.from_csr(xp.cumsum(indptr), indices, device=settings.device)
