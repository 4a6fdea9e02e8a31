"""Coloring the columns of a sparse Jacobian, so that a few directional derivatives give all of it."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from gpuflow.data.canonical import transposed
from gpuflow.data.checks import as_array, check_integer
from gpuflow.data.coloring import Coloring
from gpuflow.data.device import to_device
from gpuflow.data.graph import Graph, GraphLike, SparseMatrix, as_graph
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError, VerificationError
from gpuflow.kernels.color.columns import color_matrix_columns
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, histogram, namespace
from gpuflow.stages.proofs.coloring import check_columns
from gpuflow.stages.simplify import simplify

# A reverse-mode derivative costs about as much as two or three forward ones, and a few colors are not worth a warning.
_FAR_CHEAPER, _MANY_COLORS = 4, 32


@stage
def color_columns(graph: GraphLike, *, effort: int = 1, seed: int = 0, balance: bool = False) -> Coloring:
    """Color the columns of any pattern so that those with an entry in the same row differ.

    `effort=0` colors greedily. 1 also finds the best periodic coloring of a stencil, and is never worse than greedy in
    natural order. 2 searches for the fewest colors. `seed` and `balance` are those of `color`.

    The length of the longest row is a lower bound on the number of colors. Warns if one dense row determines the count,
    or if coloring the rows would be far cheaper.

    Complexity: proportional to the sum of the squared row lengths, plus a sort of the columns.

    >>> import gpuflow as gf
    >>> bidiagonal = gf.Graph.from_edges([0, 0, 1, 1, 2, 2], [0, 1, 1, 2, 2, 3], shape=(3, 4))
    >>> gf.color_columns(bidiagonal).colors.tolist()
    [0, 1, 0, 1]
    """
    effort = check_integer("effort", effort, 0, 2)
    seed = check_integer("seed", seed, 0, 2**64 - 1)
    pattern = _pattern_of(graph)
    colors, count = _colors_of(pattern, effort=effort, seed=seed, balance=balance)
    if pattern.nnz:
        _warn_of_dense_row(pattern, count)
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
    products = checked_products(compressed, pattern, coloring)
    values = products[pattern._entry_rows(), coloring.colors[pattern.indices]]
    return dataclasses.replace(pattern, weights=values)


def checked_products(compressed: Any, pattern: Graph, coloring: Coloring) -> Array:
    """A matrix times the seed matrix, dense and on the pattern's device."""
    products = as_array(
        compressed.tocoo().toarray() if isinstance(compressed, SparseMatrix) else compressed, "compressed"
    )
    if products.shape != (pattern.shape[0], coloring.count) or products.dtype.kind not in "biufc":
        raise InputError(
            f"compressed must hold numbers in the shape {(pattern.shape[0], coloring.count)}, a row for each row and a "
            f"column for each color, but it holds {products.dtype} in the shape {products.shape}"
        )
    return to_device(products, pattern.device)


def _pattern_of(graph: GraphLike) -> Graph:
    graph = as_graph(graph)
    return graph if graph._structure().canonical else simplify(graph._with(weights=None))


def _colors_of(pattern: Graph, *, effort: int, seed: int, balance: bool = False) -> tuple[Array, int]:
    by_row = pattern.indptr, pattern.indices
    if effort == 2 or balance:
        _check_pairs_fit(pattern.indptr)
    return color_matrix_columns(by_row, pattern._columns, pattern.shape[1], effort=effort, seed=seed, balance=balance)


def _check_pairs_fit(indptr: Array) -> None:
    lengths = namespace(indptr).diff(indptr).astype(np.float64)
    if (pairs := int((lengths * lengths).sum())) > INT32_MAX:
        raise InputError(
            f"effort=2 and balance list the pairs of columns in each row, at most {INT32_MAX:,}, but this pattern has "
            f"{pairs:,}; row {int(lengths.argmax()):,} alone has {int(lengths.max()):,} entries"
        )


def _warn_of_dense_row(pattern: Graph, count: int) -> None:
    """Warn if one row forces the count, or if the rows would take far fewer colors than the columns."""
    xp = namespace(pattern.indptr)
    lengths = xp.diff(pattern.indptr)
    row = int(lengths.argmax())
    longest, other_rows = int(lengths[row]), int(xp.count_nonzero(lengths)) - 1
    if not other_rows:
        return
    mean_length, row_colors = (pattern.nnz - longest) / other_rows, count
    if count >= _MANY_COLORS and _FAR_CHEAPER * int(histogram(pattern.indices, pattern.shape[1]).max()) <= count:
        row_colors = _colors_of(transposed(pattern._with(weights=None)), effort=1, seed=0)[1]
    if _FAR_CHEAPER * row_colors <= count:
        advice = (
            f"The rows take only {row_colors:,}: color the columns of the transpose, and use reverse-mode "
            "differentiation."
        )
    elif longest >= max(10 * mean_length, 0.9 * count):
        advice = "Leave it out and get it by reverse-mode differentiation."
    else:
        return
    warnings.warn(
        f"the dense row {row:,} forces {longest:,} of the {count:,} colors, where the other rows average "
        f"{mean_length:.3g} entries. {advice}",
        stacklevel=4,
    )
