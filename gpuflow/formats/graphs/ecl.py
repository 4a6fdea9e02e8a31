"""The binary `.egr` format of the ECL programs.

Little-endian int32 throughout: vertices, edges, the offsets, the targets and, if bytes remain, the weights.
"""

import struct
from typing import IO

import numpy as np

from gpuflow.data.graph import Graph
from gpuflow.errors import InputError
from gpuflow.formats.graphs.binary import BinaryFile, check_size, write_array
from gpuflow.formats.graphs.edges import ReadOptions, exactly
from gpuflow.kernels.runtime.arrays import INT32_MAX

_HEADER = struct.Struct("<2i")


def recognizes(head: bytes, size: int) -> bool:
    return len(head) >= _HEADER.size + 4 and head[8:12] == bytes(4) and size in _sizes(*_HEADER.unpack_from(head))


def _sizes(vertices: int, edges: int) -> tuple[int, int]:
    """The size of a file without weights, and with them."""
    plain = _HEADER.size + 4 * (vertices + 1 + edges)
    return plain, plain + 4 * edges


def read(file: BinaryFile, options: ReadOptions) -> Graph:
    device = options.device
    if file.size < _HEADER.size:
        raise InputError(f"the file is truncated: an ECL header takes {_HEADER.size} bytes, but it has {file.size}")
    vertices, edges = _HEADER.unpack(file.head(_HEADER.size))
    if vertices < 0 or edges < 0:
        raise InputError(f"the ECL header gives a negative count: {vertices:,} vertices and {edges:,} edges")
    plain, weighted = _sizes(vertices, edges)
    check_size(file.size, (plain, weighted), f"{vertices:,} vertices and {edges:,} edges")
    indptr = file.array(_HEADER.size, vertices + 1, "<i4", device)
    indices = file.array(plain - 4 * edges, edges, "<i4", device)
    weights = file.array(plain, edges, "<i4", device) if file.size > plain else None
    return Graph((vertices, vertices), indptr, indices, weights=weights)


def write(file: IO[bytes], graph: Graph) -> None:
    if graph.nnz > INT32_MAX:
        raise InputError(f"an ECL file holds at most {INT32_MAX:,} edges, not {graph.nnz:,}; use Galois .gr")
    demand = "an ECL file holds int32 weights (Galois files hold any)"
    weights = None if graph.weights is None else exactly(graph.weights, np.int32, demand)
    file.write(_HEADER.pack(graph.shape[0], graph.nnz))
    for array in (graph.indptr, graph.indices) if weights is None else (graph.indptr, graph.indices, weights):
        write_array(file, array, "<i4")
