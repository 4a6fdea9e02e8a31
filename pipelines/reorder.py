"""The pipelines of the command `reorder`."""

import pyarrow as pa

from gpuflow import (
    dissection_order,
    hilbert_order,
    pipeline,
    rcm_order,
    read_graph,
    reorder,
    summarize,
    verify,
    write_graph,
    write_parquet,
)
from gpuflow.formats.files import PathLike
from gpuflow.pipelines.reorder_files import (
    bounds_for,
    check_coordinates,
    is_folder,
    numbered_for,
    sort_data_set,
    sort_table_file,
)
from gpuflow.pipelines.reorder_points import coordinates_on, is_point_file, read_point_file, write_point_file
from gpuflow.stages.reorder import bandwidth, mean_neighbor_distance


@pipeline
def reorder_graph_file(
    path: PathLike,
    points_path: PathLike | None,
    output: PathLike,
    *,
    by: str = "hilbert",
    points_output: PathLike | None = None,
    order_output: PathLike | None = None,
    columns: list[str] | None = None,
    decimal: str = ".",
    bits: int | None = None,
    cubic: bool = False,
    device: str | None = None,
) -> pa.Table:
    """Renumber a graph, verify it, write it, and return a row of figures. The Hilbert order needs coordinates."""
    graph = read_graph(path, device=device)
    if points_path is not None:
        # Their output is checked first: a graph that is renumbered in place must not lose its coordinates.
        point_file = read_point_file(points_path, output=points_output, columns=columns, decimal=decimal)
        points = check_coordinates(graph, coordinates_on(point_file, device=device))
    if by == "hilbert":
        permutation, figures = hilbert_order(points, bits=bits, bounds=bounds_for(points, bits), cubic=cubic), []
    else:
        permutation = verify(graph, rcm_order(graph) if by == "rcm" else dissection_order(graph))
        figures = [{"bandwidth_before": bandwidth(graph)}, permutation] if by == "rcm" else [permutation]
    ordered = verify(graph, permutation, reorder(graph, permutation))
    written = write_graph(numbered_for(ordered, graph, output), output)
    if points_output is not None:
        write_point_file(point_file, permutation, points_output, keep_axes=False)
    if order_output is not None:
        write_parquet(permutation, order_output)
    distances = {"distance_before": mean_neighbor_distance(graph), "distance_after": mean_neighbor_distance(ordered)}
    return summarize(written, graph, *figures, distances, {"device": graph.device})


@pipeline
def reorder_table_file(
    path: PathLike,
    output: PathLike,
    *,
    columns: list[str] | None = None,
    decimal: str = ".",
    bits: int | None = None,
    cubic: bool = False,
    device: str | None = None,
) -> pa.Table:
    """Sort the rows of a table, or a file of points, in Hilbert order, write them, and return a row of figures."""
    if is_folder(path):
        return summarize(output, sort_data_set(path, output, columns=columns, bits=bits, cubic=cubic, device=device))
    if is_point_file(path):
        point_file = read_point_file(path, output=output, columns=columns, decimal=decimal)
        points = coordinates_on(point_file, device=device)
        permutation = hilbert_order(points, bits=bits, bounds=bounds_for(points, bits), cubic=cubic)
        return summarize(output, write_point_file(point_file, permutation, output, keep_axes=True))
    figures = sort_table_file(
        path, output=output, columns=columns, decimal=decimal, bits=bits, cubic=cubic, device=device
    )
    return summarize(output, figures)
