import pyarrow as pa

from gpuflow import color, match, pipeline, read_graph, summarize, verify
from gpuflow.formats.files import PathLike


@pipeline
def survey(path: PathLike, *, device: str | None = None) -> pa.Table:
    """Read a graph, color it and match it, verify both, and return a row of figures."""
    graph = read_graph(path, device=device)
    return summarize(path, graph, verify(graph, color(graph)), verify(graph, match(graph)))
