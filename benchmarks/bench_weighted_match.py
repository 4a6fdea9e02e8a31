"""Weighted matching beside SciPy and our own CPU path, and what it does to the diagonals of real matrices."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csgraph

import gpuflow as gf
from benchmarks.baselines import shared_folder, workloads
from benchmarks.harness import Rows, Settings, time_once, time_warm

# SciPy needs about a minute for 100,000 rows, and its time grows quadratically.
_MOST_SCIPY_ROWS = 100_000


def run(settings: Settings) -> Iterator[Rows]:
    if shared := shared_folder():
        yield [_measure(name, settings) for name in ("random5", "random6", "grid6")]
        names = "west0479.mtx", "bayer10.mtx.gz"
        yield [row for name in names for row in _diagonals(shared / "data/graphs/mtx" / name, settings)]


def workload(xp: Any, name: str, shrink: int) -> gf.Graph:
    """Whole costs from 1 to 10**6, on a hidden permutation and 7 more entries a row, or on a 5-point stencil."""
    standard, side = workloads(), 1000 >> shrink
    assert standard
    size = 10**5 >> 2 * shrink if name == "random5" else side**2
    if name == "grid6":
        across, down = standard.lattice_step(xp, side, 0, 1), standard.lattice_step(xp, side, 1, 0)
        rows, cols = [xp.arange(size), *across, *down], [xp.arange(size), *across[::-1], *down[::-1]]
    else:
        hidden, others = xp.argsort(standard.uniform(xp, size, 60)), standard.uniform(xp, 7 * size, 61) * size
        rows, cols = [xp.arange(size)] * 8, [hidden, others.astype(np.int64)]
    indptr, indices = standard.compress(xp, size, xp.concatenate(rows), xp.concatenate(cols))
    costs = 1 + (standard.uniform(xp, len(indices), 62) * 10**6).astype(np.int64)
    return gf.Graph((size, size), indptr, indices, weights=costs)


def _measure(name: str, settings: Settings) -> dict[str, Any]:
    graph, solve = workload(settings.xp, name, settings.shrink), partial(gf.weighted_match, objective="min_sum")
    milliseconds, matching = time_warm(lambda: solve(graph._with()), 1)
    row = {"matrix": name, "rows": graph.shape[0], "cost": gf.verify(graph, matching).weight, "ms": milliseconds}
    if settings.rivals and settings.device == "cuda":
        solve(workload(np, name, 4))
        rival, milliseconds = "CPU", time_once(partial(solve, graph.to("cpu")))[0]
    elif settings.rivals and graph.shape[0] <= _MOST_SCIPY_ROWS:
        matrix = graph.to_scipy().astype(np.float64)
        rival, milliseconds = "SciPy", time_once(partial(csgraph.min_weight_full_bipartite_matching, matrix))[0]
    else:
        return row
    return row | {f"{rival} ms": milliseconds, "speedup": milliseconds / row["ms"]}


def _diagonals(path: Path, settings: Settings) -> Iterator[dict[str, Any]]:
    """Each diagonal entry's magnitude as a share of the largest in its row, which a pivot should not be far below."""
    graph = gf.simplify(gf.read_graph(path, device=settings.device), drop_zeros=True)
    matrix = abs(graph.to_scipy())
    milliseconds, best = time_warm(partial(gf.weighted_match, graph, objective="max_product"))
    best = gf.verify(graph, best).to("cpu")
    forms = {
        "as given": matrix,
        "match": matrix[:, gf.match(graph).to("cpu").row_to_col],
        "max_product": matrix[:, best.row_to_col],
        "scaled": (matrix * best.col_scale).tocsr()[:, best.row_to_col],
    }
    for name, form in forms.items():
        shares = form.diagonal() / form.max(axis=1).toarray().ravel()
        figures = {"zeros": int((shares == 0).sum()), "below 1%": int((shares < 0.01).sum())}
        row = {"matrix": path.name, "form": name, **figures, "least share": f"{shares.min():.1e}"}
        yield row | ({"ms": milliseconds} if name == "max_product" else {})
