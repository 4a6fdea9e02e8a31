"""Running ahead, in one call for many items of a task, those steps whose stage has a joint form.

Only steps that need no other are taken. Their inputs are in memory already, which bounds the results that are held, and
nothing is lost if their item never runs.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from gpuflow.data.value import on_host_together
from gpuflow.engine.trace.plan import Plan, Step
from gpuflow.engine.trace.stage import Joint, Runnable


class Early(NamedTuple):
    """A step's result, and its share of the time of the joint call."""

    result: Any
    start: float
    seconds: float


def joint_steps(plan: Plan) -> Iterator[tuple[int, Step, Joint]]:
    """The steps that could be part of a joint call, with their indices."""
    for index, step in enumerate(plan.steps):
        joint = getattr(step.function, "_joint", None)
        plain = len(step.args) == 1 and all(type(option) in (int, bool) for option in step.kwargs.values())
        if plain and isinstance(joint, Joint) and joint.suits(step.args[0], **step.kwargs):
            yield index, step, joint


def is_wholly_joint(plan: Plan) -> bool:
    return 0 < len(list(joint_steps(plan))) == sum(isinstance(step.function, Runnable) for step in plan.steps)


def run_ahead(plans: list[Plan], keep_on_device: bool) -> list[dict[int, Early]]:
    """For each plan the steps that are done, by their `id`."""
    calls: dict[tuple[Any, ...], list[tuple[Step, dict[int, Early]]]] = defaultdict(list)
    done: list[dict[int, Early]] = [{} for _ in plans]
    for plan, early in zip(plans, done, strict=True):
        needed = {index for step in plan.steps for index in step.needs}
        for index, step, joint in joint_steps(plan):
            to_host = not keep_on_device and index in plan.output_needs and index not in needed
            calls[joint, to_host, *step.kwargs.items()].append((step, early))
    for (joint, to_host, *options), steps in calls.items():
        if len(steps) < 2:
            continue
        start, clock = time.time(), time.perf_counter()
        results = joint.run([step.args[0] for step, _ in steps], **dict(options))
        results = on_host_together(results) if to_host else results
        share = (time.perf_counter() - clock) / len(steps)
        for place, ((step, early), result) in enumerate(zip(steps, results, strict=True)):
            early[id(step)] = Early(result, start + place * share, share)
    return done
