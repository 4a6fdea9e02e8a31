"""The launcher for auction.cu. The functions are documented in cpu.py."""

from typing import Any

import cupy as cp

from gpuflow.kernels.assign.limits import PHASE_PASSES, TAIL_ROWS, price_bits, row_bits
from gpuflow.kernels.assign.structs import Phase
from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.program import WARP, Program

_AUCTION = Program("assign/auction.cu")
_NARROW_TEAM = 8
# One long chain keeps its whole block resident.
_BLOCK = 64


def row_minima(indptr: Array, values: Array) -> Array:
    minima = cp.empty(len(indptr) - 1, cp.float64)
    arguments = indptr, values, len(minima), minima
    _AUCTION.launch("row_minima", len(minima) * _team_size(indptr, values), *arguments, **_options(indptr, values))
    return minima


def auction(indptr: Array, indices: Array, costs: Array, top_cost: int, epsilons: list[int]) -> tuple[Array, Array]:
    rows, entries = len(indptr) - 1, len(indices)
    nobody = (1 << row_bits(rows)) - 1
    offers, is_free, phases = cp.full(rows, nobody, cp.uint64), cp.empty(rows, cp.bool_), cp.zeros(len(epsilons), Phase)
    team, options = _team_size(indptr, indices), _options(indptr, indices)
    # A step of a chain takes as long as the host needs for a hundred entries or more, so a longer chain than this is
    # better left to the host's search.
    max_steps = 256 + entries // 128
    for number, epsilon in enumerate(epsilons):
        shared = indptr, indices, costs, rows, row_bits(rows), epsilon, offers, is_free, phases[number:]
        limits = top_cost, 1 << price_bits(rows), TAIL_ROWS, PHASE_PASSES * entries, max_steps
        _AUCTION.launch("release", rows * team, *shared, **options)
        _AUCTION.launch("bid", rows * team, *shared, *limits, **options)
    prices, owners = cp.empty(rows, cp.int64), cp.empty(rows, cp.int32)
    _AUCTION.launch("unpack_offers", rows, offers, rows, row_bits(rows), prices, owners, **options)
    return prices, owners


def _team_size(indptr: Array, entries: Array) -> int:
    return _NARROW_TEAM if len(entries) <= 2 * _NARROW_TEAM * (len(indptr) - 1) else WARP


def _options(indptr: Array, entries: Array) -> dict[str, Any]:
    return {"block": _BLOCK, "OFFSET": indptr.dtype, "TEAM": _team_size(indptr, entries)}
