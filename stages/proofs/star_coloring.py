"""Verifying star colorings. This shares no code with the coloring kernels.

An edge is the middle of a path of four vertices in two colors exactly if each of its ends has a second neighbor of the
other end's color.
"""

from typing import NamedTuple

import numpy as np

from gpuflow.data.canonical import simplified
from gpuflow.data.checks import first_true
from gpuflow.data.coloring import Coloring
from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.data.star_coloring import StarColoring
from gpuflow.errors import VerificationError
from gpuflow.kernels.runtime.arrays import Array, backend, namespace
from gpuflow.stages.proofs.coloring import check_vertices, prove_coloring
from gpuflow.stages.verify import verify


class Alone(NamedTuple):
    """For each entry of a symmetric pattern, whether a Hessian-vector product shows it unmixed with others."""

    in_row: Array
    """No other column of its row has its column's color."""
    in_column: Array
    """No other row of its column has its row's color."""


@verify.register(StarColoring)
def prove_star_coloring(graph: GraphLike, coloring: StarColoring) -> None:
    prove_coloring(graph, coloring)
    _check_paths(simplified(as_graph(graph)._with(weights=None), symmetric=True), coloring)


def check_stars(pattern: Graph, coloring: Coloring) -> Alone:
    """Raise unless this is a star coloring of a symmetric pattern with ascending rows."""
    check_vertices(pattern, coloring)
    return _check_paths(pattern, coloring)


def _check_paths(pattern: Graph, coloring: Coloring) -> Alone:
    xp, rows, cols, colors = namespace(pattern.indptr), pattern._entry_rows(), pattern.indices, coloring.colors
    keys = rows.astype(np.int64) * coloring.count + colors[cols]
    order = xp.argsort(keys)
    repeats = keys[order[1:]] == keys[order[:-1]]
    in_row = xp.ones(len(keys), np.bool_)
    in_row[order[1:][repeats]] = in_row[order[:-1][repeats]] = False
    # Grouping by column puts each entry in the place of its mirror image.
    _, in_column = backend("graph", cols).group_by_row(cols, pattern.shape[1], in_row)
    if (mixed := ~(in_row | in_column)).any():
        row, col = (int(ends[first_true(mixed)]) for ends in (rows, cols))
        raise VerificationError(
            f"vertices {row} and {col} are the middle of a path of four that has only the colors {int(colors[row])} "
            f"and {int(colors[col])}"
        )
    return Alone(in_row, in_column)
