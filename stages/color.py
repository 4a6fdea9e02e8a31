"""Graph coloring."""

from gpuflow.data.checks import check_integer
from gpuflow.data.coloring import Coloring
from gpuflow.data.graph import GraphLike, as_graph
from gpuflow.engine.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.arrays import backend
from gpuflow.kernels.color.order import salt_of
from gpuflow.kernels.recolor.balance import balance_classes
from gpuflow.kernels.recolor.search import fewest_colors, reduce_once
from gpuflow.stages.simplify import simplify


@stage
def color(graph: GraphLike, *, effort: int = 1, seed: int = 0, balance: bool = False) -> Coloring:
    """Give every vertex a color that none of its neighbors has. Edge direction, loops and duplicates are ignored.

    `effort=0` colors greedily, largest degree first. 1 then tries to free the highest color by local moves. 2 searches
    for the fewest colors, and finds two for any bipartite graph. More effort never gives more colors.

    `seed` varies how ties are broken. `balance` evens out the sizes of the color classes, and adds no color.
    """
    graph = as_graph(graph)
    effort = check_integer("effort", effort, 0, 2)
    salt = salt_of(check_integer("seed", seed, 0, 2**64 - 1))
    if graph.shape[0] != graph.shape[1]:
        raise InputError(f"color needs a square graph, but the shape is {graph.shape}; color_columns takes any")
    known = graph._structure()
    if not (known.self_transpose and known.loop_free):
        graph = simplify(graph._with(weights=None, _known_structure=known), symmetric=True, drop_loops=True)

    indptr, indices = graph.indptr, graph.indices
    colors, count = backend("color", indptr).largest_first(indptr, indices, salt)
    if effort >= 1:
        count = reduce_once(indptr, indices, colors, count)
    if effort == 2:
        colors, count = fewest_colors(indptr, indices, colors, count, salt)
    if balance:
        balance_classes(indptr, indices, colors, count)
    return Coloring._assemble(colors=colors, count=count, ids=graph.row_ids, kind="vertices")
