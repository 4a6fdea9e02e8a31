"""The cheapest matching of the largest size, on either back end.

An auction finds prices that are nearly optimal, where the matrix lives. Shortest paths on the host then assign the few
rows that it leaves, and make the result exact.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuflow.kernels.assign.limits import price_bits
from gpuflow.kernels.runtime.arrays import Array, backend, namespace, to_host

# Each phase divides epsilon by this. On random matrices and grids, 5 to 10 took equally long.
_SCALING = 6
# Prices may rise to 2**_HEADROOM_BITS times the range of the costs.
_HEADROOM_BITS = 8
# At first the auction sees no cost above this many times a row's typical lead of its best over its second best. So huge
# penalties that the optimum avoids do not take the precision from the other costs.
_REACH, _SAMPLE = 2**12, 2**12
# How far the duals of float costs may be off, as a share of the largest magnitude.
_TOLERANCE = 2.0**-32


class Assignment(NamedTuple):
    """No entry costs less than the sum of its row's and its column's duals, and a pair costs just that.

    An unmatched row has the greatest of the rows' duals, and likewise a column.
    """

    row_to_col: Array
    row_duals: Array
    col_duals: Array


def assign_all(indptr: Array, indices: Array, costs: Array, *, max_spread: float, exact: bool = False) -> Assignment:
    """The cheapest perfect matching of a square matrix that has one, with int64 or float64 costs.

    The rows have no repeated entries. If the columns' duals span more than `max_spread`, those of least span are found.
    Float costs are solved to `_TOLERANCE`, or if `exact`, to their rounding.
    """
    from gpuflow.kernels.assign.paths import complete_assignment, lower_prices

    prices, owners, unit = _auction_prices(indptr, indices, costs)
    # The last phase leaves a row one unit short of its best, and rounding the two costs adds another.
    slack = 0 if exact or costs.dtype.kind == "i" else min(2.5 * unit, _TOLERANCE * float(abs(costs).max()))
    matrix = to_host(indptr), to_host(indices), to_host(costs)
    prices, owners = to_host(prices), to_host(owners)
    mates, paid = complete_assignment(*matrix, prices, owners, slack)
    if np.ptp(prices) > max_spread:
        lower_prices(*matrix, prices, owners, paid)
    return Assignment(*map(namespace(costs).asarray, (mates, paid, -prices)))


def assign_shorter_side(indptr: Array, indices: Array, costs: Array, cols: int) -> Assignment | None:
    """Like `assign_most`, for a host matrix whose shorter side can all be matched. None if that is not done quickly.

    With many rows or columns to spare, shortest paths are so short that an auction would take far longer.
    """
    from gpuflow.kernels.assign.paths import assign_by_paths

    rows, csr = len(indptr) - 1, backend("graph", indptr)
    if is_tall := rows > cols:
        indptr, indices, costs = csr.group_by_row(indices, cols, csr.entry_rows(indptr, len(indices)), costs)
    if (found := assign_by_paths(indptr, indices, costs, max(rows, cols))) is None:
        return None
    mates, paid, prices = found
    if not is_tall:
        return Assignment(mates, paid, -prices)
    row_to_col = np.full(rows, -1, np.int32)
    row_to_col[mates] = np.arange(cols)
    return Assignment(row_to_col, -prices, paid)


def assign_most(
    indptr: Array, indices: Array, costs: Array, tall_rows: Array, tall_cols: Array, *, max_spread: float
) -> Assignment:
    """Like `assign_all`, for any matrix. The masks give the overdetermined part of its Dulmage-Mendelsohn form.

    The matchings of the largest size are those that stay on one side of that part's border, and leave out only rows
    within it and columns outside. So the matrix is set beside its transpose, and each vertex that may be left out is
    linked with its own mirror image. Either half of a perfect matching of the whole is then of the largest size.
    """
    xp, rows, cols = namespace(costs), len(tall_rows), len(tall_cols)
    entry_rows = backend("graph", indptr).entry_rows(indptr, len(indices))
    kept = tall_rows[entry_rows] == tall_cols[indices]
    sources, targets, own_costs = entry_rows[kept], indices[kept], costs[kept]
    spare_rows, spare_cols = (xp.flatnonzero(mask).astype(np.int32) for mask in (tall_rows, ~tall_cols))
    # Every perfect matching has the same number of links, so any cost serves that is no outlier.
    link_costs = xp.full(len(spare_rows) + len(spare_cols), own_costs[abs(own_costs).argmin()].item(), costs.dtype)
    mirrored = backend("graph", indptr).group_by_row(
        xp.concatenate([sources, targets + rows, spare_rows, spare_cols + rows]),
        rows + cols,
        xp.concatenate([targets, sources + cols, spare_rows + cols, spare_cols]),
        xp.concatenate([own_costs, own_costs, link_costs]),
    )
    # Where the halves differ, one's errors can add up along an alternating cycle and loosen a pair of the other.
    for exact in (False, True):
        whole = assign_all(*mirrored, max_spread=max_spread, exact=exact)
        row_to_col, row_duals, col_duals = _mean_of_halves(whole, rows)
        excess = row_duals[entry_rows] + col_duals[indices] - costs
        if abs(excess[row_to_col[entry_rows] == indices]).max() <= _TOLERANCE * float(abs(costs).max()):
            break

    # Moving the part's duals against each other keeps its own sums, and makes room for what the border hid.
    needs = [excess[~kept]]
    if len(spare_rows):
        needs.append(row_duals[~tall_rows] - row_duals[spare_rows].max())
    if len(spare_cols) > int(xp.count_nonzero(~tall_rows)):
        needs.append(col_duals[tall_cols] - col_duals[spare_cols].max())
    shift = max((need.max().item() for need in needs if len(need)), default=0)
    row_duals[tall_rows] += shift
    col_duals[tall_cols] -= shift
    return Assignment(row_to_col, row_duals, col_duals)


def _mean_of_halves(mirrored: Assignment, rows: int) -> Assignment:
    mates, by_row, by_col = mirrored
    cols = len(mates) - rows
    row_to_col = namespace(mates).where(mates[:rows] < cols, mates[:rows], np.int32(-1))
    row_sums, col_sums = by_row[:rows] + by_col[cols:], by_col[:cols] + by_row[rows:]
    if row_sums.dtype.kind == "i":
        return Assignment(row_to_col, (row_sums + 1) // 2, col_sums // 2)  # Rounding apart keeps every bound.
    return Assignment(row_to_col, row_sums / 2, col_sums / 2)


def _auction_prices(indptr: Array, indices: Array, costs: Array) -> tuple[Array, Array, float]:
    """The columns' prices in the type of the costs, their rows, and the cost that the auction counted as 1."""
    xp, kernels, rows = namespace(costs), backend("assign", costs), len(indptr) - 1
    entry_rows = backend("graph", indptr).entry_rows(indptr, len(indices))
    extra = costs.astype(np.float64)
    extra -= kernels.row_minima(indptr, extra)[entry_rows]
    leads = to_host(kernels.row_minima(indptr, xp.where(extra > 0, extra, np.inf))[:: rows // _SAMPLE + 1])
    leads, widest = leads[leads < np.inf], float(extra.max()) or float(abs(costs).max()) or 1.0
    reach = _REACH * float(np.median(leads)) if len(leads) else widest
    while True:
        reach, top_cost = min(reach, widest), 2 ** (price_bits(rows) - _HEADROOM_BITS)
        if costs.dtype.kind == "i":
            # With `rows` steps to a whole cost the auction is exact, and rounding its prices unassigns next to no row.
            top_cost = min(top_cost, math.ceil(reach) << rows.bit_length())
        unit = max(reach / top_cost, math.ulp(0))
        epsilons = [max(top_cost // _SCALING, 1)]
        while epsilons[-1] > 1:
            epsilons.append(max(epsilons[-1] // _SCALING, 1))
        steps = xp.rint(xp.minimum(extra, reach) / unit).astype(np.int64)
        prices, owners = kernels.auction(indptr, indices, steps, top_cost, epsilons)
        if reach == widest or (needed := float(xp.where(owners[indices] == entry_rows, extra, 0).max())) <= reach:
            return ((prices - prices.min()) * unit).astype(costs.dtype), owners, unit
        reach = _REACH * needed
