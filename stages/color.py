"""Graph coloring."""

from gpuflow.data.checks import check_integer
from gpuflow.data.coloring import Coloring
from gpuflow.data.graph import GraphLike, as_graph
from gpuflow.data.packed import PackedGraph
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.color.search import color_vertices


@stage
def color(graph: GraphLike, *, effort: int = 1, seed: int = 0, balance: bool = False) -> Coloring:
    """Give every vertex a color that none of its neighbors has. Edge direction, loops and duplicates are ignored.

    `effort=0` colors greedily, largest degree first. 1 then tries to free the highest color by local moves, and finds
    the optimum for a band or a stencil in natural numbering. 2 searches for the fewest colors, and finds two for any
    bipartite graph. More effort never gives more colors.

    `seed` varies how ties are broken. `balance` evens out the sizes of the color classes, and adds no color.

    Complexity: linear in the entries at efforts 0 and 1, after a sort if the graph is not simple and symmetric.

    >>> import gpuflow as gf
    >>> pentagon = gf.Graph.from_edges([0, 1, 2, 3, 4], [1, 2, 3, 4, 0])
    >>> gf.color(pentagon).count
    3
    """
    graph = as_graph(graph)
    effort = check_integer("effort", effort, 0, 2)
    seed = check_integer("seed", seed, 0, 2**64 - 1)
    if graph.shape[0] != graph.shape[1]:
        raise InputError(f"color needs a square graph, but the shape is {graph.shape}; color_columns takes any")
    parts = graph._square_parts() if isinstance(graph, PackedGraph) else None
    colors, count = color_vertices(*graph._undirected(), parts, effort=effort, seed=seed, balance=balance)
    return Coloring._assemble(colors=colors, count=count, ids=graph.row_ids, kind="vertices")
