"""The proof of a coloring."""

import numpy as np

from gpuflow.data.checks import first_true
from gpuflow.data.coloring import Coloring
from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.errors import VerificationError
from gpuflow.kernels.arrays import namespace
from gpuflow.stages.verify import proves


@proves(Coloring)
def _prove_coloring(graph: GraphLike, coloring: Coloring) -> None:
    graph = as_graph(graph)
    if graph.shape != (len(coloring.colors),) * 2:
        raise VerificationError(f"{len(coloring.colors):,} colors do not fit a graph of shape {graph.shape}")
    _check_count(coloring)
    _check_edges(graph, coloring)


def _check_count(coloring: Coloring) -> None:
    colors, count = coloring.colors, coloring.count
    if len(colors) and not 0 <= int(colors.min()) <= int(colors.max()) < count:
        vertex = first_true((colors < 0) | (colors >= count))
        raise VerificationError(f"vertex {vertex} has color {int(colors[vertex])}, but the count is {count}")
    used = namespace(colors).zeros(min(count, len(colors) + 1), np.bool_)
    used[colors[colors < len(used)]] = True
    if not used.all():
        raise VerificationError(f"the count is {count}, but no vertex has color {first_true(~used)}")


def _check_edges(graph: Graph, coloring: Coloring) -> None:
    rows, colors = graph._entry_rows(), coloring.colors
    clashes = (colors[rows] == colors[graph.indices]) & (rows != graph.indices)
    if clashes.any():
        entry = first_true(clashes)
        row, column = int(rows[entry]), int(graph.indices[entry])
        raise VerificationError(f"vertices {row} and {column} are neighbors, but both have color {int(colors[row])}")
