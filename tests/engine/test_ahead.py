import threading

import dask
import numpy as np
import pytest

import gpuflow as gf
from gpuflow.engine.batch.items import plan_item
from gpuflow.engine.batch.task import Job, run_task
from gpuflow.kernels.runtime.program import Program

crews = []


@gf.stage
def scale(number: int, *, factor: int = 2) -> int:
    return _scale_each([number], factor=factor)[0]


@scale._joins(lambda number, factor: isinstance(number, int) and number < 100 and factor < 10)
def _scale_each(numbers, *, factor):
    crews.append(numbers)
    if 13 in numbers:
        raise gf.InputError("unlucky")
    if 66 in numbers and len(numbers) > 1:
        raise OSError("no joint form today")
    return [number * factor for number in numbers]


def one_task(runnable, entries, *, keep_on_device=True, **options):
    crews.clear()
    plans = [(place, plan_item(runnable, place, entry, (), options).plan) for place, entry in enumerate(entries)]
    return run_task(Job("test", [], False, keep_on_device, None), plans, "local").outcomes


def test_items_that_suit_share_one_call_and_keep_their_places_and_timings():
    outcomes = one_task(scale, [1, 200, 3, 4], factor=5)
    assert [outcome.result for outcome in outcomes] == [5, 1000, 15, 20]
    assert crews == [[1, 3, 4], [200]]
    assert [[(row.item, row.stage) for row in each.timings] for each in outcomes] == [[(n, "scale")] for n in range(4)]


def test_only_steps_with_equal_options_and_ready_inputs_are_joined():
    @gf.pipeline
    def twice(number):
        return scale(scale(number, factor=3 + number % 2))

    assert [outcome.result for outcome in one_task(twice, [1, 2, 3, 4])] == [8, 12, 24, 24]
    assert crews == [[1, 3], [2, 4], [4], [6], [12], [12]]


def test_a_joint_call_that_fails_blames_only_the_item_at_fault():
    outcomes = one_task(scale, [12, 13, 14])
    assert [outcome.result for outcome in outcomes] == [24, None, 28]
    assert [outcome.failure and outcome.failure.stage for outcome in outcomes] == [None, "scale", None]


def test_options_that_do_not_suit_are_not_joined():
    assert [outcome.result for outcome in one_task(scale, [1, 2], factor=10)] == [10, 20]
    assert crews == [[1], [2]]


def test_a_joint_form_that_breaks_is_reported_once_and_costs_no_result(caplog):
    with dask.config.set(scheduler="sync"):
        assert scale.map([66] * 500).compute(keep_on_device=True) == [132] * 500
    assert caplog.text.count("goes on without sharing launches: OSError('no joint form today')") == 1


def test_no_single_item_is_blamed_when_a_joint_call_ruins_the_context(monkeypatch):
    monkeypatch.setattr("gpuflow.engine.batch.task.has_sticky_error", lambda: True)
    assert one_task(scale, [1, 66]) == []


def test_a_slow_stage_after_a_joint_one_has_several_threads_from_the_start():
    both = threading.Barrier(2, timeout=60)
    meet = gf.stage(lambda number: (both.wait(), number)[1])
    assert gf.pipeline(lambda number: meet(scale(number))).map([1, 2]).compute() == [2, 4]


def test_a_batch_joins_quick_items():
    crews.clear()
    with dask.config.set(scheduler="sync"):
        assert scale.map([1] * 500).compute(keep_on_device=True) == [2] * 500
    assert max(map(len, crews)) > 1


def assorted_graphs(count):
    """Empty and tiny, sparse and dense, with hubs, one-way edges and ids."""
    rng = np.random.default_rng(count)
    for number in range(count):
        vertices = int(rng.choice([0, 1, 7, 300, 5000, 30_000] if count < 100 else [0, 5, 40, 300]))
        edges = (rng.random((2, vertices * int(rng.choice([0, 1, 4, 9])))) ** rng.choice([1, 3]) * vertices).astype(int)
        ids = np.arange(vertices) * 3 if number % 5 == 0 else None
        graph = gf.Graph.from_edges(*edges, shape=(vertices, vertices), row_ids=ids, device="cpu")
        yield gf.simplify(graph, symmetric=True, drop_loops=True)._with() if number % 3 else graph


@gf.pipeline
def color_and_match(graph, *, effort):
    return gf.color(graph, effort=effort, seed=3), gf.match(graph)


@pytest.mark.cuda
@pytest.mark.parametrize("keep_on_device", [False, True])
@pytest.mark.parametrize(("count", "effort"), [(30, 0), (30, 1), pytest.param(700, 1, marks=pytest.mark.large)])
def test_graphs_that_share_launches_get_the_results_of_the_cpu(count, effort, keep_on_device, monkeypatch):
    launch_crew, launched = Program.launch_crew, set()

    def spy(program, name, *args, **options):
        launched.add(name)
        launch_crew(program, name, *args, **options)

    monkeypatch.setattr(Program, "launch_crew", spy)
    monkeypatch.setattr("gpuflow.engine.batch.task.LONGEST_TASK_SECONDS", 1000)
    graphs = list(assorted_graphs(count))
    on_gpu = [graph.to("cuda") for graph in graphs]
    outcomes = one_task(color_and_match, on_gpu, keep_on_device=keep_on_device, effort=effort)
    assert launched >= {"inspect", "sweep", "first_matching", "search"}
    assert effort == 0 or launched >= {"move_pair", "move_groups"}
    for graph, outcome in zip(graphs, outcomes, strict=True):
        coloring, matching = outcome.result
        assert coloring.device == matching.device == ("cuda" if keep_on_device else "cpu")
        assert coloring.to_arrow() == gf.color(graph, effort=effort, seed=3).to_arrow()
        assert gf.verify(graph, matching.to("cpu")).size == gf.match(graph).size
