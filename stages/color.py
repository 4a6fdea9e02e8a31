"""Graph coloring."""

from gpuflow.data.checks import check_integer
from gpuflow.data.coloring import Coloring
from gpuflow.data.graph import Graph, GraphLike, as_graph, inspect_together, suits_a_crew
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.color.balance import balance_classes
from gpuflow.kernels.color.order import salt_of
from gpuflow.kernels.color.search import fewest_colors, reduce_once
from gpuflow.kernels.crew import together
from gpuflow.kernels.runtime.arrays import backend
from gpuflow.stages.simplify import simplify


@stage
def color(graph: GraphLike, *, effort: int = 1, seed: int = 0, balance: bool = False) -> Coloring:
    """Give every vertex a color that none of its neighbors has. Edge direction, loops and duplicates are ignored.

    `effort=0` colors greedily, largest degree first. 1 then tries to free the highest color by local moves. 2 searches
    for the fewest colors, and finds two for any bipartite graph. More effort never gives more colors.

    `seed` varies how ties are broken. `balance` evens out the sizes of the color classes, and adds no color.
    """
    return _color_each([as_graph(graph)], effort=effort, seed=seed, balance=balance)[0]


@color._joins(lambda graph, effort, seed, balance: effort < 2 and not balance and suits_a_crew(graph))
def _color_each(graphs: list[Graph], *, effort: int, seed: int, balance: bool) -> list[Coloring]:
    effort = check_integer("effort", effort, 0, 2)
    salt = salt_of(check_integer("seed", seed, 0, 2**64 - 1))
    for graph in graphs:
        if graph.shape[0] != graph.shape[1]:
            raise InputError(f"color needs a square graph, but the shape is {graph.shape}; color_columns takes any")
    inspect_together(graphs)
    patterns = [(graph.indptr, graph.indices) for graph in map(_undirected, graphs)]

    largest_first = backend("color", graphs[0].indptr).largest_first
    greedy = together((largest_first, *pattern, salt) for pattern in patterns)
    colored = [pattern + found for pattern, found in zip(patterns, greedy, strict=True)]
    counts = reduce_once(colored) if effort >= 1 else [count for _, count in greedy]
    colorings = []
    for graph, (indptr, indices, colors, _), count in zip(graphs, colored, counts, strict=True):
        if effort == 2:
            colors, count = fewest_colors(indptr, indices, colors, count, salt)
        if balance:
            balance_classes(indptr, indices, colors, count)
        colorings.append(Coloring._assemble(colors=colors, count=count, ids=graph.row_ids, kind="vertices"))
    return colorings


def _undirected(graph: Graph) -> Graph:
    known = graph._structure()
    if known.self_transpose and known.loop_free:
        return graph
    return simplify(graph._with(weights=None, _known_structure=known), symmetric=True, drop_loops=True)
