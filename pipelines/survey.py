import pyarrow as pa

from gpuflow import color, match, pipeline, read_graph, summarize, verify
from gpuflow.formats.files import PathLike


@pipeline
def survey(path: PathLike, *, device: str | None = None) -> pa.Table:
    """Read a graph, color it and match it, verify both, and return a row of figures.

    Complexity: that of `read_graph`, `color` and `match`.

    >>> import tempfile
    >>> import gpuflow as gf
    >>> from gpuflow.pipelines import survey
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     row = survey(gf.write_graph(gf.Graph.from_edges([0, 1, 2], [1, 2, 0]), f"{folder}/triangle.mtx"))
    >>> row.select(["entries", "colors", "matched"]).to_pylist()
    [{'entries': 3, 'colors': 3, 'matched': 3}]
    """
    graph = read_graph(path, device=device)
    return summarize(path, graph, verify(graph, color(graph)), verify(graph, match(graph)))
