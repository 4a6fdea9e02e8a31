"""Graph coloring."""

from gpuflow.data.checks import check_choice, check_integer
from gpuflow.data.coloring import Coloring
from gpuflow.data.graph import GraphLike, as_graph
from gpuflow.engine.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.arrays import backend
from gpuflow.kernels.color.order import salt_of
from gpuflow.stages.simplify import simplify


@stage
def color(graph: GraphLike, *, effort: int = 0, seed: int = 0) -> Coloring:
    """Give every vertex a color that none of its neighbors has.

    Edge direction, loops and duplicates are ignored. `seed` varies how ties are broken.
    """
    graph = as_graph(graph)
    check_choice("effort", effort, (0,))
    salt = salt_of(check_integer("seed", seed, 0, 2**64 - 1))
    if graph.shape[0] != graph.shape[1]:
        raise InputError(f"color needs a square graph, but the shape is {graph.shape}")
    known = graph._structure()
    if not (known.self_transpose and known.loop_free):
        graph = simplify(graph._with(weights=None, _known_structure=known), symmetric=True, drop_loops=True)
    colors, count = backend("color", graph.indptr).largest_first(graph.indptr, graph.indices, salt)
    return Coloring._assemble(colors=colors, count=count, ids=graph.row_ids)
