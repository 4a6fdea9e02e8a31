"""Weighted bipartite matching: optimal assignment, and a large diagonal with its scaling."""

import math

import numpy as np

from gpuflow.data.canonical import simplified
from gpuflow.data.checks import check_choice, check_integer, first_true
from gpuflow.data.graph import MAX_VERTICES, Graph, GraphLike, as_graph
from gpuflow.data.matching import Matching
from gpuflow.data.weighted_matching import OBJECTIVES, WeightedMatching
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import InputError
from gpuflow.kernels.assign.solve import Assignment, assign_all, assign_most, assign_shorter_side
from gpuflow.kernels.runtime.arrays import Array, namespace, to_host
from gpuflow.stages.match import alternating_reach, match

# A dual is a sum of costs along a path. These bounds leave room to add a few of them.
_MAX_INTEGER_SUM, _MAX_FLOAT_SUM, _EXTRA_TERMS = 2**59, 1e300, 256
# Scales that span more than e to this power are worth another search, which finds those of least span.
_MAX_LOG_SPREAD = 30.0


@stage
def weighted_match(graph: GraphLike, *, objective: str) -> WeightedMatching:
    """Of all matchings of the largest size, the best: by `"min_sum"`, `"max_sum"` or `"max_product"` of its entries.

    A product is that of the magnitudes, and stored zeros are no entries for it. It comes with the scaling of MC64.
    Repeated entries are added up, and those of a graph without weights are 1. Sums of integers are exactly optimal.
    Otherwise the weight is optimal to within 1e-9 of the largest term, for each pair.

    Complexity: O(rows * entries * log(entries)) at worst, and some tens of passes over the entries in practice.

    >>> import gpuflow as gf
    >>> costs = gf.Graph.from_edges([0, 0, 1, 1], [0, 1, 0, 1], [4, 1, 2, 9])
    >>> best = gf.weighted_match(costs, objective="min_sum")
    >>> best.row_to_col.tolist(), best.weight
    ([1, 0], 3)
    """
    check_choice("objective", objective, OBJECTIVES)
    graph, terms = objective_terms(as_graph(graph), objective)
    sign = 1 if objective == "min_sum" else -1
    largest = match(graph)
    max_spread = _MAX_LOG_SPREAD if objective == "max_product" else math.inf
    row_to_col, row_duals, col_duals = _cheapest(graph, sign * terms, largest, max_spread)
    if objective == "max_product" and largest.size:
        # Centered, the two scales overflow last.
        shift = (row_duals.max() + row_duals.min() - col_duals.max() - col_duals.min()) / 4
        row_duals, col_duals = row_duals - shift, col_duals + shift

    xp = namespace(row_to_col)
    rows, col_to_row = xp.flatnonzero(row_to_col >= 0), xp.full(graph.shape[1], -1, np.int32)
    col_to_row[row_to_col[rows]] = rows.astype(np.int32)
    return WeightedMatching._assemble(
        row_to_col=row_to_col,
        col_to_row=col_to_row,
        size=largest.size,
        row_ids=graph.row_ids,
        col_ids=graph.col_ids,
        objective=objective,
        weight=terms[row_to_col[graph._entry_rows()] == graph.indices].sum().item(),
        row_duals=sign * row_duals,
        col_duals=sign * col_duals,
    )


def objective_terms(graph: Graph, objective: str) -> tuple[Graph, Array]:
    """The entries that may be matched, and what each adds to the weight, as int64 or float64."""
    xp, is_product = namespace(graph.indptr), objective == "max_product"
    graph = simplified(graph)
    weights = xp.ones(graph.nnz, np.int64) if graph.weights is None else graph.weights
    if weights.dtype.kind == "c" and not is_product:
        raise InputError(f"the objective {objective!r} needs real weights, but they are {weights.dtype}")
    if is_product:
        weights = abs(weights.astype(np.result_type(weights.dtype, np.float64)))
    if weights.dtype.kind == "f" and not (finite := xp.isfinite(weights)).all():
        entry = first_true(~finite)
        row, col, value = int(graph._entry_rows()[entry]), int(graph.indices[entry]), to_host(weights[entry:][:1])[0]
        raise InputError(
            f"the entry ({row}, {col}) is {'NaN' if np.isnan(value) else 'infinite'}, but weights must be finite. To "
            "forbid a pair, leave its entry out."
        )
    if is_product:
        if not (nonzero := weights != 0).all():
            graph, weights = simplified(graph, drop_zeros=True), weights[nonzero]
        return graph, xp.log(weights)
    _check_sums_fit(weights, sum(graph.shape))
    return graph, weights.astype(np.float64 if weights.dtype.kind == "f" else np.int64, copy=False)


def _check_sums_fit(weights: Array, vertices: int) -> None:
    is_float = weights.dtype.kind == "f"
    limit = _MAX_FLOAT_SUM / (vertices + _EXTRA_TERMS) if is_float else _MAX_INTEGER_SUM // (vertices + _EXTRA_TERMS)
    if len(weights) and (largest := max(weights.max().item(), -weights.min().item())) > limit:
        raise InputError(
            f"a weight has the magnitude {largest:.3g}, but sums over {vertices:,} rows and columns allow at most "
            f"{limit:.3g}; {'scale the weights down' if is_float else 'use float weights'}"
        )


def _cheapest(graph: Graph, costs: Array, largest: Matching, max_spread: float) -> Assignment:
    xp, (rows, cols), by_row = namespace(costs), graph.shape, (graph.indptr, graph.indices)
    if len(costs) == 0 or costs.min() == costs.max():
        return Assignment(
            largest.row_to_col, xp.zeros(rows, costs.dtype) + costs[:1].sum(), xp.zeros(cols, costs.dtype)
        )
    if largest.size == rows == cols:
        return assign_all(*by_row, costs, max_spread=max_spread)
    if xp is np and largest.size == min(rows, cols) and (found := assign_shorter_side(*by_row, costs, cols)):
        return found
    check_integer("the number of rows and columns together", rows + cols, 0, MAX_VERTICES)
    tall = alternating_reach(by_row, largest.row_to_col, largest.col_to_row)
    return assign_most(*by_row, costs, *tall, max_spread=max_spread)
