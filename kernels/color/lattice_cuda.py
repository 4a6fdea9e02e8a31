"""Launchers for lattice.cu. The functions are documented in lattice_cpu.py."""

import cupy as cp
import numpy as np

from gpuflow.kernels.graph.parts import Parts
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import WARP, Program

_LATTICE = Program("color/lattice.cu")
_BLOCK = 256  # As in lattice.cu.
_MAX_THREADS = 1 << 19
_USUAL_CORNER = 4096  # Holds that of 27 points with 4 unknowns.


def mirrored_parts(indptr: Array, indices: Array, parts: Parts | None) -> list[int]:
    mirrored = cp.empty(1 if parts is None else len(parts), cp.bool_)
    arguments = indptr, indices, len(indptr) - 1, None if parts is None else parts.starts, len(mirrored), mirrored
    _LATTICE.launch("are_mirrored", len(mirrored) * WARP, *arguments, OFFSET=indptr.dtype)
    found: list[int] = np.flatnonzero(mirrored.get()).tolist()
    return found


def corner_rows(indptr: Array, indices: Array, first: int, max_size: int) -> Array | None:
    def fetch(room: int) -> tuple[int, int, Array]:
        found = cp.empty(2 + room, cp.int32)
        _LATTICE.launch("corner_rows", _BLOCK, indptr, indices, first, room, found, OFFSET=indptr.dtype)
        found = found.get()
        return int(found[0]), int(found[1]), found[2:]

    height, width, items = fetch(_USUAL_CORNER)
    if not 0 < height * width <= max_size:
        return None
    if height * width > len(items):
        items = fetch(height * width)[2]
    return items[: height * width].reshape(height, width)


def color_by_lattice(indptr: Array, indices: Array, first: int, lattice: Array, columns: bool) -> tuple[Array, bool]:
    vertices, count = len(indptr) - 1, int(lattice["colors"][0])
    # A flag for each color that is in use, and then one for a conflict.
    colors, flags = cp.empty(vertices, cp.int32), cp.zeros(count + 1, cp.bool_)
    _LATTICE.launch("apply_formula", min(vertices, _MAX_THREADS), lattice, vertices, colors, flags, OFFSET=indptr.dtype)
    arguments = indptr, indices, vertices, first, colors, flags[-1:]
    if columns:
        _LATTICE.launch("check_rows", vertices * WARP, *arguments, OFFSET=indptr.dtype)
    else:
        # A stencil has two to four neighbors for each color, so a thread for every two colors gets a few entries.
        lane_bits = max(min(count // 2, WARP).bit_length() - 1, 0)
        threads = min(vertices << lane_bits, _MAX_THREADS)
        _LATTICE.launch("check_neighbors", threads, *arguments, lane_bits, OFFSET=indptr.dtype)
    flags = flags.get()
    return colors, bool(flags[:-1].all() and not flags[-1])
