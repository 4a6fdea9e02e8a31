"""Partitioning a graph into balanced parts."""

from fractions import Fraction

import numpy as np

from gpuflow.data.canonical import simplified, transposed
from gpuflow.data.checks import check_amount, check_integer, first_true
from gpuflow.data.graph import Graph, GraphLike
from gpuflow.data.partition import Partition
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.partition.level import Level, narrow_offsets
from gpuflow.kernels.partition.search import find_partition
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, backend, namespace
from gpuflow.stages.square import square_graph

# Weights are counted in integers if they are whole and add up to less than this, which floats hold exactly too.
_MAX_TOTAL = 2**52


@stage
def partition(
    graph: GraphLike,
    *,
    parts: int,
    imbalance: float = 0.03,
    weighted: bool = False,
    connected: bool = False,
    effort: int = 1,
    seed: int = 0,
) -> Partition:
    """Divide the vertices into `parts` parts of about equal weight, with few edges between them.

    No part is empty, or heavier than `1 + imbalance` times the mean; with whole weights, the mean rounded up is always
    allowed. A vertex weighs 1 unless the graph has `vertex_weights`. Edge direction and loops are ignored. With
    `weighted`, duplicate entries add up, and an edge weighs as much as the heavier of its two directions. With
    `connected`, each part is connected. Raises `InputError` if no such parts exist, or if none are found.

    `effort=2` takes longer for a smaller cut. The result repeats from run to run on one back end, and `seed` varies it.
    On the CPU the work is done by METIS.

    Complexity: close to linear in the entries.

    >>> import gpuflow as gf
    >>> two_triangles = gf.Graph.from_edges([0, 1, 2, 2, 3, 4, 5], [1, 2, 0, 3, 4, 5, 3])
    >>> gf.partition(two_triangles, parts=2).cut
    1
    """
    graph = square_graph(graph, "partition")
    parts, imbalance = check_integer("parts", parts, 1, INT32_MAX), check_amount("imbalance", imbalance)
    effort, seed = check_integer("effort", effort, 1, 2), check_integer("seed", seed, 0, 2**64 - 1)
    if parts > graph.shape[0]:
        raise InputError(f"{parts:,} parts need as many vertices, but the graph has {graph.shape[0]:,}")
    weights, total, limit = _vertex_weights(graph, parts, imbalance)
    indptr, indices, costs = _with_edge_weights(graph) if weighted else (*graph._undirected(), None)
    level = Level(narrow_offsets(indptr, len(indices)), indices, _scaled(costs) if weighted else None, weights)
    labels, loads = find_partition(level, parts, limit, effort, seed, bool(connected))

    crosses = labels.take(backend("graph", indptr).entry_rows(indptr, len(indices))) != labels.take(indices)
    twice = (crosses if costs is None else costs[crosses]).sum().item()
    return Partition._assemble(
        labels=labels,
        count=parts,
        cut=twice // 2 if isinstance(twice, int) else twice / 2,
        imbalance=(int(loads.max()) * parts - total) / total if total else 0.0,
        allowed_imbalance=imbalance,
        weighted=bool(weighted),
        connected=bool(connected),
        ids=graph.row_ids,
    )


def _checked(weights: Array, name: str) -> Array:
    """`weights` as int64 if they are integers with a moderate sum, else as float64."""
    if weights.dtype.kind == "c":
        raise InputError(f"{name} are complex; partition needs real ones, such as their absolute values")
    floats = weights.astype(np.float64)
    if (wrong := ~((floats >= 0) & (floats < np.inf))).any():
        place = first_true(wrong)
        raise InputError(f"{name}[{place}] is {weights[place].item()}; a weight must be finite and not negative")
    with np.errstate(over="ignore"):
        total = float(floats.sum())
    if 2 * total == np.inf:
        raise InputError(f"{name} add up to more than a float holds")
    return weights.astype(np.int64) if weights.dtype.kind != "f" and total < _MAX_TOTAL else floats


def _vertex_weights(graph: Graph, parts: int, imbalance: float) -> tuple[Array, int, int]:
    """Whole weights in proportion to the graph's, their sum, and the most that a part may have of them."""
    xp, given, whole = namespace(graph.indptr), graph.vertex_weights, True
    if given is None:
        weights = given = xp.ones(graph.shape[0], np.int64)
    elif given.size != len(given):
        raise InputError(f"partition balances one weight for each vertex, but the graph has {given.shape[1]}")
    else:
        weights = given = _checked(given.reshape(-1), "vertex_weights")
        if given.dtype.kind == "f":
            whole = given.sum() < _MAX_TOTAL and (given == xp.rint(given)).all()
            weights = xp.rint(given if whole else given / given.sum() * _MAX_TOTAL).astype(np.int64)
    total = int(weights.sum())
    limit = max(int((1 + Fraction(str(imbalance))) * total / parts), -(-total // parts))
    limit = min(limit if whole else limit + (limit >> 32), total)  # Rounding must not make equal sums differ.
    if (heaviest := int(weights.max())) > limit:
        vertex = int(weights.argmax())
        raise InputError(
            f"vertex {vertex} weighs {given[vertex].item():g}, but a part may weigh only "
            f"{given[vertex].item() * limit / heaviest:g}; ask for fewer parts, or allow more imbalance"
        )
    return weights, total, limit


def _with_edge_weights(graph: Graph) -> tuple[Array, Array, Array]:
    """The offsets, indices and weights of the simple symmetric graph beneath `graph`."""
    if graph.weights is None:
        raise InputError("weighted=True needs edge weights, but the graph has none")
    checked = graph._with(weights=_checked(graph.weights, "weights"), _known_structure=graph._structure())
    simple = simplified(checked, symmetric=True, drop_loops=True)
    return simple.indptr, simple.indices, namespace(simple.indptr).maximum(simple.weights, transposed(simple).weights)


def _scaled(weights: Array) -> Array:
    """Edge weights in the range that a `Level` needs."""
    total = weights.sum().item()
    if weights.dtype.kind == "i" and total <= INT32_MAX and weights.all():
        return weights.astype(np.int32)
    return (weights / (total or 1) * (INT32_MAX - 1 - len(weights))).astype(np.int32) + np.int32(1)
