"""The binary `.gr` format of Galois.

Four u64 (version, bytes of data per edge, vertices, edges), the u64 end of each row, the targets (u32 in version 1,
padded to 8 bytes; u64 in version 2), then the edge data. All but the edge data is little-endian.
"""

import struct
from typing import IO, Any

import numpy as np

from gpuflow.data.checks import check_integer
from gpuflow.data.graph import MAX_VERTICES, Graph
from gpuflow.errors import InputError
from gpuflow.formats.graphs.binary import BinaryFile, check_size, write_array
from gpuflow.formats.graphs.edges import ReadOptions

_HEADER = struct.Struct("<4Q")


def recognizes(head: bytes) -> bool:
    return len(head) >= _HEADER.size and _HEADER.unpack_from(head)[0] in (1, 2)


def read(file: BinaryFile, options: ReadOptions) -> Graph:
    device = options.device
    if file.size < _HEADER.size:
        raise InputError(f"the file is truncated: a Galois header takes {_HEADER.size} bytes, but it has {file.size}")
    version, width, vertices, edges = _HEADER.unpack(file.head(_HEADER.size))
    if version not in (1, 2):
        raise InputError(f"the Galois version must be 1 or 2, but is {version}")
    check_integer("the number of vertices", vertices, 0, MAX_VERTICES)
    targets_at = _HEADER.size + 8 * vertices
    unpadded = targets_at + (4 * version + width) * edges
    # Galois itself sometimes pads version 2, and sometimes leaves out padding that nothing follows.
    padded = unpadded + 4 * version * (edges % 2)
    allowed = (padded,) if version == 1 and width else (padded, unpadded)
    check_size(file.size, allowed, f"{vertices:,} vertices and {edges:,} edges with {width} bytes of data each")

    weights = None
    if width:
        weights = file.array(file.size - width * edges, edges, _weight_dtype(width, options.weight_dtype), device)
    # The header's last word comes along as the place for the leading zero.
    indptr = file.array(_HEADER.size - 8, vertices + 1, "<u8", device)
    indptr[:1] = 0
    indices = file.array(targets_at, edges, "<i4" if version == 1 else "<u8", device)
    return Graph.from_csr(indptr, indices, weights, device=device)


def _weight_dtype(width: int, wanted: np.dtype[Any] | None) -> np.dtype[Any]:
    if wanted is None and width in (1, 2, 4, 8):
        return np.dtype(f"<u{width}")
    if wanted is None or wanted.itemsize != width:
        raise InputError(f"each edge has {width} bytes of data: give a weight_dtype of that size")
    return wanted


def write(file: IO[bytes], graph: Graph) -> None:
    """Write version 1, which holds any `Graph`'s size. Weights keep their type, which the file does not record."""
    width = 0 if graph.weights is None else graph.weights.itemsize
    file.write(_HEADER.pack(1, width, graph.shape[0], graph.nnz))
    write_array(file, graph.indptr[1:], "<u8")
    write_array(file, graph.indices, "<i4")
    file.write(bytes(4 * (graph.nnz % 2)))
    if graph.weights is not None:
        write_array(file, graph.weights, graph.weights.dtype.newbyteorder("<"))
