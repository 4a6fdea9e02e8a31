import pyarrow as pa

from gpuflow import hilbert_encode, morton_encode, pipeline, read_points, summarize, write_parquet
from gpuflow.formats.files import PathLike
from gpuflow.pipelines.file_names import output_for
from gpuflow.stages.voxels import orders_table, voxelize


@pipeline
def serialize_points(
    path: PathLike,
    *,
    bits: int = 16,
    grid_size: float | None = None,
    out: PathLike | None = None,
    device: str | None = None,
) -> pa.Table:
    r"""A point cloud's codes, order and inverse for each of Point Transformer V3's four curves.

    `grid_size` is the side of a cell; by default the longest side of the cloud just fills `2**bits` cells.
    With `out` the table is written there, and a row of figures is returned.

    Complexity: four encodings, linear in the points times `bits`, and four sorts.

    >>> import pathlib, tempfile
    >>> from gpuflow.pipelines import serialize_points
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "cloud.xyz").write_text("1 1 1\n0 0 0\n0 0 1\n")
    ...     table = serialize_points(f"{folder}/cloud.xyz", bits=1)
    >>> table["z_order"].to_pylist()
    [1, 2, 0]
    """
    cells = voxelize(read_points(path, device=device), bits=bits, grid_size=grid_size)
    orders = orders_table(
        z=morton_encode(cells, bits=bits),
        z_trans=morton_encode(cells, bits=bits, axes=(1, 0, 2)),
        hilbert=hilbert_encode(cells, bits=bits),
        hilbert_trans=hilbert_encode(cells, bits=bits, axes=(1, 0, 2)),
    )
    if out is None:
        return orders
    written = write_parquet(orders, output_for(path, out, ".orders.parquet"))
    return summarize(path, {"points": orders.num_rows, "orders": written})
