"""Starting a dask cluster on this machine."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from gpuflow.data.device import resolve_device
from gpuflow.engine.streams import THREADS_PER_GPU
from gpuflow.errors import GpuflowError

if TYPE_CHECKING:
    from distributed import Client


@contextmanager
def cluster(*, device: str | None = None, **options: Any) -> Iterator[Client]:
    """Within the `with` block, batches run on a dask-cuda worker for each GPU, or on CPU workers. Gives the `Client`.

    It listens on loopback only. `options` go to `LocalCUDACluster` or `LocalCluster`. Workers import the main script
    again, so a script needs an `if __name__ == "__main__":` guard.
    """
    from distributed import Client, LocalCluster, WorkerPlugin

    target = resolve_device(device)

    class DefaultDevice(WorkerPlugin):
        def setup(self, worker: Any) -> None:
            os.environ["GPUFLOW_DEVICE"] = target
            if target == "cuda":
                from gpuflow.kernels.runtime.program import lock_cupys_compilations

                lock_cupys_compilations()

    # The dashboard's default address means every interface.
    defaults: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    has_processes = options.get("processes", True)
    if not has_processes:
        defaults["protocol"] = "tcp://"  # dask's default for threads takes no host, and looks for an outer address.
    options["scheduler_kwargs"] = {"dashboard": False} | options.get("scheduler_kwargs", {})
    if target == "cuda" and has_processes:
        try:
            from dask_cuda import LocalCUDACluster as start
        except ImportError as error:
            raise GpuflowError(f"a GPU cluster needs dask-cuda ({error}): install the extra cuda13 or cuda12") from None
    else:
        start = LocalCluster
    if target == "cuda":
        defaults["threads_per_worker"] = THREADS_PER_GPU
        defaults |= {} if has_processes else {"n_workers": 1}
    with _without_polling():
        started = start(**defaults | options)
    with started as workers, Client(workers) as client:
        if not client.nthreads() and options.get("n_workers") != 0:
            raise GpuflowError("no worker of the cluster could start; the log above says why")
        if has_processes:
            client.register_plugin(DefaultDevice())
        with nullcontext() if has_processes else _default_device(target):
            yield client


@contextmanager
def _default_device(device: str) -> Iterator[None]:
    """For workers that are threads of this process."""
    before, os.environ["GPUFLOW_DEVICE"] = os.environ.get("GPUFLOW_DEVICE"), device
    try:
        yield
    finally:
        if before is None:
            del os.environ["GPUFLOW_DEVICE"]
        else:
            os.environ["GPUFLOW_DEVICE"] = before


def _without_polling() -> Any:
    """Settings that stop dask's profiler and clock check from taking the GIL every 10 and 20 ms.

    Only dask's own defaults are replaced.
    """
    import dask.config

    quiet = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "500ms"}
    defaults = dask.config.merge(*dask.config.defaults)
    return dask.config.set(
        {key: value for key, value in quiet.items() if dask.config.get(key) == dask.config.get(key, config=defaults)}
    )
