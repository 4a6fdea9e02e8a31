"""Timing, and the hardware's limits."""

import os
import platform
import statistics
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gpuflow.data.device import Device
from gpuflow.engine.streams import finish_pending_work

T = TypeVar("T")
Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Settings:
    device: Device
    shrink: int
    """Sizes are divided by `4**shrink`."""
    rivals: bool
    baseline: Path | None = None
    """A checkout of another version, to be timed beside this one."""

    @property
    def xp(self) -> Any:
        return __import__("cupy") if self.device == "cuda" else np


def time_once(call: Callable[[], T]) -> tuple[float, T]:
    """The wall-clock milliseconds until the result of `call` is complete, and that result."""
    finish_pending_work()
    start = time.perf_counter()
    result = call()
    finish_pending_work()
    return 1000 * (time.perf_counter() - start), result


def time_warm(call: Callable[[], T], repeats: int = 5) -> tuple[float, T]:
    """The median milliseconds of `call` after one run to warm up, and the last result."""
    result = call()
    times = []
    for _ in range(repeats):
        del result  # Its memory serves the next run.
        milliseconds, result = time_once(call)
        times.append(milliseconds)
    return statistics.median(times), result


def time_in_turn(*calls: Callable[[], object], repeats: int = 5) -> list[float]:
    """The median milliseconds of each call, warm. They take turns, so that a busy machine slows them alike."""
    rounds = [[time_once(call)[0] for call in calls] for _ in range(repeats + 1)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def peak_megabytes(call: Callable[[], T], settings: Settings, *, reserved: bool = False) -> tuple[float, T]:
    """The most memory that the arrays of `call` hold on the device at once, on any thread; and its result.

    With `reserved`, a GPU's figure is the growth of CuPy's pool, which includes the blocks that it keeps for reuse.
    """
    if settings.device == "cpu":
        tracemalloc.start()
        result = call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / 1e6, result
    pool = settings.xp.get_default_memory_pool()
    pool.free_all_blocks()
    current_bytes = pool.total_bytes if reserved else pool.used_bytes
    sizes = [current_bytes()]

    def allocate(size: int) -> Any:
        memory = pool.malloc(size)
        sizes.append(current_bytes())
        return memory

    settings.xp.cuda.set_allocator(allocate)
    try:
        result = call()
    finally:
        settings.xp.cuda.set_allocator(pool.malloc)
    return (max(sizes) - sizes[0]) / 1e6, result


def copy_time(settings: Settings, traffic_bytes: int) -> float:
    """The milliseconds of a copy on the device that reads and writes `traffic_bytes` in all."""
    source = settings.xp.ones(traffic_bytes // 8, np.int32)
    target = settings.xp.empty_like(source)
    return time_warm(lambda: settings.xp.copyto(target, source))[0]


def geometric_means(rows: Rows, label: str, *columns: str) -> dict[str, Any]:
    """A last row, named in column `label`, for those of `columns` that every row has."""
    complete = [column for column in columns if all(row.get(column) for row in rows)]
    return {label: "geometric mean"} | {name: statistics.geometric_mean(row[name] for row in rows) for name in complete}


def describe_hardware(device: Device) -> str:
    host = f"{os.cpu_count()} {platform.machine()} cores"
    if device == "cpu":
        return host
    import cupy

    return f"{cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())['name'].decode()}, {host}"
