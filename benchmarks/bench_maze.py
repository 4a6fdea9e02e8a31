"""`maze_route` beside GAMER, and with ten times the nets."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gpuflow as gf
from benchmarks.baselines import race, workloads
from benchmarks.harness import Rows, Settings, peak_megabytes, time_once, time_warm

LAYERS = 9


def run(settings: Settings) -> Iterator[Rows]:
    side, count = 1024 >> settings.shrink, 2000 >> 2 * settings.shrink
    make = workloads().maze if workloads() else _generated
    rival = next(iter(race("maze", settings).values()), None)
    rows = []
    for nets_wanted in (count, 10 * count):
        wire, via, offsets, pins = make(side, LAYERS, nets_wanted)
        grid = gf.CostGrid(wire, via, "-" + "yx" * (LAYERS // 2), device=settings.device)
        nets = gf.Nets(offsets, pins, device=settings.device)
        call = partial(gf.maze_route, grid, nets)
        gf.maze_route(grid, nets.split(100)[0])  # Compiles the kernels.
        megabytes, (milliseconds, routes) = peak_megabytes(partial(time_once, call), settings, reserved=True)
        if settings.device == "cuda":  # There a call is quick enough to repeat.
            milliseconds, routes = time_warm(call)
        row = {"nets": len(nets), "ms": milliseconds, "cost": routes.score, "peak MB": megabytes}
        gf.verify(grid, nets, routes)
        if rival and nets_wanted == count:
            rival_ms = 1000 * rival["seconds"]
            row |= {"GAMER ms": rival_ms, "GAMER cost": int(rival["cost"]), "speedup": rival_ms / milliseconds}
        rows.append(row)
    yield rows


def _generated(side: int, layers: int, nets: int) -> tuple[Any, ...]:
    """Patches of dear wires, and nets of three pins."""
    rng = np.random.default_rng(0)
    patches = np.kron(rng.choice([1, 1, 2, 10], (side // 16,) * 2), np.ones((16, 16), int))
    wire = patches * rng.integers(10, 15, (layers, side, side))
    points = rng.integers(0, side - side // 8, (nets, 1, 2)) + rng.integers(0, side // 8, (nets, 3, 2))
    pins = np.column_stack([np.zeros(3 * nets, int), points.reshape(-1, 2)])
    return wire, np.full_like(wire, 40), 3 * np.arange(nets + 1), pins
