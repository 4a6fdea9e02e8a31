"""The passes over a graph that lattice.py needs, on the CPU."""

import numpy as np

from gpuflow.kernels.color.limits import MAX_LATTICE_COLORS, MIRROR_PROBES
from gpuflow.kernels.graph.parts import Parts
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import jit


def mirrored_parts(indptr: Array, indices: Array, parts: Parts | None) -> list[int]:
    """The parts of a square pattern that look the same when numbered backwards, as every whole grid does.

    This spares other graphs the search for a lattice. A few rows are compared, by their lengths and their ends.
    """
    offsets = np.array((0, len(indptr) - 1) if parts is None else parts.offsets, np.int64)
    found: list[int] = np.flatnonzero(_are_mirrored(indptr, indices, offsets)).tolist()
    return found


@jit
def _are_mirrored(indptr: Array, indices: Array, offsets: Array) -> Array:
    mirrored = np.zeros(len(offsets) - 1, np.bool_)
    for part in range(len(mirrored)):
        first, last = offsets[part], offsets[part + 1] - 1
        for probe in range(MIRROR_PROBES if last > first else 0):
            distance = probe * (last - first) // (2 * MIRROR_PROBES - 1)
            row = indices[indptr[first + distance] : indptr[first + distance + 1]]
            image = indices[indptr[last - distance] : indptr[last - distance + 1]]
            mirrored[part] = len(row) == len(image) and len(row) > 0 and row[0] - first == last - image[-1]
            if not mirrored[part]:
                break
    return mirrored


def corner_rows(indptr: Array, indices: Array, first: int, max_size: int) -> Array | None:
    """The rows of vertex 0 and of each vertex in it, less `first`, as a host matrix that is padded with -1.

    None if it would have no items, or more than `max_size`.
    """
    owners = np.append(0, indices[indptr[0] : indptr[1]] - first)
    begins, lengths = indptr[owners, None], (indptr[owners + 1] - indptr[owners])[:, None]
    if not 0 < len(owners) * int(lengths.max()) <= max_size:
        return None
    places = np.arange(lengths.max())
    return np.where(places < lengths, indices.take(begins + places, mode="clip") - first, -1)


def color_by_lattice(indptr: Array, indices: Array, first: int, lattice: Array, columns: bool) -> tuple[Array, bool]:
    """The colors that a `Lattice` gives, and whether they are valid and all in use. See `lattice_coloring`."""
    formula = lattice[0]
    colors = np.zeros(1, np.int32)
    for axis in range(formula["axes"]):
        terms = np.arange(formula["sides"][axis], dtype=np.int32) % formula["periods"][axis] * formula["weights"][axis]
        colors = (terms[:, None] + colors).ravel() % formula["colors"]
    is_valid = (_differ_in_rows if columns else _differ_from_neighbors)(indptr, indices, first, colors)
    return colors, is_valid and bool(np.bincount(colors, minlength=formula["colors"]).all())


@jit
def _differ_from_neighbors(indptr: Array, indices: Array, first: int, colors: Array) -> bool:
    for vertex in range(len(colors)):
        for neighbor in indices[indptr[vertex] : indptr[vertex + 1]]:
            if colors[neighbor - first] == colors[vertex]:
                return False
    return True


@jit
def _differ_in_rows(indptr: Array, indices: Array, first: int, colors: Array) -> bool:
    seen_by = np.full(MAX_LATTICE_COLORS, -1, np.int32)
    for row in range(len(colors)):
        for column in indices[indptr[row] : indptr[row + 1]]:
            if seen_by[colors[column - first]] == row:
                return False
            seen_by[colors[column - first]] = row
    return True
