"""`serialize_points` on tensors, against the same steps in torch operations."""

import importlib.util
from collections.abc import Iterator
from functools import partial
from typing import Any

import gpuflow as gf
from benchmarks.harness import Rows, Settings, time_in_turn
from gpuflow.pipelines import serialize_points

_GRID_SIZE = 0.02
_SPREAD = (
    (32, 0x1F00000000FFFF),
    (16, 0x1F0000FF0000FF),
    (8, 0x100F00F00F00F00F),
    (4, 0x10C30C30C30C30C3),
    (2, 0x1249249249249249),
)


def run(settings: Settings) -> Iterator[Rows]:
    if importlib.util.find_spec("torch"):
        yield [
            _race(count >> 2 * settings.shrink, bits, settings)
            for count in (20_000, 200_000, 2_000_000)
            for bits in (9, 16)
        ]


def _race(count: int, bits: int, settings: Settings) -> dict[str, Any]:
    """Eight rooms of 10 x 8 x 3 m in cells of 2 cm, which need 9 bits."""
    import torch

    torch.manual_seed(0)
    points = (torch.rand(count, 3) * torch.tensor([10, 8, 3])).to(settings.device)
    batch = torch.arange(count, device=settings.device) * 8 // count
    calls = [
        partial(serialize_points, points, batch, bits=bits, grid_size=_GRID_SIZE),
        partial(_in_torch, points, batch, bits, _torch_codes),
        partial(_in_torch, points, batch, bits, _gpuflow_codes),
    ]
    ours, *others = (call() for call in calls)
    if not all(torch.equal(ours[name], other[name]) for other in others for name in ours):
        raise gf.VerificationError(f"the orders of {count} points differ from torch's")
    ms, torch_ms, mixed_ms = time_in_turn(*calls, repeats=15)
    row = {"points": count, "bits": bits, "ms": ms, "torch_ms": torch_ms, "times_torch": ms / torch_ms}
    return row | {"torch_with_our_codes_ms": mixed_ms}


def _in_torch(points: Any, batch: Any, bits: int, codes_of: Any) -> dict[str, Any]:
    import torch

    cells = ((points.double() - points.amin(0)) / _GRID_SIZE).long()
    code = codes_of(cells, bits) | batch << 3 * bits
    order = code.argsort(stable=True)
    places = torch.arange(len(points), device=points.device).expand(4, -1)
    return {"code": code, "order": order, "inverse": torch.empty_like(order).scatter_(1, order, places)}


def _gpuflow_codes(cells: Any, bits: int) -> Any:
    import torch

    encoders, swaps = (gf.morton_encode, gf.hilbert_encode), ((0, 1, 2), (1, 0, 2))
    return torch.stack([encode(cells, bits=bits, axes=axes) for encode in encoders for axes in swaps]).long()


def _torch_codes(cells: Any, bits: int) -> Any:
    """Skilling's transform on whole words, for a curve and its transposed twin at once."""
    import torch

    plain = torch.stack([cells.T, cells.T[[1, 0, 2]]], dim=1)
    x, *others = plain
    for level in range(bits - 1, 0, -1):
        below = (1 << level) - 1
        x = torch.where(x & below + 1 > 0, x ^ below, x)
        for at, axis in enumerate(others):
            is_set, exchanged = axis & below + 1 > 0, (x ^ axis) & below
            x, others[at] = x ^ torch.where(is_set, below, exchanged), torch.where(is_set, axis, axis ^ exchanged)
    spread = torch.cat([plain, torch.stack([x, *others])], dim=1)
    for shift, mask in _SPREAD:
        spread = (spread | spread << shift) & mask
    morton, gray = (spread[0] << 2 | spread[1] << 1 | spread[2]).split(2)
    for shift in (1, 2, 4, 8, 16, 32):
        gray = gray ^ gray >> shift
    return torch.cat([morton, gray])
