"""Feeding a batch to its workers through a window, and deciding what to try again.

Each task goes to a worker of our choice. That is what lets the window be measured in bytes, an item run alone, and the
death of a worker be blamed on the tasks that it had.
"""

import itertools
import sys
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from gpuflow.engine.batch.chunks import Report
from gpuflow.engine.batch.items import Item
from gpuflow.engine.batch.results import Outcome, failure_of
from gpuflow.errors import GpuflowError

# Items are grouped into tasks as long as the batch has run so far, within these bounds. Short tasks soon tell what the
# items cost. Long ones save the 5 ms that each costs a cluster's scheduler, and the fixed cost of its packed calls.
LEAST_TASK_SECONDS, MOST_TASK_SECONDS = 0.03, 0.3
MOST_TASK_ITEMS = 1000
MOST_TASK_BYTES = 256 << 20
# A single item says little about the time of packed ones. If they turn out slow, the task hands them back.
FIRST_PACKED_ITEMS = 256
# Such an item ends its task.
LARGE_ITEM_BYTES = 16 << 20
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

    def submit(self, worker: str, items: list[Item], large: bool) -> Future[Any]:
        """Start a task, with the arguments of `run_task`."""

    def collect(self, future: Future[Any]) -> Report | None:
        """End a task, done or not, and give its report. None if it was lost with its worker."""

    def has_retired(self, worker: str) -> bool:
        """Whether a worker that is gone was told to go, as when a cluster shrinks."""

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


def _fits(capacity: Capacity, size: int) -> bool:
    return size <= WINDOW_SHARE * capacity.memory


class Dispatcher:
    def __init__(self, runner: Runner, name: str, items: Iterator[Item], total: int | None) -> None:
        self._runner = runner
        self._name = name
        self._fresh = items
        self._returned: deque[Item] = deque()
        self._ready: deque[_Task] = deque()
        self._running: dict[Future[Any], tuple[str, _Task]] = {}
        self._unsent = total
        self._began = self._last_report = time.monotonic()
        self._item_seconds: float | None = None
        self._threads_in_use: dict[str, int] = {}
        """What each worker has last reported. It is forgotten when no task ends for a while."""
        self._most_tasks: int | None = None
        """How many tasks a worker may have at once, after memory has run out."""
        self._beyond_repair: set[str] = set()

    def run(self) -> Iterator[Finished]:
        """The items as they finish or fail for good. While none does, an empty list comes now and then."""
        finished: Finished = []
        while self._has_work():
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
            # With no task running, wait on a dummy future so that the loop sleeps for `POLL_SECONDS`.
            if self._has_work():
                wait(self._running or [Future()], POLL_SECONDS, FIRST_COMPLETED)
            if time.monotonic() - self._last_report > 2 * MOST_TASK_SECONDS:
                self._threads_in_use.clear()

    def _has_work(self) -> bool:
        if not (self._running or self._ready or self._returned):
            self._returned.extend(itertools.islice(self._fresh, 1))
        return bool(self._running or self._ready or self._returned)

    def _fill(self, workers: dict[str, Capacity]) -> None:
        loads: dict[str, list[int]] = {name: [] for name, capacity in workers.items() if capacity.threads}
        for worker, running in self._running.values():
            if running.alone:
                return
            if worker in loads:
                loads[worker].append(running.size)
        in_use = {name: min(workers[name].threads, self._threads_in_use.get(name, sys.maxsize)) for name in loads}
        threads = sum(in_use.values())
        # A task is made only once it can be sent, so that its length follows the latest times.
        while free := [
            name for name, load in loads.items() if len(load) < self._task_limit(in_use[name], workers[name])
        ]:
            if not (task := self._next_task(threads)):
                return
            roomy = [name for name in free if not loads[name] or _fits(workers[name], sum(loads[name]) + task.size)]
            if not roomy or (task.alone and self._running):
                return
            worker = min(roomy, key=lambda name: len(loads[name]) / in_use[name])
            large = task.size >= LARGE_ITEM_BYTES * len(task.items)
            self._running[self._runner.submit(worker, task.items, large)] = worker, self._ready.popleft()
            loads[worker].append(task.size)
            if task.alone:
                return

    def _task_limit(self, threads: int, capacity: Capacity) -> int:
        # A second task for each thread hides the trip to the worker. A long one would wait there while others idle.
        quick = self._item_seconds is not None and self._item_seconds < LEAST_TASK_SECONDS
        return self._most_tasks or (2 * threads if quick else capacity.threads)

    def _next_task(self, threads: int) -> _Task | None:
        """The first of the ready tasks. If there is none, it is made of the next items."""
        if self._ready:
            return self._ready[0]
        items: list[Item] = []
        size, length = 0, 1
        while size < MOST_TASK_BYTES and len(items) < length:
            item = self._returned.popleft() if self._returned else next(self._fresh, None)
            if item is None:
                break
            items.append(item)
            size += item.size
            if item.size >= LARGE_ITEM_BYTES:
                break
            if len(items) == 1:
                length = self._task_length(threads, item)
        if not items:
            return None
        self._count_unsent(-len(items))
        self._ready.append(_Task(items, size))
        return self._ready[0]

    def _task_length(self, threads: int, first: Item) -> int:
        if self._item_seconds is None:
            if not any(step.packed for step in first.plan.steps):
                return 1
            return FIRST_PACKED_ITEMS if self._unsent is None else min(FIRST_PACKED_ITEMS, self._unsent // threads)
        seconds = min(time.monotonic() - self._began, MOST_TASK_SECONDS)
        if self._unsent is not None and threads > 1:  # Tasks shrink, so that all threads finish together.
            seconds = min(seconds, self._item_seconds * self._unsent / (2 * threads))
        return int(min(max(seconds, LEAST_TASK_SECONDS) / self._item_seconds, MOST_TASK_ITEMS))

    def _count_unsent(self, change: int) -> None:
        if self._unsent is not None:
            self._unsent += change

    def _settle(self, future: Future[Any]) -> Finished:
        worker, task = self._running.pop(future)
        report = self._runner.collect(future)
        if report is None:
            reason = "the worker died each time that it ran this item, also alone"
            return self._lose(task, reason, blame=not self._runner.has_retired(worker))
        if report.ruined and worker in self._runner.workers() and not self._runner.restart(worker):
            self._beyond_repair.add(worker)
        if not report.outcomes:
            return self._lose(task, "no worker could start CUDA for this item", blame=worker not in self._beyond_repair)
        seconds = max(report.seconds / len(report.outcomes), 1e-6)
        self._item_seconds = seconds if self._item_seconds is None else (self._item_seconds + seconds) / 2
        self._threads_in_use[worker], self._last_report = report.threads, time.monotonic()
        outcomes = {outcome.position: outcome for outcome in report.outcomes}
        handed_back = [item for item in task.items if item.position not in outcomes]
        self._returned.extendleft(reversed(handed_back))
        self._count_unsent(len(handed_back))
        finished = [(item, outcomes[item.position]) for item in task.items if item.position in outcomes]
        if task.crowd and not report.outcomes[0].failure:
            self._most_tasks = max(task.crowd // 2, 1)
        if task.alone or worker in self._beyond_repair:
            return finished
        for item, outcome in finished:
            # Running out of memory, or finding the context ruined, may be a neighbor's doing.
            if outcome.out_of_memory or (outcome.failure and report.ruined):
                crowd = self._most_tasks or self._runner.workers().get(worker, Capacity(0, 0)).threads
                self._ready.appendleft(_Task([item], 0, alone=True, crowd=crowd if outcome.out_of_memory else 0))
                del outcomes[item.position]
        return [pair for pair in finished if pair[0].position in outcomes]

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
