import os
from typing import Any

from gpuflow import pipeline, summarize, write_parquet
from gpuflow.errors import InputError
from gpuflow.formats.files import PathLike
from gpuflow.pipelines.file_names import output_for
from gpuflow.stages.voxels import four_orders


@pipeline
def serialize_points(
    path: Any,
    batch: Any = None,
    *,
    bits: int = 16,
    grid_size: float | None = None,
    out: PathLike | None = None,
    device: str | None = None,
) -> Any:
    r"""A point cloud's codes, order and inverse for each of Point Transformer V3's four curves.

    `path` is a file, or the points themselves as an `(n, 3)` array or tensor. `batch` has the number of each point's
    cloud, which goes above the curve's bits. `grid_size` is the side of a cell. By default the longest side of the
    cloud just fills `2**bits` cells, except that an array of integers holds cell numbers.

    An array gives a dict of `code`, `order` and `inverse`, each int64 of shape `(4, n)`, in the array's library and on
    its device. The rows are the curves z, z_trans, hilbert and hilbert_trans. A file gives a table with columns such as
    `z_order`. With `out` that table is written there, and a row of figures is returned.

    Complexity: four encodings, linear in the points times `bits`, and a sort of their codes.

    >>> from gpuflow.pipelines import serialize_points
    >>> serialize_points([[1, 1, 1], [0, 0, 0], [0, 0, 1]], bits=1)["order"][0].tolist()
    [1, 2, 0]
    """
    if out is not None and not isinstance(path, str | os.PathLike):
        raise InputError("out= names its file after the input, so it needs a path and not an array")
    orders = four_orders(path, batch, bits=bits, grid_size=grid_size, device=device)
    if out is None:
        return orders
    written = write_parquet(orders, output_for(path, out, ".orders.parquet"))
    return summarize(path, {"points": orders.num_rows, "orders": written})
