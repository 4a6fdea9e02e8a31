"""Taking a stage's argument as a graph whose rows and columns are the same vertices."""

from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.errors import InputError


def square_graph(value: GraphLike, name: str) -> Graph:
    """`value` as a `Graph`, if it is square. `name` is that of the stage."""
    graph = as_graph(value)
    if graph.shape[0] != graph.shape[1]:
        raise InputError(f"{name} needs a square graph, but the shape is {graph.shape}")
    return graph
