"""Colors on structured grids, and the derivative evaluations that Jacobians and Hessians take."""

import math
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpuflow as gf
from benchmarks.baselines import shared_folder
from benchmarks.harness import Rows, Settings, time_warm

_STENCILS = {
    "5 points": ((2001, 2001), False, 1),
    "7 points": ((161, 161, 161), False, 1),
    "9 points": ((2001, 2001), True, 1),
    "27 points": ((150, 150, 150), True, 1),
    "27 points, 3 unknowns": ((60, 60, 60), True, 3),
}
_JACOBIANS = "bayer10.mtx.gz", "west0479.mtx", "whitaker3.mtx.gz", "Franz6_id1959_aug.mtx.gz", "bcsstk13.mtx.gz"
_HESSIANS = "bcsstk13.mtx.gz", "whitaker3.mtx.gz", "Erdos971.mtx", "rajat01.mtx.gz"


def run(settings: Settings) -> Iterator[Rows]:
    yield [_on_grid(name, graph) for name, graph in _grids(settings)]
    if shared := shared_folder():
        folder = shared / "data/graphs/mtx"
        yield [_evaluations(folder / name, gf.color_columns, settings) for name in _JACOBIANS]
        yield [_evaluations(folder / name, gf.color_hessian, settings) for name in _HESSIANS]


def stencil(xp: Any, sides: tuple[int, ...], box: bool, unknowns: int) -> gf.Graph:
    """The pattern of a grid in natural numbering, with its diagonal."""
    nodes = xp.arange(math.prod(sides), dtype=np.int32).reshape(sides)
    steps = [step for step in np.ndindex((3,) * len(sides)) if box or sum(move != 1 for move in step) <= 1]
    padded = xp.pad(nodes, 1, constant_values=-1)
    near = xp.stack([padded[tuple(map(slice, step, np.add(step, sides).tolist()))].ravel() for step in steps], axis=1)
    return _from_padded_rows(
        xp, xp.repeat(near[:, :, None] * unknowns + xp.arange(unknowns, dtype=np.int32), unknowns, 0)
    )


def _from_padded_rows(xp: Any, rows: Any) -> gf.Graph:
    rows = rows.reshape(len(rows), -1)
    exists = (rows >= 0) & (rows < len(rows))
    indptr = xp.concatenate([xp.zeros(1, np.int64), exists.sum(axis=1).cumsum()])
    return gf.Graph((len(rows),) * 2, indptr, rows[exists])


def _grids(settings: Settings) -> Iterator[tuple[str, gf.Graph]]:
    xp = settings.xp
    for name, (sides, box, unknowns) in _STENCILS.items():
        yield name, stencil(xp, tuple(int(side / 4 ** (settings.shrink / len(sides))) for side in sides), box, unknowns)
    rows = xp.arange(10**6 >> 2 * settings.shrink, dtype=np.int32)
    yield "half-width 20", _from_padded_rows(xp, rows[:, None] + xp.arange(-20, 21, dtype=np.int32))


def _on_grid(name: str, matrix: gf.Graph) -> dict[str, Any]:
    row, graph = {"grid": name, "rows": matrix.shape[0]}, gf.simplify(matrix, drop_loops=True)
    for label, stage, given in (("", gf.color, graph), ("column ", gf.color_columns, matrix)):
        for effort in range(2):
            milliseconds, coloring = time_warm(partial(stage, given, effort=effort), 3)
            row |= {f"{label}colors {effort}": gf.verify(given, coloring).count, f"{label}ms {effort}": milliseconds}
    return row


def _evaluations(path: Path, stage: Any, settings: Settings) -> dict[str, Any]:
    graph = gf.read_graph(path, device=settings.device)
    row = {"matrix": path.name, "columns": graph.shape[1]}
    if stage is gf.color_hessian:
        graph = gf.simplify(graph, symmetric=True)
        with warnings.catch_warnings(action="ignore"):
            row["column colors"] = gf.color_columns(graph).count
    for effort in range(3):
        milliseconds, coloring = time_warm(partial(stage, graph, effort=effort), 1)
        row |= {f"effort {effort}": gf.verify(graph, coloring).count, f"ms {effort}": milliseconds}
    return row
