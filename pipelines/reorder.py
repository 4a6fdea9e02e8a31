import pyarrow as pa

from gpuflow import (
    hilbert_order,
    pipeline,
    read_graph,
    read_points,
    reorder,
    summarize,
    verify,
    write_graph,
    write_parquet,
)
from gpuflow.formats.files import PathLike
from gpuflow.stages.point_files import write_points
from gpuflow.stages.reorder import mean_neighbor_distance
from gpuflow.stages.reorder_files import check_coordinates, numbered_for, sort_table_file


@pipeline
def reorder_graph_file(
    path: PathLike,
    points_path: PathLike,
    output: PathLike,
    *,
    points_output: PathLike | None = None,
    order_output: PathLike | None = None,
    columns: list[str] | None = None,
    bits: int | None = None,
    device: str | None = None,
) -> pa.Table:
    """Renumber a graph in the Hilbert order of its coordinates, verify it, write it, and return a row of figures."""
    graph = read_graph(path, device=device)
    points = check_coordinates(graph, read_points(points_path, columns=columns, device=device))
    permutation = hilbert_order(points, bits=bits)
    ordered = verify(graph, permutation, reorder(graph, permutation))
    if points_output is not None:
        write_points(reorder(points, permutation), points_output)
    if order_output is not None:
        write_parquet(permutation, order_output)
    written = write_graph(numbered_for(output, ordered, graph), output)
    distances = {"distance_before": mean_neighbor_distance(graph), "distance_after": mean_neighbor_distance(ordered)}
    return summarize(written, graph, distances, {"device": graph.device})


@pipeline
def reorder_table_file(
    path: PathLike,
    output: PathLike,
    *,
    columns: list[str] | None = None,
    bits: int | None = None,
    device: str | None = None,
) -> pa.Table:
    """Sort the rows of a table in Hilbert order, write them, and return a row of figures."""
    return summarize(output, sort_table_file(path, output, columns=columns, bits=bits, device=device))
