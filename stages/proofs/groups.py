"""Verifying components and partitions. Connectivity is checked by SciPy, on the host."""

import math
from typing import Any

import numpy as np

from gpuflow.data.checks import first_true
from gpuflow.data.components import Components
from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.data.ids import Ids
from gpuflow.data.partition import Partition
from gpuflow.errors import VerificationError
from gpuflow.kernels.runtime.arrays import Array, namespace, to_host
from gpuflow.stages.proofs.ids import check_ids
from gpuflow.stages.verify import verify

_ROUNDING = 1e-9
"""The relative error that sums of floats may have."""


def check_fits(value: GraphLike, size: int, ids: Ids) -> Graph:
    """The graph, if a result for `size` vertices with `ids` can belong to it."""
    graph = as_graph(value)
    if graph.shape != (size, size):
        raise VerificationError(f"a result for {size:,} vertices does not fit a graph of shape {graph.shape}")
    check_ids(ids, graph.row_ids, size, "vertices")
    return graph


@verify.register(Components)
def prove_components(graph: GraphLike, components: Components) -> None:
    labels = to_host(components.labels)
    graph = check_fits(graph, len(labels), components.ids)
    count, found = _components(len(labels), graph._entry_rows(), graph.indices, components.strong)
    firsts = np.unique(found, return_index=True)[1]
    expected = np.argsort(np.argsort(firsts))[found]
    if (wrong := labels != expected).any():
        vertex = first_true(wrong)
        raise VerificationError(f"vertex {vertex} is in component {expected[vertex]}, not in {labels[vertex]}")
    if components.count != count:
        raise VerificationError(f"the count is {components.count:,}, but there are {count:,} components")


@verify.register(Partition)
def prove_partition(graph: GraphLike, partition: Partition) -> None:
    """Check the promises and the figures. How small a cut could be, nobody can tell."""
    labels, count = partition.labels, partition.count
    graph = check_fits(graph, len(labels), partition.ids)
    xp, rows, cols = namespace(labels), graph._entry_rows(), graph.indices
    used = xp.zeros(min(count, len(labels) + 1), np.bool_)
    used[labels[labels < len(used)]] = True
    if not used.all():
        raise VerificationError(f"part {first_true(~used)} is empty")
    if count:
        _check_balance(graph, partition)

    crosses = labels[rows] != labels[cols]
    weights = graph.weights if partition.weighted else None
    if partition.weighted and weights is None:
        raise VerificationError("the cut is weighted, but the graph has no edge weights")
    cut = _cut(rows[crosses], cols[crosses], None if weights is None else weights[crosses])
    if not math.isclose(cut, partition.cut, rel_tol=0 if isinstance(partition.cut, int) else _ROUNDING):
        raise VerificationError(f"the cut is {cut:,.16g}, not {partition.cut:,}")

    if partition.connected:
        pieces, found = _components(len(labels), rows[~crosses], cols[~crosses], strong=False)
        if pieces > count:
            per_part = np.bincount(to_host(labels)[np.unique(found, return_index=True)[1]])
            raise VerificationError(f"part {per_part.argmax()} is in {per_part.max():,} pieces")


def _components(size: int, rows: Array, cols: Array, strong: bool) -> Any:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # The conversion merges duplicate entries, on which SciPy's search can hang.
    edges = coo_array((np.ones(len(rows), np.bool_), (to_host(rows), to_host(cols))), shape=(size, size)).tocsr()
    return connected_components(edges, connection="strong" if strong else "weak")


def _check_balance(graph: Graph, partition: Partition) -> None:
    weights = None if graph.vertex_weights is None else to_host(graph.vertex_weights).astype(np.float64)
    if weights is not None and weights.size != len(weights):
        raise VerificationError(f"a partition balances one weight for each vertex, not {weights.shape[1]}")
    loads = np.bincount(to_host(partition.labels), None if weights is None else weights.reshape(-1))
    mean, whole = float(loads.mean()), weights is None or (weights == np.rint(weights)).all()
    limit = max(mean * (1 + partition.allowed_imbalance), math.ceil(mean) if whole else 0)
    if loads.max() > limit * (1 + _ROUNDING):
        raise VerificationError(f"part {loads.argmax()} weighs {loads.max():,.10g}, but the limit is {limit:,.10g}")
    imbalance = loads.max() / mean - 1 if mean else 0
    if not math.isclose(1 + imbalance, 1 + partition.imbalance, rel_tol=_ROUNDING):
        raise VerificationError(f"the imbalance is {imbalance:.6g}, not {partition.imbalance:.6g}")


def _cut(rows: Array, cols: Array, weights: Array | None) -> float:
    """The weight of the undirected edges of these entries: each counts its heavier direction."""
    if len(rows) == 0:
        return 0
    xp = namespace(rows)
    keys = xp.minimum(rows, cols).astype(np.int64) << 32 | xp.maximum(rows, cols)
    if weights is None:
        return len(xp.unique(keys))
    edges = xp.unique(keys, return_inverse=True)[1]
    forward, backward = (xp.bincount(edges, weights.astype(np.float64) * way) for way in (rows < cols, rows > cols))
    return float(xp.maximum(forward, backward).sum())
