"""Periodic colorings of structured grids in their natural numbering, on either back end.

Greedy coloring reaches the optimum on such a grid only in natural order, which is sequential. So the grid's axes and
its stencil are read from the rows at its first corner, and the colors come from a formula in the coordinates. Several
unknowns a node and wide bands need no case of their own: they make a longer stencil, or one more axis.

The corner only suggests the formula. It is then checked on every entry.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from gpuflow.kernels.color.limits import MAX_LATTICE_COLORS
from gpuflow.kernels.color.structs import MAX_AXES, Lattice
from gpuflow.kernels.runtime.arrays import Array, backend

# The host examines at most this many pairs of vertices at the corner.
_MAX_PAIRS = 1 << 22

Steps = tuple[tuple[int, ...], ...]
"""The differences in coordinates between vertices that must differ."""


class _Formula(NamedTuple):
    """The color is the sum of `weight * (coordinate % period)` over the axes, modulo `colors`."""

    colors: int
    periods: tuple[int, ...]
    weights: tuple[int, ...]


class PeriodicColoring(NamedTuple):
    colors: Array
    color_count: int
    is_optimal: bool
    """The corner has a clique of as many vertices. It is not looked for when columns are colored."""


def periodic_if_grid(indptr: Array, indices: Array, *, columns: bool = False) -> PeriodicColoring | None:
    """`lattice_coloring` of a whole pattern, after the quick test that rules out nearly all other graphs."""
    is_grid = backend("color.lattice", indptr).mirrored_parts(indptr, indices, None)
    return lattice_coloring(indptr, indices, columns=columns) if is_grid else None


def lattice_coloring(
    indptr: Array, indices: Array, *, first: int = 0, columns: bool = False
) -> PeriodicColoring | None:
    """A periodic coloring, if the corner suggests one that is valid.

    The pattern is square with ascending rows, and its vertices are numbered from `first`. Neighbors get different
    colors, or with `columns`, the columns of each row do.
    """
    vertices, kernels = len(indptr) - 1, backend("color.lattice", indptr)
    corner = kernels.corner_rows(indptr, indices, first, _MAX_PAIRS)
    # A grid whose corner touches every vertex is a clique.
    if corner is None or len(corner) >= vertices or (columns and corner.size * corner.shape[1] > _MAX_PAIRS):
        return None
    owners = np.append(0, corner[0, : len(corner) - 1])
    strides = _strides(owners, corner)
    if len(strides) > MAX_AXES or vertices % strides[-1]:
        return None
    sides = [outer // inner for inner, outer in itertools.pairwise([*strides, vertices])]
    formula = _best_formula(_steps(owners, corner, sides, columns), len(sides))
    if formula.colors > MAX_LATTICE_COLORS:
        return None

    lattice = np.zeros(1, Lattice)
    lattice["axes"], lattice["colors"] = len(sides), formula.colors
    for name, values in (("sides", sides), ("periods", formula.periods), ("weights", formula.weights)):
        lattice[name][0, : len(values)] = values
    colors, is_valid = kernels.color_by_lattice(indptr, indices, first, lattice, columns)
    if not is_valid:
        return None
    return PeriodicColoring(colors, formula.colors, not columns and _is_clique(owners, corner, formula.colors))


def _is_clique(owners: Array, corner: Array, size: int) -> bool:
    """Whether the corner's first `size` vertices are all neighbors. The graph is simple."""
    members = set(owners[:size].tolist())
    return all(len(members.intersection(row)) == size - 1 for row in corner[:size].tolist())


def _strides(owners: Array, corner: Array) -> list[int]:
    """How far apart neighbors along each axis are numbered. An axis begins where a step along the last is no edge."""
    strides = [1]
    for vertex, row in zip(owners.tolist(), corner.tolist(), strict=True):
        if vertex > strides[-1] and vertex % strides[-1] == 0 and vertex - strides[-1] not in row:
            strides.append(vertex)
    return strides


def _steps(owners: Array, corner: Array, sides: list[int], columns: bool) -> Steps:
    """The distinct steps between the corner's vertices that must differ, each in the direction of ascending numbers."""
    # Each row goes after a vertex that it is compared with anyway, which also takes the place of its padding.
    heads = np.maximum(corner[:, :1], 0) if columns else owners[:, None]
    rows = np.hstack([heads, np.where(corner < 0, heads, corner)])
    # With every side doubled, the difference of two vertices' numbers no longer mixes the axes.
    doubled = [2 * side for side in sides]
    rows = np.ravel_multi_index(np.unravel_index(rows, sides, order="F"), doubled, order="F")
    rows -= rows[:, :1]
    if columns:  # The unknowns of a node have equal rows.
        rows = np.array(list({*map(tuple, rows.tolist())}))
    differences: Array = rows[:, :, None] - rows[:, None] if columns else abs(rows)
    center = np.ravel_multi_index(tuple(sides), doubled, order="F")
    steps = np.transpose(np.unravel_index(np.unique(differences[differences > 0]) + center, doubled, order="F")) - sides
    return tuple(map(tuple, steps.tolist()))


@functools.lru_cache(64)
def _best_formula(steps: Steps, axes: int) -> _Formula:
    """The better of a box, which suits full stencils, and a diagonal pattern, which suits stars."""
    # A step is told apart by the last axis that it moves along.
    moves = np.array(steps, np.int64).reshape(-1, axes)
    by_axis = [moves[(moves[:, axis] != 0) & ~moves[:, axis + 1 :].any(axis=1), : axis + 1] for axis in range(axes)]
    periods = [next(p for p in itertools.count(1) if (own[:, -1] % p).all()) for own in by_axis]
    box = _Formula(math.prod(periods), tuple(periods), tuple(math.prod(periods[:axis]) for axis in range(axes)))
    if (abs(moves) < periods).all() and 2 * len(steps) + 1 == math.prod(2 * period - 1 for period in periods):
        return box  # The vertices of one box form a clique.
    for colors in range(periods[0], min(box.colors, MAX_LATTICE_COLORS + 1)):
        if weights := _diagonal_weights(by_axis, colors):
            return _Formula(colors, (colors,) * axes, weights)
    return box


def _diagonal_weights(by_axis: list[Array], colors: int) -> tuple[int, ...] | None:
    """For each axis in turn, the least weight with which none of its steps comes to a multiple of `colors`."""
    weights: tuple[int, ...] = ()
    for steps in by_axis:
        sums = steps[:, :-1] @ np.array(weights, np.int64) + np.arange(colors)[:, None] * steps[:, -1]
        if not (serves := (sums % colors).all(axis=1)).any():
            return None
        weights += (int(serves.argmax()),)
    return weights
