"""What a worker does with one task of a batch: a few items, each with all its stages fused."""

from __future__ import annotations

import threading
import time
import traceback
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from gpuflow.data.value import Value, on_host
from gpuflow.engine.batch.results import Failure
from gpuflow.engine.streams import has_sticky_error, own_stream
from gpuflow.engine.trace.plan import Computed, Plan, Step, fill, map_leaves
from gpuflow.engine.trace.stage import Runnable
from gpuflow.errors import GpuflowError
from gpuflow.kernels.runtime.arrays import finish, is_cuda

if TYPE_CHECKING:
    from gpuflow.engine.resume.store import Store

# A task hands back the items that it has not begun by then, so slow items that follow quick ones are spread out again.
LONGEST_TASK_SECONDS = 0.3


@dataclass
class Job:
    """What is the same for all items of one `compute`."""

    name: str
    common: list[Any]
    """Objects that many plans hold. They are sent, and fingerprinted, once for each worker."""
    stops_at_failure: bool
    keep_on_device: bool
    resume: str | None
    cancelled: bool = False
    store: Store | None = field(init=False, default=None)

    def open(self) -> Job:
        """Make the job ready to run in this process."""
        if self.resume is not None:
            from gpuflow.engine.resume.store import Store

            self.store = Store(self.resume, self.common)
        return self

    def __reduce__(self) -> Any:
        # The store knows objects by their ids, so a copy of an open job, such as dask spills, opens anew.
        settings = (self.name, self.common, self.stops_at_failure, self.keep_on_device, self.resume)
        return (Job.open, (Job(*settings),)) if self.store else (Job, settings)


class Timing(NamedTuple):
    item: int
    stage: str
    worker: str
    device: str
    seconds: float
    start: float
    stream: int


class Outcome(NamedTuple):
    position: int
    result: Any = None
    failure: Failure | None = None
    timings: Sequence[Timing] = ()
    resumed: bool = False
    out_of_memory: bool = False


class Report(NamedTuple):
    outcomes: list[Outcome]
    """Those of the first items of the task; there may be fewer than it was given."""
    seconds: float
    ruined: bool
    """The worker's CUDA context no longer works."""


def run_task(job: Job, plans: Iterable[tuple[int, Plan]], worker: str) -> Report:
    outcomes: list[Outcome] = []
    began = time.perf_counter()
    ruined = False
    try:
        with own_stream() as stream:
            for position, plan in plans:
                outcomes.append(outcome := _ItemRun(job, position, worker, stream).outcome_of(plan))
                ruined = outcome.failure is not None and has_sticky_error()
                must_report = outcome.out_of_memory or (outcome.failure and job.stops_at_failure)
                if ruined or must_report or time.perf_counter() - began > LONGEST_TASK_SECONDS:
                    break
    except RuntimeError:
        if not (ruined := has_sticky_error()):
            raise
    return Report(outcomes, time.perf_counter() - began, ruined)


class _Cancelled(BaseException):
    """Ends a task whose batch has stopped."""


class _ItemRun:
    def __init__(self, job: Job, position: int, worker: str, stream: Any) -> None:
        self._job = job
        self._position = position
        self._worker = worker
        self._stream = stream
        self._doing = job.name
        self._timings: list[Timing] = []
        self._entry: Any = None

    def outcome_of(self, plan: Plan) -> Outcome:
        try:
            return self._run(plan)
        except SystemExit as request:
            failure = failure_of(self._position, self._doing, GpuflowError(f"it called sys.exit({request.code!r})"))
        except Exception as error:
            failure = failure_of(self._position, self._doing, error, to_raise=self._job.stops_at_failure)
        return Outcome(self._position, None, failure, self._timings, out_of_memory=_is_out_of_memory(failure.error))

    def _run(self, plan: Plan) -> Outcome:
        job = self._job
        if job.store:
            self._doing = "resume"
            self._entry = job.store.entry_of(plan)
            if stored := self._entry.load(job.keep_on_device):
                return Outcome(self._position, stored[0], resumed=True)
        result = plan.run(self._run_step)
        if self._entry:
            self._doing = "resume"
            self._entry.save(result)
        if self._stream is not None and not job.keep_on_device:
            self._doing = job.name
            result = map_leaves(result, on_host)
        return Outcome(self._position, result, None, self._timings)

    def _run_step(self, step: Step, results: Computed) -> Any:
        if self._job.cancelled:
            raise _Cancelled
        self._doing = step.name
        start, clock = time.time(), time.perf_counter()
        result = step.run(results)
        if isinstance(step.function, Runnable):
            device, lane = "cpu", threading.get_ident()
            if self._stream is not None:
                finish(self._stream)  # Charges the time of a kernel, and its faults, to the right stage.
                lane = self._stream.ptr
                if _on_gpu(result) or any(_on_gpu(fill(arg, results)) for arg in step.args):
                    device = "cuda"
            seconds = time.perf_counter() - clock
            self._timings.append(Timing(self._position, step.name, self._worker, device, seconds, start, lane))
        if self._entry:
            self._entry.note_result(result)
        return result


def failure_of(position: int, stage: str, error: Exception, *, to_raise: bool = False) -> Failure:
    """A record of `error`. Its frames would keep arrays alive, so it loses them, or if `to_raise` their variables."""
    text = "".join(traceback.format_exception(error))
    chain: list[BaseException] = [error]
    for link in chain:
        traceback.clear_frames(link.__traceback__)
        link.with_traceback(link.__traceback__ if to_raise else None)
        chain += [each for each in (link.__cause__, link.__context__) if each is not None and each not in chain]
    return Failure(position, stage, error, text)


def _is_out_of_memory(error: Exception) -> bool:
    # CuPy's pool raises a MemoryError. Loading a kernel, and other libraries, only say it in words.
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and "out of memory" in str(error).lower())


def _on_gpu(part: Any) -> bool:
    return part.device == "cuda" if isinstance(part, Value) else is_cuda(part)
