"""Running the tasks of a batch on threads of this process."""

import functools
import os
from concurrent.futures import Executor, Future, wait
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import dask.config
import psutil
from dask.local import SynchronousExecutor
from dask.system import CPU_COUNT
from dask.threaded import ContextAwareThreadPoolExecutor

from gpuflow.engine.batch.chunks import Report, run_task
from gpuflow.engine.batch.dispatch import Capacity
from gpuflow.engine.batch.items import Item
from gpuflow.engine.batch.job import Job
from gpuflow.engine.streams import THREADS_PER_GPU, finish_pending_work, gpu_in_use

_WORKER = "local"
# How long a batch that stops waits for the stages that are running. Nothing can interrupt them.
_GRACE_SECONDS = 1


class ThreadRunner:
    """Follows dask's settings `num_workers` and `scheduler="sync"`."""

    def __init__(self, job: Job, device_option: Any) -> None:
        self._job = job.open()
        self._futures: set[Future[Report]] = set()
        threads = max(CPU_COUNT, 2)
        setup: dict[str, Any] = {}
        if gpu_in_use():
            from cupy.cuda import runtime

            setup = {"initializer": runtime.setDevice, "initargs": (runtime.getDevice(),)}
            if str(device_option or os.environ.get("GPUFLOW_DEVICE")) != "cpu":
                threads = THREADS_PER_GPU
        threads = dask.config.get("num_workers", None) or threads
        self._pool: Executor
        if dask.config.get("scheduler", None) in ("sync", "synchronous", "single-threaded"):
            threads, self._pool = 1, SynchronousExecutor()
        else:
            self._pool = ContextAwareThreadPoolExecutor(threads, "gpuflow", **setup)
        self._workers = {_WORKER: Capacity(threads, _memory_limit())}

    def workers(self) -> dict[str, Capacity]:
        return self._workers

    def submit(self, worker: str, items: list[Item], large: bool) -> Future[Report]:
        finish_pending_work()
        plans = ((item.position, item.plan) for item in items)
        future = self._pool.submit(run_task, self._job, plans, len(items), worker, large=large)
        self._futures.add(future)
        return future

    def collect(self, future: Future[Report]) -> Report:
        self._futures.remove(future)
        return future.result()

    def has_retired(self, worker: str) -> bool:
        return False

    def restart(self, worker: str) -> bool:
        return False

    def close(self) -> None:
        self._job.cancelled = True
        self._pool.shutdown(wait=False)
        wait(self._futures, _GRACE_SECONDS)


def _memory_limit() -> int:
    """The memory that this process may use. `distributed.system` knows that too, but takes 0.3 s to import."""
    limits = [psutil.virtual_memory().total, *_cgroup_limits(Path("/"))]
    if hasattr(psutil, "RLIMIT_RSS"):
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_RSS, psutil.RLIMIT_AS)]
    return min(limit for limit in limits if limit > 0)


@functools.cache
def _cgroup_limits(root: Path) -> list[int]:
    """Those of a container, or of a job of Slurm or systemd: of this process's control groups and all above them."""
    groups, limits = {PurePosixPath("/")}, []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                groups |= {PurePosixPath(name), *PurePosixPath(name).parents}
    for group in groups:
        for file in (f"{group}/memory.max", f"{group}/memory.high", f"/memory{group}/memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # No such version of cgroups, or "max".
                limits.append(int((root / f"sys/fs/cgroup{file}").read_text()))
    return limits
