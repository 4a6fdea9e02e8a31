"""What a worker does with one task of a batch: a chunk of items.

Each item runs by itself until it comes to a step that has a `PackedForm` and a small input. When all have paused or
ended, those steps are made in one call for each stage, and the items go on. A plan without such steps thus runs from
its start to its end before the next one begins.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from gpuflow.data.value import Value, download_together
from gpuflow.engine.batch.item_run import Cancelled, Clock, ItemRun, is_out_of_memory
from gpuflow.engine.batch.job import Job
from gpuflow.engine.batch.results import Outcome
from gpuflow.engine.streams import has_sticky_error, own_stream
from gpuflow.engine.trace.plan import Plan
from gpuflow.errors import GpuflowError
from gpuflow.kernels.runtime.devices import on_gpu_of
from gpuflow.kernels.runtime.threads import sharing_cores

# After so long in single steps, a task hands back the items that it has not committed to. So slow items that follow
# quick ones are spread out again.
LONGEST_TASK_SECONDS = 0.5
# When so many items have paused, or they hold this much, they are finished before any further item goes on.
MOST_PAUSED_ITEMS, MOST_HELD_BYTES = 256, 64 << 20
# Items that have paused cannot all be handed back, so a few go ahead to show how long the rest of their plan takes.
FIRST_PAUSED_ITEMS = 8
# Packing and unpacking make as many calls as a few single items do.
LEAST_PACKED_ITEMS = 4


class Report(NamedTuple):
    outcomes: list[Outcome]
    """In no order. The task's other items are handed back."""
    seconds: float
    ruined: bool
    """The worker's CUDA context no longer works."""
    threads: int
    """How many tasks the worker now runs at once, if it has the threads."""


def run_task(job: Job, plans: Iterable[tuple[int, Plan]], count: int, worker: str, *, large: bool) -> Report:
    """Run `count` items. A `large` one spends its time outside the interpreter, and needs no turn."""
    with job.thread_limit.admitted(at_once=large), sharing_cores():
        began, chunk = time.perf_counter(), _Chunk(job, count)
        try:
            with own_stream() as stream:
                chunk.run(plans, Clock(worker, stream))
        except RuntimeError:
            chunk.ruined = has_sticky_error()
            if not chunk.ruined:
                raise
        threads = 1 << 30 if large else job.thread_limit.threads
        return Report(chunk.outcomes, time.perf_counter() - began, chunk.ruined, threads)


class _Chunk:
    def __init__(self, job: Job, count: int) -> None:
        self.outcomes: list[Outcome] = []
        self.ruined = False
        self._job = job
        self._may_pack = count >= LEAST_PACKED_ITEMS
        self._stopped = self._out_of_memory = False
        self._seconds_alone = 0.0
        self._memo: dict[Any, Any] = {}

    def run(self, plans: Iterable[tuple[int, Plan]], clock: Clock) -> None:
        self._clock = clock
        pending: list[Iterator[ItemRun]] = [self._begin(plans)]
        while pending and not self._stopped:
            groups = self._advance(pending[-1])
            if groups is None:
                pending.pop()
                continue
            for group in groups:
                self._call_packed(group)
            pending.append(iter(sorted((run for group in groups for run in group), key=lambda run: run.position)))

    def _begin(self, plans: Iterable[tuple[int, Plan]]) -> Iterator[ItemRun]:
        for position, plan in plans:
            if self._is_handing_back():
                return
            yield ItemRun(self._job, self._clock, position, plan)

    def _is_handing_back(self) -> bool:
        return self._out_of_memory or self._seconds_alone > LONGEST_TASK_SECONDS

    def _most_paused(self) -> int:
        """How many items can be finished in a short time."""
        if self.outcomes:
            self._job.seconds_alone = self._seconds_alone / len(self.outcomes)
        if self._job.seconds_alone is None:
            return FIRST_PAUSED_ITEMS
        affordable = LONGEST_TASK_SECONDS / max(self._job.seconds_alone, 1e-9)
        return max(int(affordable), FIRST_PAUSED_ITEMS)

    def _advance(self, runs: Iterator[ItemRun]) -> list[list[ItemRun]] | None:
        """Advance as many of `runs` as memory allows, and group those that pause. None if there was none left."""
        groups: dict[Hashable, list[ItemRun]] = defaultdict(list)
        finished: list[ItemRun] = []
        values: list[Value] = []
        held, paused, run, most_paused = 0, 0, None, self._most_paused()
        for run in runs:
            if self._is_handing_back() and not run.has_run_alone:
                continue
            began = time.perf_counter()
            key = run.advance(self._may_pack and self._job.packs)
            if run.has_run_alone or run.outcome:
                self._seconds_alone += time.perf_counter() - began
            if key is not None:
                groups[key].append(run)
                paused += 1
            elif run.was_packed and self._downloads and (on_gpu := run.gpu_values()):
                finished.append(run)
                values += on_gpu
            else:
                self._end(run, {})
            is_full = paused == MOST_PAUSED_ITEMS or (paused >= most_paused and run.has_unpacked_stages)
            if self._stopped or is_full or (held := held + run.new_bytes()) > MOST_HELD_BYTES:
                break
        try:
            downloaded = download_together(values)
        except Exception:  # Each result then comes by itself, or fails by itself.
            downloaded = {}
        for each in finished:
            self._end(each, downloaded)
        return None if run is None else list(groups.values())

    @property
    def _downloads(self) -> bool:
        return self._clock.stream is not None and not self._job.keep_on_device

    def _end(self, run: ItemRun, downloaded: dict[int, Any]) -> None:
        if not run.outcome:
            run.deliver(downloaded)
        assert run.outcome
        self.outcomes.append(run.outcome)
        if run.outcome.failure:
            self.ruined = has_sticky_error()
            self._out_of_memory |= run.outcome.out_of_memory
            self._stopped |= self.ruined or (self._job.stops_at_failure and not run.outcome.out_of_memory)

    def _call_packed(self, runs: list[ItemRun]) -> None:
        """Runs that get no result here make the step alone, so that an error names the item at fault."""
        if self._job.cancelled:
            raise Cancelled
        if len(runs) < LEAST_PACKED_ITEMS or self._stopped:
            return
        step, began = runs[0].step, time.perf_counter()
        assert step.packed
        try:
            with on_gpu_of(step.name, runs[0].args):
                results = step.packed.run([run.args for run in runs], self._memo, **step.kwargs)
            timing = self._clock.timing(step.name, began, tuple(results[:LEAST_PACKED_ITEMS]), len(runs))
        except Exception as error:
            self._memo.clear()
            self.ruined = self._stopped = has_sticky_error()
            if not (self.ruined or isinstance(error, GpuflowError) or is_out_of_memory(error)):
                self._job.packs = False
                logging.getLogger("gpuflow").warning("%s.map() goes on without packing: %r", self._job.name, error)
            return
        for run, result in zip(runs, results, strict=False):
            if result is not None:
                run.accept(result, timing)
