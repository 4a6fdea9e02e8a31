"""Launchers for lattice.cu. The functions are documented in lattice_cpu.py."""

import cupy as cp
import numpy as np

from gpuflow.kernels.graph.parts import Parts
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import WARP, Program

_LATTICE = Program("color/lattice.cu")
_BLOCK, _LANES_PER_ROW = 256, 4  # As in lattice.cu.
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
    vertices = len(indptr) - 1
    # A flag for each color that is in use, and then one for a conflict.
    colors, flags = cp.empty(vertices, cp.int32), cp.zeros(int(lattice["colors"][0]) + 1, cp.bool_)
    _LATTICE.launch("apply_formula", vertices, lattice, vertices, colors, flags, OFFSET=indptr.dtype)
    kernel, lanes = ("check_rows", WARP) if columns else ("check_neighbors", _LANES_PER_ROW)
    _LATTICE.launch(kernel, vertices * lanes, indptr, indices, vertices, first, colors, flags[-1:], OFFSET=indptr.dtype)
    flags = flags.get()
    return colors, bool(flags[:-1].all() and not flags[-1])
