import pyarrow as pa

from gpuflow import color, hilbert_order, pipeline, read_graph, read_points, reorder, summarize, verify, write_parquet
from gpuflow.formats.files import PathLike
from gpuflow.pipelines.file_names import coordinates_of, output_for
from gpuflow.pipelines.reorder_files import check_coordinates
from gpuflow.stages.point_files import write_points


@pipeline
def prepare_mesh(
    path: PathLike, points_path: PathLike | None = None, *, out: PathLike | None = None, device: str | None = None
) -> pa.Table:
    r"""Put a mesh in the Hilbert order of its coordinates and color it. `out` gets its graph, points and colors.

    The coordinates are by default those of a mesh file itself, or the `.xyz`, `.xy` or `.co` file beside a graph.

    Complexity: that of the two readers, `hilbert_order`, `reorder` and `color`.

    >>> import pathlib, tempfile
    >>> import gpuflow as gf
    >>> from gpuflow.pipelines import prepare_mesh
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "mesh.xy").write_text("0 0\n1 0\n0 1\n")
    ...     row = prepare_mesh(gf.write_graph(gf.Graph.from_edges([0, 1, 2], [1, 2, 0]), f"{folder}/mesh.mtx"))
    >>> row.select(["rows", "colors"]).to_pylist()
    [{'rows': 3, 'colors': 3}]
    """
    graph = read_graph(path, device=device)
    points = read_points(points_path or coordinates_of(path), device=device)
    permutation = hilbert_order(check_coordinates(graph, points))
    mesh = reorder(graph, permutation)
    coloring = verify(mesh, color(mesh))
    if out is not None:
        write_parquet(mesh, output_for(path, out, ".graph.parquet"))
        write_points(reorder(points, permutation), output_for(path, out, ".points.parquet"))
        write_parquet(coloring, output_for(path, out, ".colors.parquet"))
    return summarize(path, mesh, coloring)
