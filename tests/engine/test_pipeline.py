"""A pipeline means the same whether it runs now, as a dask graph or over a batch."""

import re
import weakref
from collections import OrderedDict
from dataclasses import dataclass
from typing import NamedTuple

import dask
import numpy as np
import pytest
from dask.delayed import Delayed
from dask.task_spec import Task
from dask.utils import key_split

import gpuflow as gf
from tests.graphs import grid


@pytest.fixture(params=["now", "lazy", "map"])
def run(request):
    return {
        "now": lambda runnable, item: runnable(item),
        "lazy": lambda runnable, item: runnable.lazy(item).compute(),
        "map": lambda runnable, item: runnable.map([item]).compute()[0],
    }[request.param]


@gf.stage
def add(left: int, right: int = 1) -> int:
    return left + right


@gf.pipeline
def survey(path):
    graph = gf.read_graph(path)
    return gf.summarize(graph, gf.color(graph))


def test_branch_and_join(run, device, tmp_path):
    graph = grid(4, 5)
    row = run(survey, gf.write_graph(graph, tmp_path / "grid.egr")).to_pylist()[0]
    assert (row["rows"], row["entries"], row["colors"]) == (20, 62, gf.color(graph).count)


def test_reused_result_is_computed_once(run):
    calls = []
    note = gf.stage(lambda number: calls.append(number) or number)
    assert run(gf.pipeline(lambda number: add(once := note(number), once)), 4) == 8
    assert calls == [4]


def test_stage_whose_result_is_not_returned_still_runs(run, tmp_path):
    @gf.pipeline
    def wired(graph):
        coloring = gf.color(graph)
        gf.write_parquet(coloring, tmp_path / "colors.parquet")
        return coloring

    assert isinstance(run(wired, grid(2, 2)), gf.Coloring)
    assert (tmp_path / "colors.parquet").exists()


def test_fields_methods_and_indexing_are_steps(run, device):
    @gf.pipeline
    def wired(graph):
        coloring = gf.color(graph)
        return add(coloring.count, graph.nnz), coloring.permutation.order.tolist(), gf.transpose(graph).shape[0]

    graph = grid(3, 3)
    coloring = gf.color(graph)
    assert run(wired, graph) == (coloring.count + 24, coloring.permutation.order.tolist(), 9)


class Pair(NamedTuple):
    low: int
    high: int


@dataclass(frozen=True)
class Box:
    content: object


def test_results_inside_containers(run):
    @gf.pipeline
    def wired(number):
        more = add(number)
        return {"pair": Pair(number, more), "box": Box([more]), "sum": gf.stage(sum)([more, 5]), 0: OrderedDict(a=more)}

    assert run(wired, 1) == {"pair": Pair(1, 2), "box": Box([2]), "sum": 7, 0: OrderedDict(a=2)}


def test_pipelines_nest_and_stages_may_call_them(run):
    twice = gf.pipeline(lambda number: add(add(number)))
    inside_stage = gf.stage(lambda number: twice(number) * 10)
    assert run(gf.pipeline(lambda number: inside_stage(twice(number))), 0) == 40


def test_pipeline_without_stages(run):
    assert run(gf.pipeline(lambda number: number), 3) == 3


def test_arguments_that_look_like_dask_tasks_stay_data(run):
    assert run(gf.stage(lambda value: value), [(len, "abc")]) == [(len, "abc")]


def test_failure_names_the_stage_and_the_item(run, tmp_path):
    (tmp_path / "bad.egr").write_bytes(b"\x01" * 5)
    with pytest.raises(gf.InputError, match=r"read_graph\(\) failed on .*bad\.egr"):
        run(survey, tmp_path / "bad.egr")


def test_failure_keeps_its_type_and_arguments(run):
    with pytest.raises(KeyError, match=r"getitem\(\) failed on .*7") as caught:
        run(gf.pipeline(lambda key: gf.stage(lambda: {})()[key]), 7)
    assert caught.value.args == (7,)


def test_result_is_dropped_after_its_last_use():
    made = []

    @gf.stage
    def make():
        array = np.zeros(3)
        made.append(weakref.ref(array))
        return array

    is_dropped = gf.stage(lambda size: made[0]() is None)
    assert gf.pipeline(lambda: is_dropped(make().size))()


def test_lazy_is_one_flat_task_for_each_stage():
    lazy = survey.lazy("not yet read.egr")
    assert isinstance(lazy, Delayed)
    assert sorted(map(key_split, lazy.dask)) == ["color", "read_graph", "summarize"]
    assert len(lazy.dask.layers) == 1
    assert all(isinstance(task, Task) for task in lazy.dask.values())


def test_lazy_takes_and_feeds_other_delayed_values():
    three = dask.delayed(len)("abc")
    chained = add.lazy(add.lazy(three, right=three), three)
    assert dask.compute(chained + 1, gf.stage(sum).lazy([three, chained])) == (10, 12)
    assert gf.pipeline(lambda number: number).lazy(three).compute() == 3


def test_lazy_checks_a_delayed_argument_when_it_arrives():
    with pytest.raises(gf.WiringError, match="needs int, but got str"):
        add.lazy(dask.delayed(str)(1)).compute()


def test_lazy_chain_of_thousands():
    @gf.pipeline
    def chain(number):
        for _ in range(2000):
            number = add(number)
        return number

    assert chain.lazy(0).compute(scheduler="sync") == 2000


def test_each_lazy_call_has_its_own_keys():
    assert not set(survey.lazy("a.egr").dask) & set(survey.lazy("a.egr").dask)


def test_lazy_is_drawn_under_the_names_of_the_stages():
    pytest.importorskip("graphviz")
    from dask.dot import to_graphviz

    labels = re.findall(r"label=(\w+)", to_graphviz(survey.lazy("a.egr").dask).source)
    assert sorted(labels) == ["color", "read_graph", "summarize"]
