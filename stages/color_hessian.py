"""Coloring a sparse Hessian, so that a few Hessian-vector products give all of it."""

import dataclasses
from typing import Any

from gpuflow.data.canonical import simplified
from gpuflow.data.checks import check_integer
from gpuflow.data.coloring import Coloring
from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.data.star_coloring import StarColoring
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError, VerificationError
from gpuflow.kernels.color.star import star_colors
from gpuflow.kernels.runtime.arrays import namespace
from gpuflow.stages.color_columns import checked_products
from gpuflow.stages.proofs.star_coloring import check_stars

_MAX_VERTICES = 2**30 - 1


@stage
def color_hessian(graph: GraphLike, *, effort: int = 1, seed: int = 0) -> StarColoring:
    """A star coloring of a symmetric pattern: neighbors differ, and no path of four vertices has only two colors.

    One triangle of the pattern is enough. `effort=0` colors greedily, largest degree first. 1 tries a second order, and
    a periodic coloring of a band or a stencil. 2 goes on to recolor each many times. `seed` varies how ties are broken.

    Complexity: a few sorts of the entries, plus the sum over the edges of their ends' smaller degree.

    >>> import gpuflow as gf
    >>> dense_first_row = gf.Graph.from_edges([0] * 100, range(100))
    >>> gf.color_hessian(dense_first_row).count
    2
    """
    graph = _checked_square(graph)
    effort = check_integer("effort", effort, 0, 2)
    seed = check_integer("seed", seed, 0, 2**64 - 1)
    check_integer("the number of rows", graph.shape[0], 0, _MAX_VERTICES)
    colors, count = star_colors(*graph._undirected(), effort=effort, seed=seed)
    return StarColoring._assemble(colors=colors, count=count, ids=graph.row_ids, kind="vertices")


@stage
def recover_hessian(graph: GraphLike, coloring: Coloring, compressed: Any) -> Graph:
    """The sparse Hessian with the pattern of `graph`, from `compressed = hessian @ coloring.seed_matrix()`.

    `coloring` comes from `color_hessian`. The result has both triangles, in sorted rows, and is exactly symmetric. Each
    value is copied from `compressed`, so none is rounded. The pattern must have the diagonal entries that are wanted.

    Complexity: a few sorts of the entries.

    >>> import gpuflow as gf
    >>> lower = gf.Graph.from_edges([0, 1, 1], [0, 0, 1])
    >>> coloring = gf.color_hessian(lower).to("cpu")
    >>> gf.recover_hessian(lower, coloring, [[2, 7], [7, 3]] @ coloring.seed_matrix()).weights.tolist()
    [2.0, 7.0, 7.0, 3.0]
    """
    pattern = simplified(_checked_square(graph)._with(weights=None), symmetric=True)
    coloring = coloring.to(pattern.device)
    try:
        is_alone = check_stars(pattern, coloring)
    except VerificationError as error:
        raise InputError(f"the coloring is no star coloring of this pattern: {error}") from None
    products = checked_products(compressed, pattern, coloring)
    xp, rows, cols = namespace(is_alone.in_row), pattern._entry_rows(), pattern.indices
    # Where either row would serve, both triangles read the lower-numbered one.
    from_row = is_alone.in_row & ((rows <= cols) | ~is_alone.in_column)
    values = products[xp.where(from_row, rows, cols), coloring.colors[xp.where(from_row, cols, rows)]]
    return dataclasses.replace(pattern, weights=values)


def _checked_square(graph: GraphLike) -> Graph:
    graph = as_graph(graph)
    if graph.shape[0] != graph.shape[1]:
        raise InputError(f"a Hessian is square, but the shape is {graph.shape}; color_columns takes any")
    return graph
