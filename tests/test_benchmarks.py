import importlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.__main__ import NAMES
from benchmarks.harness import Settings, peak_megabytes


@pytest.mark.parametrize("name", NAMES)
def test_a_benchmark_loads(name):
    assert callable(importlib.import_module(f"benchmarks.bench_{name}").run)


def test_peak_memory_counts_other_threads_and_reused_blocks(device):
    settings = Settings(device, 0, False)

    def fill():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(settings.xp.ones, 8_000_000, "uint8").result()

    block = settings.xp.empty(64_000_000, "uint8")
    del block
    _keeps_the_block = settings.xp.empty(2_000_000, "uint8")
    assert peak_megabytes(fill, settings)[0] == pytest.approx(8, abs=0.5)
