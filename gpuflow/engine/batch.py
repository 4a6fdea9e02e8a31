"""Running one call for each item of a batch."""

import os
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

import pyarrow as pa
from dask.base import compute
from dask.delayed import Delayed
from dask.task_spec import Task

from gpuflow.data.checks import check_choice
from gpuflow.data.value import Value
from gpuflow.engine.plan import Plan, describe_item, map_leaves
from gpuflow.engine.streams import finish_pending_work, gpu_in_use, own_stream
from gpuflow.engine.trace import trace
from gpuflow.errors import WiringError

R = TypeVar("R")

THREADS_PER_GPU = 4


class Results(list[R]):
    """The result of each item, in input order. That of a failed item is None."""

    failures: dict[int, Exception]

    def to_arrow(self) -> pa.Table:
        tables = [each.to_arrow() if isinstance(each, Value) else each for each in self if each is not None]
        return pa.concat_tables(tables, promote_options="permissive") if tables else pa.table({})


class Batch(Generic[R]):
    """The calls of `.map`, checked and ready to run."""

    def __init__(
        self, runnable: Callable[..., R], items: Iterable[Any], shared: Sequence[Any], options: dict[str, Any]
    ) -> None:
        if isinstance(items, str | os.PathLike) or not isinstance(items, Iterable):
            raise WiringError(f"{runnable.__name__}.map() needs a collection of items, but got {items!r}")
        calls = [(*(item if isinstance(item, tuple) else (item,)), *shared) for item in items]
        self._name = runnable.__name__
        self._labels = [f"item {index} ({describe_item(args)})" for index, args in enumerate(calls)]
        self._plans = [trace(partial(runnable, *args, **options)) for args in calls]

    def compute(self, *, on_error: str = "raise") -> Results[R]:
        """Run every item on the active dask client, or else on threads, and bring the results to the host."""
        check_choice("on_error", on_error, ("raise", "record"))
        finish_pending_work()
        name = f"{self._name}-{uuid.uuid4().hex}"
        tasks = [
            Task((name, index), partial(_run_item, plan, label, on_error))
            for index, (plan, label) in enumerate(zip(self._plans, self._labels, strict=True))
        ]
        threads = THREADS_PER_GPU if gpu_in_use() else None
        outcomes = compute(*(Delayed(task.key, {task.key: task}) for task in tasks), num_workers=threads)
        results = Results(result for result, _ in outcomes)
        results.failures = {index: error for index, (_, error) in enumerate(outcomes) if error}
        return results


def _run_item(plan: Plan, label: str, on_error: str) -> tuple[Any, Exception | None]:
    try:
        with own_stream():
            return map_leaves(plan.run(label), lambda leaf: leaf.to("cpu") if isinstance(leaf, Value) else leaf), None
    except Exception as error:
        if on_error == "raise":
            raise
        return None, error
