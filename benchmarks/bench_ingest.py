"""A cached binary file of 1 GB to a validated graph, beside NumPy's plain read and the speed of the bus."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import gpuflow as gf
from benchmarks.harness import Rows, Settings, copy_time, time_warm
from gpuflow.errors import VerificationError

_DEGREE = 16


def run(settings: Settings) -> Iterator[Rows]:
    xp, vertices = settings.xp, 15_000_000 >> 2 * settings.shrink
    indices = (xp.arange(_DEGREE * vertices, dtype=np.int64) * 2_654_435_761 % vertices).astype(np.int32)
    graph = gf.Graph.from_csr(xp.arange(vertices + 1) * _DEGREE, indices, device=settings.device)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in ("graph.egr", "graph.gr"):
            path = gf.write_graph(graph, Path(folder, name))
            size = path.stat().st_size
            milliseconds, read = time_warm(partial(gf.read_graph, path, device=settings.device))
            if not ((read.indptr == graph.indptr).all() and (read.indices == graph.indices).all()):
                raise VerificationError(f"{name} came back changed")
            times = {"GB/s": milliseconds, "limit GB/s": _limit(size, settings)}
            if settings.rivals:
                times["np.fromfile GB/s"] = time_warm(partial(_plain_read, path, settings), repeats=1)[0]
            rates = {column: size / 1e6 / time for column, time in times.items()}
            rows.append({"file": name, "GB": size / 1e9, "ms": milliseconds} | rates)
    yield rows


def _plain_read(path: Path, settings: Settings) -> None:
    settings.xp.asarray(np.fromfile(path, np.uint8))


def _limit(size: int, settings: Settings) -> float:
    """The milliseconds to move `size` bytes from pinned memory to the GPU, or within the host."""
    if settings.device == "cpu":
        return copy_time(settings, 2 * size)
    import cupyx

    source, target = cupyx.empty_pinned(size // 4, np.uint8), settings.xp.empty(size // 4, np.uint8)
    return 4 * time_warm(partial(target.set, source))[0]
