"""The default effort beside effort 2, on variants of each real design. It needs those designs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import gpuflow as gf
from benchmarks.baselines import shared_folder
from benchmarks.bench_route import listed_cases
from benchmarks.harness import Rows, Settings, time_once
from benchmarks.route_designs import FAMILY


def run(settings: Settings) -> Iterator[Rows]:
    shared = shared_folder()
    if not shared:
        raise SystemExit("set GPUFLOW_SHARED to the folder that holds data/routing")
    folder, worst = shared / "data/routing", []
    for case in listed_cases(folder, settings):
        design = gf.read_design(*(folder / case[key] for key in ("file", "net_file") if key in case), device="cpu")
        rows = [
            {"case": case["file"].removesuffix(".xz"), "variant": name, **_compare(vary(design).to(settings.device))}
            for name, vary in FAMILY.items()
        ]
        worst.append(max(rows, key=lambda row: row["above effort 2 %"]))
        yield rows
    yield sorted(worst, key=lambda row: -row["above effort 2 %"])


def _compare(design: gf.Design) -> dict[str, Any]:
    (milliseconds, default), (longer, best) = (time_once(partial(gf.route, design, effort=effort)) for effort in (1, 2))
    gf.verify(design, default)
    return {
        "score": default.score,
        "above effort 2 %": 100 * (default.score / best.score - 1),
        "overflow": default.total_overflow,
        "at effort 2": best.total_overflow,
        "seconds": milliseconds / 1000,
        "seconds at effort 2": longer / 1000,
    }
