"""Describing a graph file."""

import os
from typing import Any

import pyarrow as pa

from gpuflow.data.canonical import simplified
from gpuflow.data.device import resolve_device
from gpuflow.data.graph import Graph
from gpuflow.engine.trace.stage import stage
from gpuflow.formats.files import PathLike
from gpuflow.kernels.runtime.arrays import namespace


@stage
def describe_file(path: PathLike, *, format: str | None = None, device: str | None = None, **options: Any) -> pa.Table:
    """One row about a file that is read as `read_graph` does: format, sizes, degrees, symmetry and loops."""
    from gpuflow.formats.graphs import registry as graphs
    from gpuflow.formats.graphs.edges import ReadOptions

    graph, format = graphs.read(path, format, ReadOptions.checked(device, **options))
    graph = graph.to(resolve_device(device))
    weights = None if graph.weights is None else graph.weights.dtype.name
    row = {"file": os.fspath(path), "format": format, **graph.summary(), "weights": weights}
    return pa.Table.from_pylist([row | _pattern_statistics(graph)])


def _pattern_statistics(graph: Graph) -> dict[str, Any]:
    rows, cols = graph.shape
    degrees = namespace(graph.indptr).diff(graph.indptr)
    merged = simplified(graph._with(weights=None, _known_structure=graph._structure()))
    unused = degrees == 0
    if rows == cols:
        unused[graph.indices] = False
    return {
        "min_degree": int(degrees.min()) if rows else None,
        "mean_degree": graph.nnz / rows if rows else None,
        "max_degree": int(degrees.max()) if rows else None,
        "isolated": int(unused.sum()),
        "loops": 0 if graph._structure().loop_free else int((graph._entry_rows() == graph.indices).sum()),
        "duplicates": graph.nnz - merged.nnz,
        "symmetric": merged._structure().self_transpose,
    }
