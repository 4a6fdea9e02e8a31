import time

import pytest

import gpuflow as gf
from tests.graphs import grid


@gf.stage
def affine(x: int, slope: int = 1, offset: int = 0, *, sign: int = 1) -> int:
    return sign * (slope * x + offset)


def test_order_is_that_of_the_input():
    slow_first = gf.stage(lambda number: time.sleep(0.02 * (number < 2)) or number)
    assert list(slow_first.map(range(300)).compute()) == list(range(300))


def test_tuples_are_spread_and_other_arguments_shared():
    assert list(affine.map([(1, 2), (3, 4)], 10, sign=-1).compute()) == [-12, -22]
    assert list(affine.map((x for x in (1, 2)), 3).compute()) == [3, 6]


def test_empty_batch():
    results = affine.map([]).compute()
    assert (len(results), len(results.failures), results.to_arrow().num_rows) == (0, 0, 0)


def test_batch_must_be_a_collection():
    with pytest.raises(gf.WiringError, match="needs a collection"):
        affine.map(3)


def test_nothing_runs_before_compute_and_all_runs_again_with_each():
    calls = []
    batch = gf.stage(lambda item: calls.append(item)).map([1, 2])
    assert not calls
    batch.compute()
    batch.compute()
    assert sorted(calls) == [1, 1, 2, 2]


def test_results_come_to_the_host(device):
    graphs = [grid(3, side) for side in range(1, 9)]
    for graph, coloring in zip(graphs, gf.color.map(graphs).compute(), strict=True):
        assert coloring.device == "cpu"
        assert coloring.colors.tolist() == gf.color(graph).colors.tolist()


def test_rows_join_into_one_table():
    table = gf.summarize.map([grid(2, 2), grid(3, 3)]).compute().to_arrow()
    assert table["rows"].to_pylist() == [4, 9]
