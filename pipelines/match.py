import pyarrow as pa

from gpuflow import biadjacency, match, pipeline, read_graph, simplify, summarize, verify
from gpuflow.formats.files import PathLike


@pipeline
def match_file(
    path: PathLike, *, rows: int | None = None, drop_zeros: bool = False, device: str | None = None
) -> pa.Table:
    """Read a graph, match its rows with its columns, prove the matching maximum, and return a row of figures."""
    graph = read_graph(path, device=device)
    if drop_zeros:
        graph = simplify(graph, drop_zeros=True)
    if rows is not None:
        graph = biadjacency(graph, rows=rows)
    return summarize(path, graph, verify(graph, match(graph)), {"device": graph.device})
