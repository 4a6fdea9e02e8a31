"""Star coloring, on either back end. The graph is simple and symmetric.

Given an order of the vertices, the two ends of a path of two edges may share a color only if its middle comes before
both. A path of three edges then has three colors, for otherwise each of its inner vertices would come before the
other. This is restricted star coloring, with an order of the vertices in place of that of the colors. Which vertices
must differ is then known in advance, so the kernel that colors columns serves.
"""

import numpy as np

from gpuflow.kernels.color.columns import Pattern, periodic_colorings
from gpuflow.kernels.color.order import salt_of
from gpuflow.kernels.color.search import class_priorities, color_vertices, iterated_greedy_passes
from gpuflow.kernels.graph.sort_rows import sort_rows
from gpuflow.kernels.runtime.arrays import Array, backend, namespace, offset_dtype

# A vertex with this many times the mean degree goes before all color classes.
_HUB_FACTOR = 2


def star_colors(indptr: Array, indices: Array, *, effort: int, seed: int) -> tuple[Array, int]:
    """The colors and their number. There must be fewer than 2**30 vertices."""
    xp, vertices, salt = namespace(indptr), len(indptr) - 1, salt_of(seed)
    if len(indices) == 0:
        return xp.zeros(vertices, np.int32), min(vertices, 1)
    closed, degrees = _with_diagonal(indptr, indices), xp.diff(indptr).astype(np.int32)
    priorities = [degrees]
    if effort >= 1:
        classes, _ = color_vertices(indptr, indices, None, effort=1, seed=seed, balance=False)
        priorities.append(xp.where(degrees > _HUB_FACTOR * len(indices) // vertices, degrees, -classes))
    passes = (0, 1, iterated_greedy_passes(vertices, len(indices) ** 2 // vertices))[effort]
    found = [_greedy_stars(closed, keys, salt, passes) for keys in priorities]
    if effort >= 1:
        # A coloring of the columns is a star coloring too, and the best one for a band or a stencil.
        found += periodic_colorings(closed, vertices, int(degrees.max()) + 1, lattices=True)
    return min(found, key=lambda coloring: coloring[1])


def _with_diagonal(indptr: Array, indices: Array) -> Pattern:
    xp, vertices = namespace(indptr), len(indptr) - 1
    own, rows = xp.arange(vertices, dtype=np.int32), backend("graph", indptr).entry_rows(indptr, len(indices))
    return sort_rows((vertices, vertices), xp.concatenate([rows, own]), xp.concatenate([indices, own]), None)[:2]


def _greedy_stars(closed: Pattern, priorities: Array, salt: int, passes: int) -> tuple[Array, int]:
    """First-fit by descending priority, and then `passes` times class by class, which never adds a color."""
    xp, kernels = namespace(priorities), backend("color", priorities)
    vertices = xp.arange(len(priorities), dtype=np.int32)
    order = kernels.descending_order(vertices, priorities, salt)
    conflicts = _conflict_lists(*closed, order)

    def first_fit(order: Array) -> tuple[Array, int]:
        colors = xp.full(len(order), -1, np.int32)
        kernels.first_fit_columns(*conflicts, order, colors)
        return colors, int(colors.max()) + 1

    colors, count = first_fit(order)
    random = np.random.default_rng(salt)
    for number in range(passes):
        keys = xp.asarray(class_priorities(number, count, random))[colors]
        colors, count = first_fit(kernels.descending_order(vertices, keys, salt))
    return colors, count


def _conflict_lists(indptr: Array, indices: Array, order: Array) -> tuple[Array, Array, Array, Array]:
    """Lists of vertices, and for each vertex the lists that it must differ from: the arguments of `first_fit_columns`.

    Each vertex has two: its whole row, and the part of it up to itself in the order. A vertex takes the first of a
    later neighbor, and the second of an earlier one. So the many neighbors of a hub do not read its row.
    """
    xp, csr, vertices = namespace(indptr), backend("graph", indptr), len(order)
    ranks = xp.empty(vertices, np.int32)
    ranks[order] = xp.arange(vertices, dtype=np.int32)
    rows = csr.entry_rows(indptr, len(indices))
    is_earlier = ranks[indices] <= ranks[rows]
    members = xp.concatenate([indices, indices[is_earlier]])
    part_offsets = csr.offsets_of_sorted(rows[is_earlier], vertices).astype(np.int64) + len(indices)
    offsets = xp.concatenate([indptr[:-1].astype(np.int64), part_offsets]).astype(offset_dtype(len(members)))
    return offsets, members, indptr, xp.where(is_earlier, indices + np.int32(vertices), indices)
