"""Running the tasks of a batch on a dask cluster."""

import asyncio
import logging
import sys
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any

import dask.config
from dask.base import annotate, get_scheduler
from distributed import Client, KilledWorker, get_worker

from gpuflow.engine.batch.chunks import Report, run_task
from gpuflow.engine.batch.dispatch import POLL_SECONDS, Capacity
from gpuflow.engine.batch.items import Item
from gpuflow.engine.batch.job import Job
from gpuflow.engine.batch.shipping import ShippedItems, ShippedOutcomes
from gpuflow.engine.serialized import Serialized
from gpuflow.errors import GpuflowError, InputError

_PATIENCE_SECONDS = 30
_RESTART_SECONDS = 120


def active_client() -> Client | None:
    """The client that dask would compute on. None inside a task, where waiting for other tasks could deadlock."""
    try:
        get_worker()
    except ValueError:
        client = getattr(get_scheduler(), "__self__", None)
        return client if isinstance(client, Client) else None
    return None


class ClusterRunner:
    """Tasks are pinned to their workers, so dask never reruns one: the dispatcher does, once its worker is gone."""

    def __init__(self, job: Job, client: Client, annotations: dict[str, Any]) -> None:
        """`annotations` are those of `dask.annotate`. Their `resources` and `workers` limit which workers are used."""
        self._job = job
        self._annotations = annotations
        self._restrictions = {name: annotations.get(name) for name in ("resources", "workers")}
        if annotations.get("allow_other_workers"):
            del self._restrictions["workers"]
        if any(map(callable, self._restrictions.values())):
            raise InputError(f"{job.name}.map() takes the annotations resources and workers as values, not functions")
        self._client = client
        self._shared = {id(part): place for place, part in enumerate(job.common)}
        try:
            self._serialized_job = Serialized.of(job)
        except Exception as error:
            raise InputError(
                f"the stages and arguments of {job.name}.map() cannot be sent to workers: {error}"
            ) from error
        self._jobs: dict[str, Any] = {}
        self._tasks: dict[Future[Any], Any] = {}
        self._has_had_workers = False
        self._workers: dict[str, Any] = {}
        self._asked = -POLL_SECONDS - 1
        self._demand: Any = None
        self._last_had_workers = time.monotonic()

    def workers(self) -> dict[str, Capacity]:
        if time.monotonic() - self._asked >= POLL_SECONDS:
            self._ask_scheduler()
        return {
            # A worker pauses when it is short of memory.
            address: Capacity(info["nthreads"] * (info["status"] == "running"), info["memory_limit"] or sys.maxsize)
            for address, info in self._workers.items()
        }

    def _ask_scheduler(self) -> None:
        # Client.scheduler_info() shares a cache with a periodic call that lists only the first five workers.
        try:
            if self._client.scheduler is None:
                raise OSError("the client is closed")
            everyone = self._client.sync(self._client.scheduler.identity, n_workers=-1)["workers"]
        except OSError as error:
            raise GpuflowError(f"the connection to the dask scheduler is lost: {error}") from None
        self._workers = {address: info for address, info in everyone.items() if self._may_use(address, info)}
        if everyone and not (self._workers or self._has_had_workers):
            wanted = {name: value for name, value in self._restrictions.items() if value}
            raise GpuflowError(f"no worker can run {self._job.name}.map(): none meets the annotation {wanted}")
        self._has_had_workers |= bool(self._workers)
        self._asked = time.monotonic()
        self._jobs = {address: job for address, job in self._jobs.items() if address in self._workers}
        if any(info["status"] == "running" for info in self._workers.values()) or self._tasks:
            self._last_had_workers, self._demand = self._asked, None
            return
        if self._demand is None:  # An adaptive cluster starts workers only for a task that waits.
            self._demand = self._submit("wait", None, int)
        if self._asked - self._last_had_workers > _PATIENCE_SECONDS:
            logging.getLogger("gpuflow").warning("%s.map() is waiting for a dask worker", self._job.name)
            self._last_had_workers = self._asked

    def _may_use(self, address: str, info: dict[str, Any]) -> bool:
        needs = (self._restrictions["resources"] or {}).items()
        allowed = self._restrictions.get("workers") or [address]
        names = {address, address.rpartition("://")[2], info["host"], info["name"]}
        is_allowed = not names.isdisjoint([allowed] if isinstance(allowed, str | int) else allowed)
        return is_allowed and all(info["resources"].get(name, 0) >= amount for name, amount in needs)

    def submit(self, worker: str, items: list[Item], large: bool) -> Future[Any]:
        if worker not in self._jobs:
            self._jobs[worker] = self._submit("shared", worker, _open_job, self._serialized_job)
        shipped = ShippedItems(self._job, items, self._shared)
        task = self._submit("items", worker, _run_shipped, self._jobs[worker], shipped, large)

        async def fetch() -> Any:
            return await self._client.gather(task, asynchronous=True)

        future = asyncio.run_coroutine_threadsafe(fetch(), self._client.loop.asyncio_loop)  # type: ignore[union-attr]
        self._tasks[future] = task
        return future

    def _submit(self, kind: str, worker: str | None, function: Callable[..., Any], *args: Any) -> Any:
        key = f"{self._job.name}-{kind}-{uuid.uuid4().hex}"
        # Data goes inside tasks, although dask warns of that, because scattered data dies with its worker.
        with (
            dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}),
            annotate(**self._annotations | {"allow_other_workers": False, "retries": 0}),
        ):
            return self._client.submit(function, *args, key=key, workers=worker and [worker], pure=False)

    def collect(self, future: Future[Any]) -> Report | None:
        task = self._tasks.pop(future)
        try:
            if not future.done():
                return None
            report, outcomes = future.result()
        except (KilledWorker, CancelledError):
            self._jobs = {address: job for address, job in self._jobs.items() if job.status in ("pending", "finished")}
            self._ask_scheduler()
            return None
        finally:
            task.release()
        return Report(outcomes.open(self._job), *report)

    def has_retired(self, worker: str) -> bool:
        events: Any = self._client.get_events(worker)
        last = [event for _, event in events if isinstance(event, dict)][-3:]
        return any(event.get("action") == "retired" or event.get("expected") for event in last)

    def restart(self, worker: str) -> bool:
        if not self._workers[worker]["nanny"]:
            return False
        self._client.restart_workers([worker], timeout=_RESTART_SECONDS, raise_for_error=False)
        self._ask_scheduler()
        return True

    def close(self) -> None:
        for task in (*self._tasks.values(), *self._jobs.values()):
            task.release()
        self._demand = None


def _open_job(serialized: Serialized) -> Job:
    job: Job = serialized.open()
    return job.open()


def _run_shipped(job: Job, items: ShippedItems, large: bool) -> tuple[Any, ShippedOutcomes]:
    report = run_task(job, items.plans(job), items.count, get_worker().address, large=large)
    return report[1:], ShippedOutcomes(job, report.outcomes)
