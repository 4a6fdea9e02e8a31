"""Running one call for each item of a batch."""

import itertools
import os
import sys
import warnings
from collections.abc import Iterator, Sized
from contextlib import closing
from typing import Any, Generic, TypeVar

import dask.config
from dask.base import get_annotations

from gpuflow.data.checks import check_choice
from gpuflow.engine.batch.dispatch import Dispatcher, Runner
from gpuflow.engine.batch.items import Item, bytes_in_memory, entries_of, plan_items
from gpuflow.engine.batch.job import Job
from gpuflow.engine.batch.outputs import Outputs
from gpuflow.engine.batch.progress import ProgressBar
from gpuflow.engine.batch.results import Outcome, Results, failure_of
from gpuflow.engine.batch.threads import ThreadRunner
from gpuflow.engine.trace.plan import describe_item, name_failure
from gpuflow.engine.trace.stage import Runnable
from gpuflow.engine.trace.template import Template
from gpuflow.errors import GpuflowError, InputError, InputWarning
from gpuflow.paths import local_path

R = TypeVar("R")

# A generator is read ahead until its items hold this much memory. The rest is drawn as the window moves on.
READ_AHEAD_BYTES = 256 << 20


class Batch(Generic[R]):
    """The calls of `.map`, checked and ready to run."""

    def __init__(
        self, runnable: Runnable[..., R], batch: Any, shared: tuple[Any, ...], options: dict[str, Any]
    ) -> None:
        self._name = runnable.__name__
        self._shared = (*shared, *options.values())
        self._device_option = options.get("device")
        self._annotations = get_annotations()
        entries = entries_of(batch, self._name)
        items = plan_items(runnable, entries, shared, options)
        self._items = list(items) if isinstance(entries, Sized) else _read_ahead(items)
        following = next(items, None)
        self._unread = None if following is None else itertools.chain([following], items)
        self._spent = False

    def compute(
        self,
        *,
        on_error: str = "raise",
        resume: str | os.PathLike[str] | None = None,
        keep_on_device: bool = False,
        progress: bool | None = None,
    ) -> Results[R]:
        """Run every item on the active dask client, or else on threads, and return the results in input order.

        `on_error="raise"` stops at the first failure; `"record"` goes on, and lists them in `failures`. `resume` names
        a folder where finished items are kept, so that a later run does only the others. Results come to the host
        unless `keep_on_device` is set. `progress` forces or hides the bar that shows on a terminal or in a notebook.
        """
        check_choice("on_error", on_error, ("raise", "record"))
        if self._spent:
            raise GpuflowError(f"the generator of this batch is used up; call {self._name}.map() again")
        self._spent = self._unread is not None
        folder = None if resume is None else _absolute(os.fspath(resume))
        job = Job(self._name, self._common_parts(), on_error == "raise", keep_on_device, folder)
        total = len(self._items) if self._unread is None else None
        outcomes: list[Outcome] = []
        outputs, has_warned = Outputs(), False
        with closing(self._runner(job)) as runner, closing(ProgressBar(self._name, total, progress)) as bar:
            dispatcher = Dispatcher(runner, self._name, itertools.chain(self._items, self._unread or ()), total)
            for finished in dispatcher.run():
                finished = [(item, self._claiming(outputs, each) if each.written else each) for item, each in finished]
                if folder and not has_warned and (opaque := next(filter(None, (o.opaque for _, o in finished)), None)):
                    message = f"{self._name}.map() cannot see changes to {opaque}, so what uses that is never resumed"
                    warnings.warn(message, InputWarning, stacklevel=2)
                    has_warned = True
                failures = [(item, outcome.failure) for item, outcome in finished if outcome.failure]
                if failures and job.stops_at_failure:
                    item, failure = min(failures, key=lambda pair: pair[0].position)
                    name_failure(failure.error, failure.stage, describe_item(item.args), failure.item)
                    raise failure.error
                outcomes += [outcome for _, outcome in finished]
                bar.advance(len(finished), len(failures))
        return Results(outcomes)

    def _claiming(self, outputs: Outputs, outcome: Outcome) -> Outcome:
        """`outcome`, or a failure if an item on another worker has written one of its files."""
        try:
            for file, work in outcome.written:
                outputs.claim(file, outcome.position, work)
        except InputError as error:
            return outcome._replace(result=None, failure=failure_of(outcome.position, self._name, error))
        return outcome

    def _common_parts(self) -> list[Any]:
        """The shared arguments, the templates, and what the first and the last plan both hold, such as stages."""
        if len(self._items) < 2:
            return list(self._shared)
        first, last = (
            {id(part): part for step in item.plan.steps for part in (step.function, *step.args, *step.kwargs.values())}
            for item in (self._items[0], self._items[-1])
        )
        templates = {id(item.wiring): item.wiring for item in self._items if isinstance(item.wiring, Template)}
        return [*self._shared, *(part for key, part in first.items() if key in last), *templates.values()]

    def _runner(self, job: Job) -> Runner:
        if "distributed" in sys.modules or dask.config.get("scheduler-address", None):
            from gpuflow.engine.batch.remote import ClusterRunner, active_client

            if client := active_client():
                return ClusterRunner(job, client, self._annotations | get_annotations())
        return ThreadRunner(job, self._device_option)

    def __repr__(self) -> str:
        return f"<batch of {'' if self._unread is None else 'over '}{len(self._items):,} calls of {self._name}>"


def _read_ahead(items: Iterator[Item]) -> list[Item]:
    read, size = [], 0
    for item in items:
        read.append(item)
        size += bytes_in_memory(item)
        if size > READ_AHEAD_BYTES:
            break
    return read


def _absolute(folder: str) -> str:
    local = local_path(folder)
    return folder if local is None else os.path.abspath(local)
