"""Batches by `.map` from cached files, beside a plain loop over the same calls, in this version and in a baseline."""

import json
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpuflow as gf
from benchmarks import batch_workloads
from benchmarks.baselines import generated_graph
from benchmarks.batch_workloads import Workload, time_ways, workload
from benchmarks.harness import Rows, Settings, peak_megabytes, time_warm
from gpuflow.errors import VerificationError

_SMALL = "survey:small egr"
# These gain by packing, so their rival is the baseline's loop.
_PACKED = (
    _SMALL,
    "survey, unproved:small egr",
    "survey:small mtx",
    "survey:medium egr",
    "survey:mixed egr",
    "own stage:small egr",
)
# The rival of these is the baseline's `.map`.
_UNCHANGED = ("in memory:medium egr", "kept on the device:medium egr", "count colors:large egr")
_OTHERS = ("order:points", "maze:nets", "route:designs")


def run(settings: Settings) -> Iterator[Rows]:
    os.environ["GPUFLOW_DEVICE"] = settings.device
    with tempfile.TemporaryDirectory() as name:
        folder = write_inputs(Path(name), settings)
        yield beside_loops(folder, settings)
        yield growth(folder, settings)
        yield on_a_cluster(folder, settings)
        yield on_cpu_workers(folder)
        yield by_pack(folder)


def write_inputs(folder: Path, settings: Settings) -> Path:
    """Graphs are random, simple and symmetric, of average degree 8."""
    random, shrink = np.random.default_rng(0), 2 * settings.shrink
    sizes = {
        "small": [500] * (1000 >> settings.shrink),
        "medium": [50_000 >> shrink] * 200,
        "mixed": random.permutation(np.geomspace(100, 200_000 >> shrink, 200).astype(int)).tolist(),
        "large": [8_340_000 >> shrink],
    }

    def write(name: str, number: int) -> None:
        graph = generated_graph(
            sizes[name][number], settings if name == "large" else replace(settings, device="cpu"), seed=number
        )
        for suffix in ("egr", "mtx") if name == "small" else ("egr",):
            gf.write_graph(graph, folder / f"{name} {suffix}/{number}.{suffix}")

    with ThreadPoolExecutor(8) as pool:
        for name in sizes:
            list(pool.map(partial(write, name), range(len(sizes[name]))))
        copy = partial(shutil.copyfile, folder / "large egr/0.egr")
        list(pool.map(copy, (folder / f"large egr/{number}.egr" for number in range(1, 32))))
    for name in ("points", "nets"):
        (folder / name).mkdir()
    for number in range(200):
        np.save(folder / f"points/{number}.npy", random.random((50_000 >> shrink, 3), np.float32))
    side = 512 >> settings.shrink
    corners = random.integers(0, side - 40, (4000 >> shrink, 1, 2))
    pins = np.pad((corners + random.integers(0, 40, (len(corners), 3, 2))).reshape(-1, 2), ((0, 0), (1, 0)))
    np.save(folder / "nets/pins.npy", pins)
    np.save(folder / "nets/wire.npy", random.integers(1, 20, (2, side, side)))
    if shared := os.environ.get("GPUFLOW_SHARED"):
        (folder / "designs").mkdir()
        for file in sorted(Path(shared, "data/routing").glob("ibm0?.txt.xz"))[: 8 >> settings.shrink]:
            (folder / "designs" / file.stem).write_bytes(lzma.decompress(file.read_bytes()))
    return folder


def beside_loops(folder: Path, settings: Settings, names: tuple[str, ...] = (*_PACKED, *_UNCHANGED, *_OTHERS)) -> Rows:
    present = [name for name in names if (folder / name.split(":")[1]).exists()]
    wanted = {name: {"map": 5} if name in _UNCHANGED else {"loop": 1} for name in present if name not in _OTHERS}
    baseline = _in_baseline(settings.baseline, folder, wanted) if settings.baseline else {}
    rows = []
    for name in present:
        repeats = {"loop": 2, "map": 2} if name in _OTHERS else {"loop": 1, "map": 5}
        timed = time_ways(workload(name, folder), repeats)
        (loop, expected), (seconds, results) = timed["loop"], timed["map"]
        _check_equal(results, expected)
        row = {"batch": name, "items": len(results), "map s": seconds, "loop s": loop, "times the loop": loop / seconds}
        for way, rival in baseline.get(name, {}).items():
            row |= {f"baseline {way} s": rival, "times the baseline": rival / seconds}
        rows.append(row)
    return rows


def growth(folder: Path, settings: Settings) -> Rows:
    rows: Rows = []
    batch = workload(_SMALL, folder)
    for copies in (1, 10):
        call = partial(batch.map, batch.items() * copies)
        milliseconds, results = time_warm(call, repeats=3)
        row = {"items": len(results), "s": milliseconds / 1000}
        rows.append(row | ({"peak MB": peak_megabytes(call, settings)[0]} if settings.device == "cuda" else {}))
    rows[1]["times the cost"] = rows[1]["s"] / rows[0]["s"]
    return rows


def on_a_cluster(folder: Path, settings: Settings) -> Rows:
    """The scheduler runs in the client's process, so the CPU time of that process is the time of both."""
    batch = workload(_SMALL, folder)
    threads = {copies: _time_map(batch, copies)[0] for copies in (1, 10)}
    rows = []
    with gf.cluster(device=settings.device, n_workers=1) as client:
        for copies, on_threads in threads.items():
            seconds, own, worker = _time_map(batch, copies, client)
            row = {"items": copies * len(batch.items()), "cluster s": seconds, "times threads": seconds / on_threads}
            rows.append(row | {"client CPU s": own, "worker CPU s": worker, "client's share": own / worker})
    return rows


def on_cpu_workers(folder: Path) -> Rows:
    rows: Rows = []
    for count in (1, min(8, os.cpu_count() or 1)):
        with gf.cluster(device="cpu", n_workers=count, threads_per_worker=1):
            batch = workload(_SMALL, folder)
            batch.map(batch.items())
            seconds = _time_map(batch, 5, repeats=min(count, 3))[0]
        rows.append({"CPU workers": count, "items": 5 * len(batch.items()), "s": seconds})
    rows[1]["times as fast"] = rows[0]["s"] / rows[1]["s"]
    return rows


def by_pack(folder: Path) -> Rows:
    graphs = gf.read_graph.map(workload(_SMALL, folder).items() * 5).compute(keep_on_device=True)

    def packed(stage: Any) -> list[Any]:
        whole = gf.pack(graphs)
        return gf.unpack(whole, stage(whole))

    rows = []
    stage: Any
    for stage in (gf.color, gf.match):
        milliseconds, results = time_warm(partial(packed, stage))
        _check_equal([each.to("cpu") for each in results[::50]], [stage(graph).to("cpu") for graph in graphs[::50]])
        rows.append({"pack, stage, unpack": stage.__name__, "graphs": len(graphs), "ms": milliseconds})
    return rows


def _time_map(batch: Workload, copies: int, client: Any = None, repeats: int = 3) -> list[float]:
    """The median seconds on the clock, and of CPU time in this process and in the workers."""

    def clocks() -> list[float]:
        workers = sum(client.run(time.process_time).values()) if client else 0
        return [time.perf_counter(), time.process_time(), workers]

    batch.map(batch.items())
    spans = []
    for _ in range(repeats):
        before = clocks()
        batch.map(batch.items() * copies)
        spans.append(np.subtract(clocks(), before))
    medians: list[float] = np.median(spans, axis=0).tolist()
    return medians


def _in_baseline(checkout: Path, folder: Path, wanted: dict[str, dict[str, int]]) -> dict[str, dict[str, float]]:
    search_path = os.pathsep.join([str(checkout.resolve()), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, batch_workloads.__file__, str(folder), json.dumps(wanted)]
    seconds: dict[str, dict[str, float]] = json.loads(
        subprocess.check_output(command, env=os.environ | {"PYTHONPATH": search_path})
    )
    return seconds


def _check_equal(found: Any, expected: Any) -> None:
    if isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            _check_equal(*pair)
    elif isinstance(expected, gf.Matching):
        _check_equal(found.size, expected.size)
    elif hasattr(expected, "to_arrow"):
        _check_equal(found.to_arrow(), expected.to_arrow())
    elif found != expected:
        raise VerificationError("a result of the batch differs from that of the loop")
