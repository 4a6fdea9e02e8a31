"""Running one item's plan, which may pause at the steps that can be packed with those of other items."""

import os
import re
import sys
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from gpuflow.data.frames import in_memory
from gpuflow.data.value import Value, on_host
from gpuflow.engine.batch.job import Job
from gpuflow.engine.batch.outputs import is_kept, resolved, work_of
from gpuflow.engine.batch.results import Outcome, Timing, failure_of
from gpuflow.engine.resume.opaque import Opaque
from gpuflow.engine.trace.plan import Computed, Plan, Step, fill, leaves_of, map_leaves
from gpuflow.errors import GpuflowError
from gpuflow.kernels.runtime.arrays import finish, is_array, is_cuda
from gpuflow.paths import file_observer

_OPTION_TYPES = frozenset((type(None), bool, int, float, str))
# The wordings of CUDA, torch, RMM and the maths libraries.
_OUT_OF_MEMORY = re.compile("out.?of.?memory|bad_alloc|ErrorMemoryAllocation|pool size exceeded|ALLOC_FAILED", re.I)


class Cancelled(BaseException):
    """Ends a task whose batch has stopped."""


class Clock:
    """Times the steps that one thread of a worker runs, on `stream` if there is a GPU."""

    def __init__(self, worker: str, stream: Any) -> None:
        self.stream = stream
        self._worker = worker
        self._lane = threading.get_ident() if stream is None else stream.ptr
        self._epoch = time.time() - time.perf_counter()

    def timing(self, stage: str, began: float, parts: tuple[Any, ...], items: int = 1) -> Timing:
        """Each item's share of a call that began at that `perf_counter`, and took and gave `parts`."""
        device = "cpu"
        if self.stream is not None:
            finish(self.stream)  # Charges the time of a kernel, and its faults, to the right stage.
            device = "cuda" if any(map(_on_gpu, parts)) else "cpu"
        seconds = (time.perf_counter() - began) / items
        return Timing(stage, self._worker, device, seconds, self._epoch + began, self._lane)


class ItemRun:
    # Few items set these.
    _written: tuple[str, ...] = ()
    _opaque: str | None = None

    def __init__(self, job: Job, clock: Clock, position: int, plan: Plan) -> None:
        self.position = position
        self.outcome: Outcome | None = None
        """Set when the item has ended, in whatever way."""
        self.result: Any = None
        """What the plan returned, until `deliver`."""
        self.has_run_alone = False
        """Until then no step has had an effect, and the item may be given up and begun anew elsewhere."""
        self.was_packed = False
        self.args: tuple[Any, ...] = ()
        """Those of the step at which it has paused."""
        self._job, self._clock, self._plan = job, clock, plan
        self._results: Computed = {}
        self._unmeasured: set[int] = set()
        self._last_uses = plan.last_uses()
        self._next, self._paused_at = 0, -1
        self._doing = job.name
        self._timings: list[Timing] = []
        self._entry: Any = None

    @property
    def step(self) -> Step:
        """The next one to run."""
        return self._plan.steps[self._next]

    @property
    def has_unpacked_stages(self) -> bool:
        """Whether a stage without a packed form lies ahead, which may take any time."""
        return any(step.is_stage and not step.packed for step in self._plan.steps[self._next :])

    def advance(self, may_pause: bool) -> Hashable | None:
        """Run steps until one can be packed, and return a key that it shares with the steps that can join it.

        None means that the item has its `outcome` or its `result`. A step that is paused at runs alone the next time,
        unless it has been given its result by `accept`.
        """
        try:
            if self._job.store and not (self._entry or self._opaque) and self._resume():
                return None
            steps = self._plan.steps
            while self._next < len(steps):
                step = steps[self._next]
                if may_pause and step.packed and self._paused_at != self._next and (key := self._pack_key(step)):
                    self._paused_at = self._next
                    return key
                self._run_alone(step)
            self.result = fill(self._plan.output, self._results)
        except (Exception, SystemExit) as error:
            self._fail(error)
        return None

    def accept(self, result: Any, timing: Timing) -> None:
        """Take the result of the paused step from a packed call."""
        self.was_packed = True
        self._timings.append(timing)
        self._complete_step(result)

    def new_bytes(self) -> int:
        """The size of the results that it has made alone since the last call, and still holds."""
        if not self._unmeasured:
            return 0
        made = [self._results[index] for index in self._unmeasured if index in self._results]
        self._unmeasured.clear()
        return sum(leaf.nbytes if is_array(leaf) else sys.getsizeof(leaf) for leaf in leaves_of(made))

    def gpu_values(self) -> list[Value]:
        """Those in `result`."""
        return [leaf for leaf in leaves_of(self.result) if isinstance(leaf, Value) and leaf.device == "cuda"]

    def deliver(self, downloaded: dict[int, Any]) -> None:
        """Make `result` the outcome. `downloaded` has host copies of some of its arrays, by their `id`."""
        try:
            written = [(file, work_of(self._plan)) for file in self._written]
            if self._entry:
                self._save([file for file, _ in written], downloaded)
            if self._clock.stream is not None and not self._job.keep_on_device:
                self._doing = self._job.name
                self.result = map_leaves(self.result, lambda leaf: on_host(leaf, downloaded))
            self._end(Outcome(self.position, self.result, timings=self._timings, written=written, opaque=self._opaque))
        except Exception as error:
            self._fail(error)

    def before_use(self, path: str, writes: bool) -> None:
        """See `FileObserver`."""
        if writes:
            file = resolved(path)
            if os.path.exists(file) and not os.path.isfile(file):
                return
            self._job.outputs.claim(file, self.position, work_of(self._plan))
            self._written += (file,)
        if self._entry:
            with self._unless_opaque():
                (self._entry.note_output if writes else self._entry.note_input)(path)

    def _release_temporary_outputs(self) -> None:
        """At once, since the next item of the chunk may run before this one's next step."""
        kept = {file for file in self._written if is_kept(file)}
        for file in set(self._written) - kept:
            self._job.outputs.release(file)
        self._written = tuple(sorted(kept))

    @contextmanager
    def _unless_opaque(self) -> Iterator[None]:
        """Go on without the resume folder if something turns up whose changes cannot be seen."""
        try:
            yield
        except Opaque as error:
            self._entry, self._opaque = None, str(error)

    def _resume(self) -> bool:
        assert self._job.store
        self._doing = "resume"
        with self._unless_opaque():
            self._entry = self._job.store.entry_of(self._plan)
        if not (stored := self._entry and self._entry.load(self._job.keep_on_device)):
            return False
        result, files = stored
        written = [(file, work_of(self._plan)) for file in files]
        for file, work in written:
            self._job.outputs.claim(file, self.position, work)
        self._end(Outcome(self.position, result, resumed=True, written=written))
        return True

    def _save(self, written: list[str], downloaded: dict[int, Any]) -> None:
        self._doing = "resume"
        # Storing a query would run it a second time, or use it up.
        self.result = map_leaves(self.result, in_memory)
        with self._unless_opaque():
            self._entry.save(self.result, written, downloaded)

    def _pack_key(self, step: Step) -> Hashable | None:
        assert step.packed
        options = []
        for name, option in step.kwargs.items():
            if fill(option, self._results) is not option:
                return None
            options.append((name, option if type(option) in _OPTION_TYPES else (id(option),)))
        self._doing = step.name
        self.args = tuple([fill(part, self._results) for part in step.args])
        if (group := step.packed.group(self.args, step.kwargs)) is None:
            return None
        if self._entry and isinstance(self.args[0], str | os.PathLike):  # A packed reader has no observer.
            self.before_use(os.fspath(self.args[0]), writes=False)
        return step.function, group, *options

    def _run_alone(self, step: Step) -> None:
        if self._job.cancelled:
            raise Cancelled
        self._doing, self.has_run_alone, began = step.name, True, time.perf_counter()
        token = file_observer.set(self)
        try:
            if self._entry and step.is_stage:
                with self._entry.watching(step):
                    result = step.run(self._results)
            else:
                result = step.run(self._results)
        finally:
            file_observer.reset(token)
            if self._written:
                self._release_temporary_outputs()
        if step.is_stage:
            parts = () if self._clock.stream is None else (result, *[fill(arg, self._results) for arg in step.args])
            self._timings.append(self._clock.timing(step.name, began, parts))
        self._unmeasured.add(self._next)
        self._complete_step(result)

    def _complete_step(self, result: Any) -> None:
        if self._entry:
            self._entry.note_result(result)
        self._results[self._next], self.args = result, ()
        for index in self._last_uses[self._next]:
            del self._results[index]
        self._next += 1

    def _fail(self, error: Exception | SystemExit) -> None:
        if isinstance(error, SystemExit):
            failure = failure_of(self.position, self._doing, GpuflowError(f"it called sys.exit({error.code!r})"))
        else:
            failure = failure_of(self.position, self._doing, error, to_raise=self._job.stops_at_failure)
        self._end(Outcome(self.position, None, failure, self._timings, out_of_memory=is_out_of_memory(failure.error)))

    def _end(self, outcome: Outcome) -> None:
        self.outcome, self.result, self.args = outcome, None, ()
        self._results.clear()


def is_out_of_memory(error: BaseException, depth: int = 4) -> bool:
    # CuPy's pool raises a MemoryError. Loading a kernel, and other libraries, only say it in words.
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(type(error).__name__):
        return True
    if isinstance(error, RuntimeError) and _OUT_OF_MEMORY.search(str(error)):
        return True
    return depth > 0 and error.__cause__ is not None and is_out_of_memory(error.__cause__, depth - 1)


def _on_gpu(part: Any) -> bool:
    return part.device == "cuda" if isinstance(part, Value) else is_cuda(part)
