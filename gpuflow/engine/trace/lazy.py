"""A traced call as one flat dask graph."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from gpuflow.engine.streams import finish_pending_work, own_stream
from gpuflow.engine.trace.plan import Ref, Step, describe_item, fill, map_leaves, run_naming_failure
from gpuflow.engine.trace.signature import Promise
from gpuflow.engine.trace.tracer import record, trace


def to_delayed(runnable: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Delayed:
    inputs: list[Any] = []

    def as_step(leaf: Any) -> Any:
        if not isinstance(leaf, Delayed):
            return leaf
        inputs.append(leaf)
        return record("input", lambda: None, (), {}, Promise(Any, f"the Delayed {leaf.key}"))

    def wiring() -> Any:
        traced_args, traced_kwargs = map_leaves((args, kwargs), as_step)
        return runnable(*traced_args, **traced_kwargs)

    plan = trace(wiring, (), {})
    finish_pending_work()
    # Keys are new for each call: a key made from a path would bring back the old result after the file has changed.
    token = uuid.uuid4().hex
    item = describe_item(args)
    # The first steps only stand for the Delayed arguments.
    keys: list[Any] = [delayed.key for delayed in inputs]
    tasks: dict[Any, Task] = {}
    for step in plan.steps[len(inputs) :]:
        key = f"{step.name}-{token}{len(keys):x}"
        run = partial(_run_step, step, item)
        tasks[key] = Task(key, run, *(TaskRef(keys[index]) for index in step.needs))
        keys.append(key)

    # dask drops the tasks that the output does not depend on, so a last one waits for every loose end.
    used = {index for step in plan.steps for index in step.needs}
    ends = sorted(set(range(len(keys))) - used | set(plan.output_needs))
    if not (tasks and isinstance(plan.output, Ref) and ends == [plan.output.index]):
        key = f"{runnable.__name__}-{token}"
        gather = partial(_gather, plan.output, ends)
        tasks[key] = Task(key, gather, *(TaskRef(keys[index]) for index in ends))
    return Delayed(key, HighLevelGraph.from_collections(key, tasks, inputs))


def _run_step(step: Step, item: str, *needed: Any) -> Any:
    with own_stream():
        return run_naming_failure(item, step, dict(zip(step.needs, needed, strict=True)))


def _gather(output: Any, indices: list[int], *results: Any) -> Any:
    return fill(output, dict(zip(indices, results, strict=True)))
