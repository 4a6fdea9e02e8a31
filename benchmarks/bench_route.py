"""Global routing from file to file beside the recorded rivals; as a batch; and at size, on ariane136 tiled."""

import itertools
import json
import lzma
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import gpuflow as gf
from benchmarks.baselines import shared_folder
from benchmarks.harness import Rows, Settings, peak_megabytes, time_in_turn, time_once, time_warm
from benchmarks.route_designs import tiled

# Score and whole-process seconds on an H100, as recorded with the standard workloads.
INSTANT_GR = {"nvdla_m": (1_960_318, 0.68), "nvdla_p": (6_740_224, 1.14), "ariane136": (17_589_670, 1.89)}


def run(settings: Settings) -> Iterator[Rows]:
    shared = shared_folder()
    if shared:
        yield list(real_cases(shared / "data/routing", settings, effort=1))
        yield [batch_row(shared / "data/routing", settings)]
    largest = shared and settings.shrink == 0 and shared / "data/routing/ariane136.gr.xz"
    design = gf.read_design(largest, device="cpu") if largest else _generated(512 >> settings.shrink)
    gf.route(_generated(32).to(settings.device))
    tilings = [(1, 1), (4, 4), (9, 8)] if settings.device == "cuda" else [(1, 1), (2, 2)]
    yield [scaling_row(tiled(design, *tiling).to(settings.device), settings) for tiling in tilings]
    if settings.device == "cpu":
        yield list(_by_cores(design))


def listed_cases(folder: Path, settings: Settings) -> list[dict[str, Any]]:
    """All cases, or fewer and smaller ones as `settings.shrink` grows, down to the smallest."""
    manifest = json.loads((folder / "manifest.json").read_text())
    cases = manifest["files"] + manifest["files_without_peers"]
    most_nets = max(400_000 >> 2 * settings.shrink, min(case["nets"] for case in cases))
    return [case for case in cases if case["nets"] <= most_nets]


def _unpacked(case: dict[str, Any], folder: Path, target: str) -> list[Path]:
    paths = [Path(target, case[key]).with_suffix("") for key in ("file", "net_file") if key in case]
    for path in paths:
        path.write_bytes(lzma.decompress((folder / f"{path.name}.xz").read_bytes()))
    return paths


def real_cases(folder: Path, settings: Settings, *, effort: int) -> Iterator[dict[str, Any]]:
    warm = set()
    with tempfile.TemporaryDirectory() as temporary:
        solutions = (Path(temporary, f"{number}.solution") for number in itertools.count())
        for case in listed_cases(folder, settings):
            paths = _unpacked(case, folder, temporary)
            call = partial(_file_to_file, paths, solutions, effort, settings)
            if settings.device == "cpu" and case["format"] not in warm:
                warm.add(case["format"])
                call()
            # Only on a GPU, below effort 2, is a call quick enough to repeat.
            repeated = settings.device == "cuda" and effort < 2
            milliseconds, routes = time_warm(call, repeats=3) if repeated else time_once(call)
            gf.verify(routes.design, routes)
            ours = {"seconds": milliseconds / 1000, "overflow": routes.total_overflow, "score": routes.score}
            theirs: dict[str, Any] = {}
            if "measured" in case:
                name, score, seconds = _rival(case)
                theirs = {"rival": name, "its seconds": seconds, "score vs rival %": 100 * (routes.score / score - 1)}
            if effort == 1 and paths[0].stem in INSTANT_GR:
                theirs["whole process s"] = _whole_process_seconds(paths, next(solutions), settings)
            yield {"case": paths[0].name, **ours, **theirs}


def _file_to_file(paths: list[Path], outputs: Iterator[Path], effort: int, settings: Settings) -> gf.Routes:
    routes = gf.route(gf.read_design(*paths, device=settings.device), effort=effort)
    gf.write_routes(routes, next(outputs))
    return routes


def _whole_process_seconds(paths: list[Path], output: Path, settings: Settings) -> float:
    arguments = ["route", *map(str, paths), "--out", str(output), "--quiet", "--device", settings.device]
    command = [sys.executable, "-m", "gpuflow", *arguments]
    return time_once(lambda: subprocess.run(command, capture_output=True, check=True))[0] / 1000


def _rival(case: dict[str, Any]) -> tuple[str, float, float]:
    if case["format"] == "ispd2024":
        return "InstantGR", *INSTANT_GR[case["file"].split(".")[0]]
    best = min((run for run in case["measured"] if "NCTU" in run["peer"]), key=lambda run: run["score"])
    return "NCTU-GR", best["score"], best["cpu_seconds"]


@gf.pipeline
def _routed(path: Path, *, device: str) -> pa.Table:
    return gf.summarize(gf.route(gf.read_design(path, device=device)))


def batch_row(folder: Path, settings: Settings) -> dict[str, Any]:
    """The ibm designs that can be routed without overflow, each twice."""
    cases = [case for case in listed_cases(folder, settings) if case["format"] == "ibm" and "note" not in case]
    with tempfile.TemporaryDirectory() as temporary:
        paths = 2 * [_unpacked(case, folder, temporary)[0] for case in cases]
        loop, batch = time_in_turn(
            lambda: [_routed(path, device=settings.device) for path in paths],
            lambda: _routed.map(paths, device=settings.device).compute(),
            repeats=3,
        )
    return {"designs": len(paths), "loop seconds": loop / 1000, "map seconds": batch / 1000}


def _by_cores(design: gf.Design) -> Iterator[dict[str, Any]]:
    cores = pa.cpu_count()
    for count in (1, cores):
        pa.set_cpu_count(count)
        milliseconds, routes = time_once(partial(gf.route, design))
        yield {"cores": count, "seconds": milliseconds / 1000, "score": routes.score}


def scaling_row(design: gf.Design, settings: Settings) -> dict[str, Any]:
    call = partial(gf.route, design)
    megabytes, (milliseconds, routes) = peak_megabytes(partial(time_once, call), settings, reserved=True)
    if settings.device == "cuda":  # The first call had to grow the pool.
        milliseconds, routes = time_once(call)
    figures = {"overflow": routes.total_overflow, "score": routes.score}
    return {"nets": len(design.nets), "seconds": milliseconds / 1000, "peak MB": megabytes, **figures}


def _generated(side: int) -> gf.Design:
    """Local nets of three pins, dense enough that patterns overflow."""
    rng, count = np.random.default_rng(0), side * side // 2
    points = rng.integers(0, side - 12, (count, 1, 2)) + rng.integers(0, 12, (count, 3, 2))
    pins = np.column_stack([np.zeros(3 * count, int), points.reshape(-1, 2)])
    nets = gf.Nets(3 * np.arange(count + 1), pins, device="cpu")
    return gf.Design(np.full((4, side, side), 3), "xyxy", nets, device="cpu")
