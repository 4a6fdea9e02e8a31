"""A batch traces its pipeline once only where that cannot be told from tracing every item."""

import itertools
from pathlib import Path

import pytest

import gpuflow as gf
from gpuflow import pipelines
from gpuflow.engine.batch.items import plan_items
from gpuflow.engine.trace.template import Template
from gpuflow.engine.trace.tracer import trace

NUMBERS = itertools.count()
TOTAL = 0


@gf.stage
def echo(*parts, **named):
    return parts, named


@gf.stage
def appended(values, value):
    values.append(value)
    return values


@gf.pipeline
def passes_on(name, *, tag=None):
    first = echo(name, {"name": name, "tag": [tag]}, key=(name, 1))
    return name, [first[0], echo(first, tag) if tag is not None else None]


def counts_in_a_global(name):
    global TOTAL
    TOTAL += 1
    return echo(TOTAL)


def imports(name):
    import uuid

    return echo(uuid.uuid4())


def catches(name):
    try:
        return echo(name + "!")
    except:  # noqa: E722
        return echo()


@pytest.mark.parametrize("runnable", [passes_on, echo, pipelines.survey])
def test_a_template_gives_the_plans_of_tracing(runnable):
    names = ["a", "b", Path("c"), "d", Path("e")]
    items = list(plan_items(runnable, names, (), {}))
    assert [isinstance(item.wiring, Template) for item in items] == [False, True, False, True, True]
    assert [item.plan for item in items] == [trace(runnable, (name,), {}) for name in names]


@pytest.mark.parametrize(
    "wiring",
    [
        lambda name: echo(f"{name}.out"),
        lambda name: echo(f"{name!r}"),
        lambda name: echo(name.upper()),
        lambda name: echo(1) if name == "b" else echo(2),
        lambda name: echo(1) if name in {"b", "c"} else echo(2),
        lambda name: echo(1) if name else echo(2),
        lambda name: echo(type(name) is str and name == "b"),
        lambda name: echo(name.__class__),
        lambda name: echo(name)[:name],
        lambda name: echo(next(NUMBERS)),
        lambda name: echo(NUMBERS.__next__()),
        lambda name, log=[]: echo(log.append(name)),
        counts_in_a_global,
        imports,
        catches,
    ],
)
def test_a_pipeline_that_may_differ_by_item_is_traced_for_each(wiring):
    inner = gf.pipeline(wiring)
    for runnable in (inner, gf.pipeline(lambda name: inner(name))):
        assert not any(isinstance(item.wiring, Template) for item in plan_items(runnable, ["a", "b"], (), {}))


def test_items_share_no_container():
    assert gf.pipeline(lambda n: appended([], n)).map(range(4)).compute() == [[0], [1], [2], [3]]


def test_an_item_of_another_type_is_checked():
    with pytest.raises(gf.WiringError, match="needs str or PathLike, but got int 3"):
        pipelines.survey.map(["a", "b", 3])
