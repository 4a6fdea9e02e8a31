"""The graphs of a mesh, from the nodes of its cells."""

from itertools import chain
from typing import Any

import numpy as np

from gpuflow.data import interop
from gpuflow.data.canonical import simplified, transposed
from gpuflow.data.checks import as_array, check_integer, integer_vector
from gpuflow.data.csr import CsrT
from gpuflow.data.device import Device, to_device
from gpuflow.data.foreign_types import is_meshio_block
from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, namespace, offset_dtype


def flattened(cells: Any, device: Device) -> tuple[Array, Array]:
    """Where each cell starts, and the nodes of all cells in a row."""
    is_blocks = isinstance(cells, list | tuple) and len(cells) > 0 and _is_block(cells[0])
    sizes, members = zip(*(_block(each, device) for each in (cells if is_blocks else [cells])), strict=True)
    xp = namespace(members[0])
    offsets = xp.cumsum(xp.concatenate([xp.zeros(1, np.int64), *sizes]))
    return offsets, xp.concatenate([each.astype(np.int64, copy=False) for each in members])


def _is_block(first: Any) -> bool:
    if isinstance(first, list | tuple):
        return len(first) > 0 and hasattr(first[0], "__len__")
    return is_meshio_block(first) or getattr(first, "ndim", 0) == 2


def _block(cells: Any, device: Device) -> tuple[Array, Array]:
    """The size of each cell, and the nodes of all."""
    if is_meshio_block(cells):
        # meshio gives a polyhedron as a list of faces.
        cells = list(map(np.concatenate, cells.data)) if cells.type.startswith("polyhedron") else cells.data
    if isinstance(cells, list | tuple) and all(hasattr(cell, "__len__") for cell in cells):
        sizes = np.fromiter(map(len, cells), np.int64, len(cells))
        return to_device(sizes, device), integer_vector(list(chain.from_iterable(cells)), "cells", device)
    matrix = as_array(cells, "cells")
    if matrix.ndim == 0:
        raise InputError(f"cells must be a matrix, lists of nodes or a mesh's `cells`, not a {type(cells).__name__}")
    if matrix.ndim != 2:
        raise InputError(f"cells must have a row of nodes for each cell, but has shape {matrix.shape}")
    members = integer_vector(matrix.reshape(-1), "cells", device)
    return namespace(members).full(len(matrix), matrix.shape[1], np.int64), members


def adjacency(incidence: CsrT, dual: bool, common: int) -> CsrT:
    """From a row of nodes for each cell: the nodes that share a cell, or the cells that share `common` nodes.

    The product of the matrix with its transpose counts what is shared. SciPy computes it, or cuSPARSE on a GPU.
    """
    check_integer("common", common, 1, INT32_MAX)
    if common != 1 and not dual:
        raise InputError("common= counts the nodes that two cells share, so it needs dual=True")
    xp, count = namespace(incidence.indices), incidence.shape[0 if dual else 1]
    if not incidence.nnz:
        return incidence._with(shape=(count, count), indptr=xp.zeros(count + 1, np.int32))
    incidence = simplified(incidence)  # A degenerate cell names a node twice.
    to_matrix = interop.to_scipy if incidence.device == "cpu" else interop.to_cupy
    by_cell, by_node = to_matrix(incidence, False), to_matrix(transposed(incidence), False)
    shared = by_cell @ by_node if dual else by_node @ by_cell
    graph = incidence._with(
        shape=(count, count),
        indptr=shared.indptr.astype(offset_dtype(len(shared.indices)), copy=False),
        indices=shared.indices.astype(np.int32, copy=False),
        weights=(shared.data >= common).astype(np.int32),
    )
    return simplified(graph, drop_loops=True, drop_zeros=True)._with(weights=None)
