"""Coloring the columns of a sparse Jacobian, so that a few directional derivatives give all of it."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from gpuflow.data.checks import as_array
from gpuflow.data.coloring import Coloring
from gpuflow.data.device import to_device
from gpuflow.data.graph import Graph, GraphLike, SparseMatrix, as_graph
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError, VerificationError
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend, namespace
from gpuflow.stages.proofs.coloring import check_columns
from gpuflow.stages.simplify import simplify

_LONGEST_PERIOD = 62


@stage
def color_columns(graph: GraphLike) -> Coloring:
    """Color the columns of any pattern so that those with an entry in the same row differ.

    The length of the longest row is a lower bound on the number of colors. Warns if one dense row determines the count.

    Complexity: proportional to the sum of the squared row lengths, plus a sort of the columns.

    >>> import gpuflow as gf
    >>> bidiagonal = gf.Graph.from_edges([0, 0, 1, 1, 2, 2], [0, 1, 1, 2, 2, 3], shape=(3, 4))
    >>> gf.color_columns(bidiagonal).colors.tolist()
    [0, 1, 0, 1]
    """
    pattern = _pattern_of(graph)
    xp, cols = namespace(pattern.indptr), pattern.shape[1]
    colors, count = xp.zeros(cols, np.int32), min(cols, 1)
    if pattern.nnz:
        lengths = xp.diff(pattern.indptr)
        row = int(lengths.argmax())
        longest = int(lengths[row])
        period = _shortest_period(pattern, longest)
        if period > longest:
            colors = _greedy_colors(pattern, lengths, row)
            count = int(colors.max()) + 1
        if period == longest or period < count:
            # No color is unused: each residue has a column, though perhaps one without entries.
            colors, count = xp.arange(cols, dtype=np.int32) % period, period
        if other_rows := int(xp.count_nonzero(lengths)) - 1:
            _warn_of_dense_row(row, longest, (pattern.nnz - longest) / other_rows, count)
    return Coloring._assemble(colors=colors, count=count, ids=pattern.col_ids, kind="columns")


@stage
def recover_jacobian(graph: GraphLike, coloring: Coloring, compressed: Any) -> Graph:
    """The sparse Jacobian with the pattern of `graph`, from `compressed = jacobian @ coloring.seed_matrix()`.

    `coloring` comes from `color_columns`. The result has one entry for each position of the pattern, in sorted rows.

    Complexity: one sort of the entries, to check the coloring, and then linear in them.

    >>> import gpuflow as gf
    >>> pattern = gf.Graph.from_edges([0, 0, 1, 1], [0, 1, 1, 2], shape=(2, 3))
    >>> coloring = gf.color_columns(pattern)  # Columns 0 and 2 share a color.
    >>> gf.recover_jacobian(pattern, coloring, [[1.0, 2.0], [4.0, 3.0]]).weights.tolist()
    [1.0, 2.0, 3.0, 4.0]
    """
    pattern = _pattern_of(graph)
    coloring = coloring.to(pattern.device)
    try:
        check_columns(pattern, coloring)
    except VerificationError as error:
        raise InputError(f"the coloring is not one of this pattern's columns: {error}") from None
    products = as_array(
        compressed.tocoo().toarray() if isinstance(compressed, SparseMatrix) else compressed, "compressed"
    )
    if products.shape != (pattern.shape[0], coloring.count) or products.dtype.kind not in "biufc":
        raise InputError(
            f"compressed must hold numbers in the shape {(pattern.shape[0], coloring.count)}, a row for each row and a "
            f"column for each color, but it holds {products.dtype} in the shape {products.shape}"
        )
    values = to_device(products, pattern.device)[pattern._entry_rows(), coloring.colors[pattern.indices]]
    return dataclasses.replace(pattern, weights=values)


def _pattern_of(graph: GraphLike) -> Graph:
    graph = as_graph(graph)
    return graph if graph._structure().canonical else simplify(graph._with(weights=None))


def _shortest_period(pattern: Graph, longest: int) -> int:
    """A small p such that no row has two columns that are equal modulo p.

    For bands and stencils p is close to the longest row's length, which parallel greedy coloring does not achieve.
    """
    begins, ends = pattern.indptr[:-1], pattern.indptr[1:]
    filled = ends > begins
    widest = int((pattern.indices[ends[filled] - 1] - pattern.indices[begins[filled]]).max()) + 1
    periods = sum(1 << period for period in range(longest, min(widest, _LONGEST_PERIOD + 1)))
    if periods:
        periods &= ~backend("color", begins).clashing_periods(pattern.indptr, pattern.indices, periods)
    return (periods & -periods).bit_length() - 1 if periods else widest


def _greedy_colors(pattern: Graph, lengths: Array, longest_row: int) -> Array:
    """First-fit, starting with the columns whose rows hold the most entries."""
    xp, kernels = namespace(lengths), backend("color", lengths)
    column_indptr, column_rows = pattern._columns()
    running = xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(lengths[column_rows], dtype=np.int64)])
    conflicts = xp.minimum(xp.diff(running[column_indptr]), INT32_MAX).astype(np.int32)

    # The longest row's columns all need different colors. Assigning those directly avoids quadratic work.
    numbered = pattern.indices[int(pattern.indptr[longest_row]) : int(pattern.indptr[longest_row + 1])]
    colors = xp.full(pattern.shape[1], -1, np.int32)
    colors[numbered] = xp.arange(len(numbered), dtype=np.int32)
    others = xp.flatnonzero(colors < 0).astype(np.int32)
    order = kernels.descending_order(others, conflicts[others], 0)
    kernels.first_fit_columns(pattern.indptr, pattern.indices, column_indptr, column_rows, order, colors)
    return colors


def _warn_of_dense_row(row: int, longest: int, mean_length: float, count: int) -> None:
    if longest >= max(10 * mean_length, 0.9 * count):
        warnings.warn(
            f"the dense row {row:,} forces {longest:,} of the {count:,} colors, where the other rows average "
            f"{mean_length:.3g} entries. Leave it out and get it by reverse-mode differentiation.",
            stacklevel=4,
        )
