"""Whole processes: commands with cached kernels, and the demo with empty caches."""

import lzma
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import gpuflow as gf
from benchmarks.baselines import shared_folder
from benchmarks.harness import Rows, Settings

_BARE = {"cuda": "import cupy; cupy.arange(5).sum().get()", "cpu": "import numpy"}
_DESIGN = {"cuda": ("ariane136.cap", "ariane136.net"), "cpu": ("ibm05.txt",)}
_REPEATS = 5


def run(settings: Settings) -> Iterator[Rows]:
    checkouts = {"s": Path(gf.__file__).parent.parent} | (
        {"baseline s": settings.baseline} if settings.baseline else {}
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tiny = gf.write_graph(gf.Graph.from_edges([0, 1, 2], [1, 2, 0], device="cpu"), folder / "tiny.mtx")
        commands: dict[str, list[str | Path]] = {
            _BARE[settings.device]: ["-c", _BARE[settings.device]],
            "gpuflow color tiny.mtx": ["-m", "gpuflow", "color", tiny],
            "gpuflow match tiny.mtx": ["-m", "gpuflow", "match", tiny],
        }
        if shared := shared_folder():
            files = [folder / each for each in _DESIGN[settings.device]]
            for file in files:
                file.write_bytes(lzma.decompress((shared / f"data/routing/{file.name}.xz").read_bytes()))
            commands[f"gpuflow route {files[0].name}"] = ["-m", "gpuflow", "route", *files, "-o", folder / "routes"]
        rows: Rows = []
        for label, arguments in commands.items():
            # The versions take turns, so that a busy machine slows them alike. The first round fills the caches.
            rounds = [[_seconds(at, arguments, settings) for at in checkouts.values()] for _ in range(_REPEATS + 1)]
            medians = map(statistics.median, zip(*rounds[1:], strict=True))
            rows.append({"process": label} | dict(zip(checkouts, medians, strict=True)))
        yield rows

        rows = [{"gpuflow demo": "empty caches"}, {"gpuflow demo": "second run"}]
        for column, checkout in checkouts.items():
            caches = {variable: str(folder / column / variable) for variable in ("NUMBA_CACHE_DIR", "CUPY_CACHE_DIR")}
            for row in rows:
                row[column] = _seconds(checkout, ["-m", "gpuflow", "demo", "-o", folder / "demo"], settings, **caches)
        yield rows


def _seconds(checkout: Path, arguments: list[str | Path], settings: Settings, **variables: str) -> float:
    """Python imports gpuflow from its working folder."""
    environment, start = os.environ | {"GPUFLOW_DEVICE": settings.device} | variables, time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=checkout, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start
