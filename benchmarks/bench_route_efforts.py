"""Global routing at the least and at the most effort. It needs the real designs."""

from collections.abc import Iterator

from benchmarks.baselines import shared_folder
from benchmarks.bench_route import real_cases
from benchmarks.harness import Rows, Settings


def run(settings: Settings) -> Iterator[Rows]:
    shared = shared_folder()
    if not shared:
        raise SystemExit("set GPUFLOW_SHARED to the folder that holds data/routing")
    for effort in (0, 2):
        yield [{"effort": effort, **row} for row in real_cases(shared / "data/routing", settings, effort=effort)]
