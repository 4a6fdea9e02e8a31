"""Feeding a batch to its workers through a window, and deciding what to try again.

Each task goes to a worker of our choice. That is what lets the window be measured in bytes, an item run alone, and the
death of a worker be blamed on the tasks that it had.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from gpuflow.engine.batch.items import Item, input_bytes
from gpuflow.engine.batch.task import Outcome, Report, failure_of
from gpuflow.errors import GpuflowError

# A task on a cluster costs a few milliseconds, so items are grouped until it takes about this long.
TASK_SECONDS = 0.1
MOST_TASK_ITEMS = 1000
MOST_TASK_BYTES = 64 << 20
# The inputs in flight may take this share of a worker's memory; stages need the rest.
WINDOW_SHARE = 0.25
POLL_SECONDS = 0.25
# A task that is lost with its worker is sent again as it is. Lost twice, its items run one by one, each alone.
LOSSES_BEFORE_ISOLATION = 2

Finished = list[tuple[Item, Outcome]]


class Capacity(NamedTuple):
    threads: int
    memory: int


class Runner(Protocol):
    """Where tasks run."""

    def workers(self) -> dict[str, Capacity]:
        """The workers that are alive, by name."""

    def submit(self, worker: str, items: list[Item]) -> Future[Report]: ...

    def collect(self, future: Future[Report]) -> Report | None:
        """End a task, done or not, and give its report. None if it was lost with its worker."""

    def restart(self, worker: str) -> bool:
        """Replace a worker's process, if that can be done."""

    def close(self) -> None:
        """Give up the tasks that are left."""


@dataclass(frozen=True)
class _Task:
    items: list[Item]
    size: int
    losses: int = 0
    alone: bool = False
    crowd: int = 0
    """How many tasks could run at once when its one item ran out of memory."""


class Dispatcher:
    def __init__(self, runner: Runner, name: str, items: Iterator[Item], total: int | None) -> None:
        self._runner = runner
        self._name = name
        self._fresh = items
        self._returned: deque[Item] = deque()
        self._ready: deque[_Task] = deque()
        self._running: dict[Future[Report], tuple[str, _Task]] = {}
        self._unsent = total
        self._item_seconds: float | None = None
        self._most_tasks: int | None = None
        """How many tasks a worker may have at once, after memory has run out."""
        self._beyond_repair: set[str] = set()

    def run(self) -> Iterator[Finished]:
        """The items as they finish or fail for good. While none does, an empty list comes now and then."""
        finished: Finished = []
        while self._running or self._next_task(1):
            workers = self._runner.workers()
            for future, (worker, _) in list(self._running.items()):
                if future.done() or worker not in workers:
                    finished += self._settle(future)
            yield finished
            finished = []
            workers = self._runner.workers()
            if workers and workers.keys() <= self._beyond_repair and not self._running:
                yield self._abandon()
                return
            self._fill({name: capacity for name, capacity in workers.items() if name not in self._beyond_repair})
            if self._running or self._ready:
                # A future that never ends makes this a pause while there is no worker.
                wait(self._running or [Future()], POLL_SECONDS, FIRST_COMPLETED)

    def _fill(self, workers: dict[str, Capacity]) -> None:
        loads: dict[str, list[int]] = {name: [] for name, capacity in workers.items() if capacity.threads}
        for worker, running in self._running.values():
            if running.alone:
                return
            if worker in loads:
                loads[worker].append(running.size)
        threads = sum(capacity.threads for capacity in workers.values())
        while loads and (task := self._next_task(threads)):
            roomy = [name for name, load in loads.items() if self._has_room(workers[name], load, task)]
            if not roomy or (task.alone and self._running):
                return
            worker = min(roomy, key=lambda name: len(loads[name]) / workers[name].threads)
            self._running[self._runner.submit(worker, task.items)] = worker, self._ready.popleft()
            loads[worker].append(task.size)
            if task.alone:
                return

    def _has_room(self, capacity: Capacity, load: list[int], task: _Task) -> bool:
        # A second task for each thread hides the trip to the worker. A long one would wait there while others idle.
        quick = self._item_seconds is not None and self._item_seconds < TASK_SECONDS
        most_tasks = self._most_tasks or capacity.threads * (2 if quick else 1)
        return not load or (len(load) < most_tasks and sum(load) + task.size <= WINDOW_SHARE * capacity.memory)

    def _next_task(self, threads: int) -> _Task | None:
        """The first of the ready tasks. If there is none, it is made of the next items."""
        if self._ready:
            return self._ready[0]
        items: list[Item] = []
        size = 0
        while size < MOST_TASK_BYTES and not (items and len(items) >= self._task_length(threads)):
            item = self._returned.popleft() if self._returned else next(self._fresh, None)
            if item is None:
                break
            items.append(item)
            size += input_bytes(item)
        if not items:
            return None
        self._count_unsent(-len(items))
        self._ready.append(_Task(items, size))
        return self._ready[0]

    def _task_length(self, threads: int) -> int:
        if self._item_seconds is None:
            return 1
        count = min(TASK_SECONDS / self._item_seconds, MOST_TASK_ITEMS)
        if self._unsent is not None:  # Tasks shrink, so that all threads finish together.
            count = min(count, self._unsent / (2 * threads))
        return int(count)

    def _count_unsent(self, change: int) -> None:
        if self._unsent is not None:
            self._unsent += change

    def _settle(self, future: Future[Report]) -> Finished:
        worker, task = self._running.pop(future)
        report = self._runner.collect(future)
        if report is None:
            return self._lose(task, "the worker died each time that it ran this item, also alone")
        if report.ruined and worker in self._runner.workers() and not self._runner.restart(worker):
            self._beyond_repair.add(worker)
        if not report.outcomes:
            return self._lose(task, "no worker could start CUDA for this item", blame=worker not in self._beyond_repair)
        seconds = max(report.seconds / len(report.outcomes), 1e-6)
        self._item_seconds = seconds if self._item_seconds is None else (self._item_seconds + seconds) / 2
        unstarted = task.items[len(report.outcomes) :]
        self._returned.extendleft(reversed(unstarted))
        self._count_unsent(len(unstarted))

        finished = list(zip(task.items, report.outcomes, strict=False))
        item, last = finished[-1]
        if task.crowd and not last.failure:
            self._most_tasks = max(task.crowd // 2, 1)
        # Running out of memory, or finding the context ruined, ends a task. Either may be a neighbor's doing.
        perhaps_innocent = last.out_of_memory or (last.failure and report.ruined)
        if perhaps_innocent and not task.alone and worker not in self._beyond_repair:
            crowd = self._most_tasks or self._runner.workers().get(worker, Capacity(0, 0)).threads
            self._ready.appendleft(_Task([item], 0, alone=True, crowd=crowd if last.out_of_memory else 0))
            finished.pop()
        return finished

    def _lose(self, task: _Task, reason: str, *, blame: bool = True) -> Finished:
        losses = task.losses + blame
        if losses > LOSSES_BEFORE_ISOLATION:
            return self._fail(task.items, reason)
        if losses == LOSSES_BEFORE_ISOLATION:
            self._ready.extend(_Task([item], 0, losses, alone=True) for item in task.items)
        else:
            self._ready.append(replace(task, losses=losses))
        return []

    def _abandon(self) -> Finished:
        items = [*(item for task in self._ready for item in task.items), *self._returned, *self._fresh]
        return self._fail(
            items,
            "not run: a fault in a kernel has ruined the CUDA context of this process. "
            "On gf.cluster() such a worker is restarted",
        )

    def _fail(self, items: list[Item], reason: str) -> Finished:
        failures = [failure_of(item.position, self._name, GpuflowError(reason)) for item in items]
        return [(item, Outcome(item.position, None, failure)) for item, failure in zip(items, failures, strict=True)]
