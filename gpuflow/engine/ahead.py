"""Running ahead, in one call for many items of a task, those steps whose stage has a joint form.

Only steps that need no other are taken. Their inputs are in memory already, which bounds the results that are held, and
nothing is lost if their item never runs.
"""

import time
from collections import defaultdict
from typing import Any, NamedTuple

from gpuflow.data.value import on_host_together
from gpuflow.engine.plan import Plan, Step
from gpuflow.engine.stage import Stage
from gpuflow.errors import GpuflowError


class Early(NamedTuple):
    """A step's result, and its share of the time of the joint call."""

    result: Any
    start: float
    seconds: float


def run_ahead(plans: list[Plan], keep_on_device: bool) -> list[dict[int, Early]]:
    """For each plan the steps that are done, by their `id`."""
    calls: dict[tuple[Any, ...], list[tuple[Step, dict[int, Early]]]] = defaultdict(list)
    done: list[dict[int, Early]] = [{} for _ in plans]
    for plan, early in zip(plans, done, strict=True):
        for index, step in enumerate(plan.steps):
            joint: Any = isinstance(step.function, Stage) and step.function._joint
            plain = joint and len(step.args) == 1 and all(type(each) in (int, bool) for each in step.kwargs.values())
            if joint and plain and joint.suits(step.args[0]):
                leaves = index in plan.output_needs and not any(index in later.needs for later in plan.steps)
                calls[joint, leaves and not keep_on_device, *step.kwargs.items()].append((step, early))
    for (joint, to_host, *options), steps in calls.items():
        if len(steps) < 2:
            continue
        start, clock = time.time(), time.perf_counter()
        try:
            results = joint.run([step.args[0] for step, _ in steps], **dict(options))
            results = on_host_together(results) if to_host else results
        except (GpuflowError, MemoryError, RuntimeError):  # Alone, each item will succeed or take its own blame.
            continue
        share = (time.perf_counter() - clock) / len(steps)
        for place, ((step, early), result) in enumerate(zip(steps, results, strict=True)):
            early[id(step)] = Early(result, start + place * share, share)
    return done
