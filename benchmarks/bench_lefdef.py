"""From LEF and DEF to guides: time and memory, the result beside OpenROAD's, and rerouting after an edit."""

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
import pyarrow.compute as pc

import gpuflow as gf
from benchmarks.baselines import shared_folder
from benchmarks.harness import Rows, Settings, time_once, time_warm
from gpuflow.kernels.runtime.arrays import to_host

# The share withheld on each layer from the bottom, the last one repeating, for the cases without reference guides.
_DEFAULT, _HALF = "1,0", "1,.5,.5,.5,.5,.5,.5,1"
_WITHHELD = {"nvdla_asap7": [_HALF], "sram128_asap7": [_DEFAULT, _HALF], "ispd18_test1": [_DEFAULT]}
# On Linux. `getrusage` would report at least the size of the process that starts this one.
_PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))"


class Case:
    """A design, unpacked into a folder, with the settings of one or more of its reference guides."""

    def __init__(self, shared: Path, entry: dict[str, Any], withheld: str, folder: Path) -> None:
        self.name, self.withheld, self._judge = entry["name"], withheld, shared / "tools/check_guides.py"
        self.references = [each["check_guides"] for each in entry["references"] if each["reduce"] == withheld]
        self.paths, self.guide = [], folder / "top.guide"
        for file in (each["file"] for each in (entry["def"], *entry["lef"])):
            self.paths.append(folder / Path(file).stem)
            self.paths[-1].write_bytes(lzma.decompress((shared / "data/lefdef" / file).read_bytes()))
        names = list(entry["facts"].get("layers") or [*(f"M{level}" for level in range(1, 10)), "Pad"])
        shares = [float(share) for share in withheld.split(",")]
        self.adjustment = dict(zip(names, shares + shares[-1:] * len(names), strict=False))
        used = [name for name, share in self.adjustment.items() if share < 1]
        self.layers = used[0], (names if self.references else used)[-1]

    def read(self, settings: Settings) -> gf.Design:
        return gf.read_design(*self.paths, layers=self.layers, adjustment=self.adjustment, device=settings.device)

    def judged(self) -> dict[str, Any]:
        command = [sys.executable, *map(str, (self._judge, self.guide, *self.paths)), "--reduce", self.withheld]
        report: dict[str, Any] = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
        return report


def cases(settings: Settings) -> Iterator[Case]:
    """All cases, or fewer and smaller ones as `settings.shrink` grows."""
    if not (shared := shared_folder()):
        raise SystemExit("set GPUFLOW_SHARED to the folder that holds data/lefdef")
    for entry in json.loads((shared / "data/lefdef/manifest.json").read_text())["cases"]:
        if entry["facts"]["nets"] <= 400_000 >> 2 * settings.shrink:
            for withheld in dict.fromkeys(each["reduce"] for each in entry["references"]) or _WITHHELD[entry["name"]]:
                with tempfile.TemporaryDirectory() as folder:
                    yield Case(shared, entry, withheld, Path(folder))


def run(settings: Settings) -> Iterator[Rows]:
    times, qualities, edits = [], [], []
    for case in cases(settings):
        row, routes = time_row(case, settings)
        times.append(row | process_row(case, settings))
        if settings.rivals:
            qualities.append(quality_row(case))
        if len(routes) > 1000:
            edits.append(edit_row(case, routes))
    yield from filter(None, (times, qualities, edits))


def time_row(case: Case, settings: Settings, repeats: int = 3) -> tuple[dict[str, Any], gf.Routes]:
    """Medians of warm runs. The LEF files are touched before each, so that they are parsed again."""
    runs = []
    for _ in range(repeats + 1):
        for path in case.paths:
            path.touch()
        reading, design = time_once(partial(case.read, settings))
        routing, routes = time_once(partial(gf.route, design))
        writing, _ = time_once(partial(gf.write_routes, routes, case.guide))
        runs.append((reading, routing, writing, reading + routing + writing))
    gf.verify(design, routes)
    seconds = dict(zip(("read s", "route s", "write s", "total s"), np.median(runs[1:], axis=0) / 1000, strict=True))
    return {
        "case": case.name,
        "withheld": case.withheld,
        "nets": len(routes),
        **seconds,
        "own overflow": routes.total_overflow,
    }, routes


def process_row(case: Case, settings: Settings) -> dict[str, Any]:
    shares = ",".join(f"{name}={share}" for name, share in case.adjustment.items())
    options = ["--layers", ":".join(case.layers), "--adjustment", shares, "--device", settings.device, "--quiet"]
    program = f"{_PEAK}; from gpuflow.cli.process import start; start()"
    command = [sys.executable, "-c", program, "route", *map(str, case.paths), "--out", str(case.guide), *options]
    milliseconds, done = time_once(lambda: subprocess.run(command, capture_output=True, check=True))
    return {"whole process s": milliseconds / 1000, "peak host GB": int(done.stdout.split()[-1]) * 1024 / 1e9}


def quality_row(case: Case) -> dict[str, Any]:
    """The figures of an independent judge, for these guides and for the best reference."""
    ours = case.judged()
    row = {"case": case.name, "withheld": case.withheld, "open nets": ours["open_nets"]}
    row |= {"wire + vias": ours["wirelength_gcells"] + ours["vias"], "overflow": ours["overflow"]}
    if case.references:
        row["best reference"] = min(each["wirelength_gcells"] + each["vias"] for each in case.references)
        row["its overflow"] = min(each["overflow"] for each in case.references)
    return row


def edit_row(case: Case, routes: gf.Routes, edits: int = 5) -> dict[str, Any]:
    """Move a random cell by up to ten gcells each way, and reroute. The worst of several such edits."""
    design, random, changed, times = routes._design("edits"), np.random.default_rng(0), [], []
    assert design.placement is not None
    side, owners = design.geometry.x_bounds[1] - design.geometry.x_bounds[0], to_host(design.placement.owners)
    for cell in random.choice(owners[owners >= 0], edits):
        locations = to_host(design.placement.locations).copy()
        locations[cell] += random.integers(-10 * side, 10 * side, 2)
        moved = design.with_locations(locations)
        milliseconds, rerouted = time_warm(partial(gf.route, moved, start=routes), repeats=1)
        changed.append(_changed_nets(routes, gf.verify(moved, rerouted)))
        times.append(milliseconds / 1000)
    gf.write_routes(routes, case.guide)
    row = {"case": case.name, "nets changed": max(changed), "from routes s": max(times)}
    row["from guides s"] = time_warm(partial(gf.route, moved, start=case.guide), repeats=1)[0] / 1000
    milliseconds, anew = time_once(partial(gf.route, moved))
    row |= {"anew s": milliseconds / 1000, "anew, changed": _changed_nets(routes, anew)}
    return row | {"estimate s": time_warm(lambda: gf.route(design.with_locations(locations), effort=0), 1)[0] / 1000}


def _changed_nets(old: gf.Routes, new: gf.Routes) -> int:
    one, other = (pa.table(dict(zip("nabcdef", to_host(each.segments).T, strict=True))) for each in (old, new))
    nets = [a.join(b, a.column_names, join_type="left anti")["n"] for a, b in ((one, other), (other, one))]
    return len(set().union(*(pc.unique(each).to_pylist() for each in nets)))
