"""Global routing from file to file beside the recorded rivals, and ariane136 tiled 4 by 4."""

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

import gpuflow as gf
from benchmarks.baselines import shared_folder
from benchmarks.harness import Rows, Settings, peak_megabytes, time_once, time_warm

# Score and whole-process seconds on an H100, as recorded with the standard workloads.
INSTANT_GR = {"nvdla_m": (1_960_318, 0.68), "nvdla_p": (6_740_224, 1.14), "ariane136": (17_589_670, 1.89)}


def run(settings: Settings) -> Iterator[Rows]:
    shared = shared_folder()
    if shared:
        yield list(real_cases(shared / "data/routing", settings, effort=1))
    largest = shared and settings.shrink == 0 and shared / "data/routing/ariane136.gr.xz"
    design = gf.read_design(largest, device="cpu") if largest else _generated(512 >> settings.shrink)
    gf.route(_generated(32).to(settings.device))
    yield [scaling_row(tiled(design, side).to(settings.device), settings) for side in (1, 4)]


def real_cases(folder: Path, settings: Settings, *, effort: int) -> Iterator[dict[str, Any]]:
    """All cases, or fewer and smaller ones as `settings.shrink` grows."""
    cases = json.loads((folder / "manifest.json").read_text())["files"]
    warm = set()
    with tempfile.TemporaryDirectory() as temporary:
        solutions = (Path(temporary, f"{number}.solution") for number in itertools.count())
        for case in (each for each in cases if each["nets"] <= 400_000 >> 2 * settings.shrink):
            paths = [Path(temporary, case[key]).with_suffix("") for key in ("file", "net_file") if key in case]
            for path in paths:
                path.write_bytes(lzma.decompress((folder / f"{path.name}.xz").read_bytes()))
            call = partial(_file_to_file, paths, solutions, effort, settings)
            if settings.device == "cpu" and case["format"] not in warm:
                warm.add(case["format"])
                call()
            # Only on a GPU, below effort 2, is a call quick enough to repeat.
            repeated = settings.device == "cuda" and effort < 2
            milliseconds, routes = time_warm(call, repeats=3) if repeated else time_once(call)
            gf.verify(routes.design, routes)
            name, score, seconds = _rival(case)
            ours = {"seconds": milliseconds / 1000, "overflow": routes.total_overflow, "score": routes.score}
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


def scaling_row(design: gf.Design, settings: Settings) -> dict[str, Any]:
    call = partial(gf.route, design)
    megabytes, (milliseconds, routes) = peak_megabytes(partial(time_once, call), settings)
    if settings.device == "cuda":  # The first call had to grow the pool.
        milliseconds, routes = time_once(call)
    figures = {"overflow": routes.total_overflow, "score": routes.score}
    return {"nets": len(design.nets), "seconds": milliseconds / 1000, "peak MB": megabytes, **figures}


def tiled(design: gf.Design, side: int) -> gf.Design:
    """`side` by `side` copies of an ISPD 2008 design on the host."""
    _, width, height = design.shape
    shifts = np.array([(0, x * width, y * height) for x in range(side) for y in range(side)], np.int32)
    offsets = np.r_[0, np.tile(np.diff(design.nets.offsets), len(shifts)).cumsum()]
    nets = gf.Nets(offsets, (design.nets.pins + shifts[:, None]).reshape(-1, 3), device="cpu")
    rules: dict[str, Any] = {name: getattr(design.rules, name) for name in ("layer_widths", "layer_spacings", "levels")}
    return gf.Design(np.tile(design.capacity, (1, side, side)), design.directions, nets, device="cpu", **rules)


def _generated(side: int) -> gf.Design:
    """Local nets of three pins, dense enough that patterns overflow."""
    rng, count = np.random.default_rng(0), side * side // 2
    points = rng.integers(0, side - 12, (count, 1, 2)) + rng.integers(0, 12, (count, 3, 2))
    pins = np.column_stack([np.zeros(3 * count, int), points.reshape(-1, 2)])
    nets = gf.Nets(3 * np.arange(count + 1), pins, device="cpu")
    return gf.Design(np.full((4, side, side), 3), "xyxy", nets, device="cpu")
