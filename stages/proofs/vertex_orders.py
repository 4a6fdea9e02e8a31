"""Verifying the figures of orders for solvers. How good an order could be, nobody can tell."""

import numpy as np

from gpuflow.data.checks import first_true
from gpuflow.data.graph import GraphLike
from gpuflow.data.vertex_order import BandOrder, FillOrder, VertexOrder
from gpuflow.errors import VerificationError
from gpuflow.kernels.runtime.arrays import Array, namespace, to_host
from gpuflow.stages.proofs.groups import check_fits
from gpuflow.stages.verify import verify


@verify.register(BandOrder)
def prove_band_order(graph: GraphLike, order: BandOrder) -> None:
    rows, cols = _permuted_entries(graph, order)
    if (bandwidth := int(abs(rows - cols).max()) if len(rows) else 0) != order.bandwidth:
        raise VerificationError(f"the bandwidth is {bandwidth:,}, not {order.bandwidth:,}")


@verify.register(FillOrder)
def prove_fill_order(graph: GraphLike, order: FillOrder) -> None:
    from gpuflow.kernels.dissection.symbolic import factor_entries
    from gpuflow.kernels.graph.cpu import group_by_row

    rows, cols = map(to_host, _permuted_entries(graph, order))
    fill = factor_entries(*group_by_row(np.minimum(rows, cols), len(order), np.maximum(rows, cols)))
    if fill != order.fill:
        raise VerificationError(f"the fill is {fill:,}, not {order.fill:,}")


def _permuted_entries(value: GraphLike, order: VertexOrder) -> tuple[Array, Array]:
    graph, xp = check_fits(value, len(order), order.ids), namespace(order.order)
    places = xp.full(len(order), -1, np.int32)
    places[order.order] = xp.arange(len(order), dtype=np.int32)
    if (places < 0).any():
        raise VerificationError(f"the order is no permutation: it lacks {first_true(places < 0)}")
    return places[graph._entry_rows()], places[graph.indices]
