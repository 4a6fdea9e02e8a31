"""Verifying weighted matchings from their duals. This shares no code with the auction or the shortest paths.

Take costs, which are the terms or their negatives. No entry costs less than its two duals, so no matching costs less
than the duals of its rows and columns. The vertices that this matching leaves out have the greatest duals, so those of
any other matching of its size add up to at least its own, which are its cost.
"""

import sys

import numpy as np

from gpuflow.data.checks import first_true
from gpuflow.data.graph import GraphLike, as_graph
from gpuflow.data.weighted_matching import WeightedMatching
from gpuflow.errors import VerificationError
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.stages.proofs.matching import prove_matching
from gpuflow.stages.verify import verify
from gpuflow.stages.weighted_match import objective_terms

# The errors of an entry, a pair, a row and a column add up to the 1e-9 that `weighted_match` promises for each pair.
_TOLERANCE = 1e-9 / 4


@verify.register(WeightedMatching)
def prove_weighted_matching(graph: GraphLike, matching: WeightedMatching) -> None:
    graph, terms = objective_terms(as_graph(graph), matching.objective)
    prove_matching(graph, matching)
    if graph.nnz == 0:
        _check_weight(matching, 0, 0)
        return
    rows, cols = graph._entry_rows(), graph.indices
    sign = 1 if matching.objective == "min_sum" else -1
    tolerance = _tolerance(terms, matching)

    is_pair = matching.row_to_col[rows] == cols
    duals = matching.row_duals[rows] + matching.col_duals[cols]
    slack = sign * (terms - duals)
    for faults, relation in (
        (~(slack >= -tolerance), "better than"),
        (is_pair & (slack > tolerance), "a pair, but not"),
    ):
        if faults.any():
            entry = first_true(faults)
            raise VerificationError(
                f"the entry ({int(rows[entry])}, {int(cols[entry])}) with the term {terms[entry].item()} is {relation} "
                f"the sum of its duals, {duals[entry].item()}"
            )
    sides = ("row", matching.row_to_col, matching.row_duals), ("column", matching.col_to_row, matching.col_duals)
    for side, mates, own in sides:
        if (faults := (mates < 0) & ((sign * own).max() - sign * own > tolerance)).any():
            raise VerificationError(f"{side} {first_true(faults)} is unmatched, but another {side} has a worse dual")
    _check_weight(matching, terms[is_pair].sum().item(), tolerance * matching.size)


def _tolerance(terms: Array, matching: WeightedMatching) -> float:
    if terms.dtype.kind == "f":
        # The logarithm of a value near 1 is no more exact than the value, and subnormal numbers have few digits.
        least = 1 if matching.objective == "max_product" else sys.float_info.min
        return _TOLERANCE * max(float(abs(terms).max()), least)
    for duals in (matching.row_duals, matching.col_duals):
        if duals.dtype != np.int64 or max(int(duals.max()), -int(duals.min())) >= 2**61:
            raise VerificationError("integer weights need integer duals below 2**61, whose sums are exact")
    return 0


def _check_weight(matching: WeightedMatching, weight: float, tolerance: float) -> None:
    if abs(matching.weight - weight) > tolerance:
        raise VerificationError(f"the weight is {matching.weight}, but the pairs' terms add up to {weight}")
