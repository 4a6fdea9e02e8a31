import pyarrow as pa

from gpuflow import color, pipeline, read_graph, summarize, verify
from gpuflow.formats.files import PathLike


@pipeline
def color_file(path: PathLike, *, effort: int = 1, seed: int = 0, device: str | None = None) -> pa.Table:
    """Read a graph, color it, verify the colors, and return a row of figures."""
    graph = read_graph(path, device=device)
    coloring = verify(graph, color(graph, effort=effort, seed=seed))
    return summarize(path, graph, coloring, {"device": graph.device})
