"""Two `dask cuda worker` processes on one card, with little room on it.

compute-sanitizer prints reports here that are not faults of gpuflow: dask-cuda asks for a context before there is one,
one test runs out of memory on purpose, and another traps in a kernel.
"""

import os
import signal
import subprocess
import time

import dask
import pytest

import gpuflow as gf
from tests.engine.clusters import mark, marks, python, started_by_hand, wait_until
from tests.graphs import grid, random_graph

pytestmark = [pytest.mark.cuda, pytest.mark.large]


@pytest.fixture(scope="module")
def gpu_cluster(tmp_path_factory):
    pytest.importorskip("dask_cuda")
    with started_by_hand(tmp_path_factory.mktemp("cluster"), "cuda", "--device-memory-limit=1MB") as client:
        yield client


@pytest.fixture
def client(gpu_cluster):
    gpu_cluster.wait_for_workers(2)
    with dask.config.set(scheduler=gpu_cluster):
        yield gpu_cluster


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    return [gf.write_graph(random_graph(2000, 6000, seed), folder / f"{seed}.egr") for seed in range(24)]


@gf.pipeline
def solve(path):
    graph = gf.read_graph(path)
    return gf.color(graph, effort=0), gf.match(graph).size


def plain(results):
    return [(coloring.colors.tolist(), size) for coloring, size in results]


def test_results_agree_with_the_serial_ones(client, paths):
    results = solve.map(paths).compute()
    assert plain(results) == plain(map(solve, paths))
    assert set(results.timings["worker"].to_pylist()) == set(client.nthreads())
    assert set(results.timings["device"].to_pylist()) == {"cuda"}
    assert {coloring.device for coloring, _ in results} == {"cpu"}


def test_values_go_from_gpu_to_gpu(client):
    graphs = [grid(9, side).to("cuda") for side in (2, 3)]
    results = gf.transpose.map(graphs).compute(keep_on_device=True)
    assert [(graph.device, graph.to_arrow()) for graph in results] == [("cuda", graph.to_arrow()) for graph in graphs]


def test_values_spill_and_come_back(client, tmp_path):
    graph = grid(150, 150)
    path = gf.write_graph(graph, tmp_path / "grid.egr")
    held = client.compute([gf.read_graph.lazy(path) for _ in range(12)])
    wait_until(lambda: all(future.done() for future in held))
    places = client.run(lambda dask_worker: (len(dask_worker.data.device), len(dask_worker.data.host)))
    on_device, on_host = map(sum, zip(*places.values(), strict=True))
    assert 0 < on_device <= 2 * (1_000_000 // graph.nbytes) < 12 <= on_device + on_host
    for coloring in client.gather([client.submit(gf.color, each, effort=0) for each in held]):
        assert (coloring.device, coloring.colors.tolist()) == ("cuda", gf.color(graph, effort=0).colors.tolist())


WITHOUT_GPU = """
import sys, distributed, gpuflow as gf
with distributed.Client(sys.argv[1]):
    results = gf.read_graph.map(sys.argv[2:]).compute()
    print(results.timings["device"][0], results[0].device, gf.read_graph.lazy(sys.argv[2]).compute().device)
"""


def test_client_needs_no_gpu(client, paths):
    command = ["-c", WITHOUT_GPU, client.scheduler.address, paths[0]]
    # Not "": compute-sanitizer drops empty variables from the environment of a child.
    with python(*command, env={"CUDA_VISIBLE_DEVICES": "-1"}, stdout=subprocess.PIPE) as process:
        assert process.stdout.read().split() == ["cuda", "cpu", "cpu"]


def test_item_too_large_for_the_card_fails_after_a_second_try(client, tmp_path):
    @gf.stage
    def allocate(size):
        import cupy

        mark(tmp_path, size)
        return int(cupy.ones(size, "uint8").sum())

    results = allocate.map([1, 2**44, 2, 3]).compute(on_error="record")
    assert (results, marks(tmp_path)) == ([1, None, 2, 3], [1, 2, 3, 2**44, 2**44])
    assert "out of memory" in str(results.failures[0].error).lower()


def test_worker_killed_in_the_middle_loses_nothing(client, paths, tmp_path):
    @gf.stage
    def perhaps_die(path):
        time.sleep(0.02)
        if path == paths[10] and not marks(tmp_path):
            mark(tmp_path, os.getpid())
            os.kill(os.getpid(), signal.SIGKILL)
        return path

    results = gf.pipeline(lambda path: solve(perhaps_die(path))).map(paths).compute()
    assert (plain(results), len(marks(tmp_path))) == (plain(map(solve, paths)), 1)


def test_fault_in_a_kernel_fails_one_item_and_restarts_its_worker(client):
    @gf.stage
    def perhaps_trap(item):
        import cupy

        if item == 3:
            cupy.RawKernel('extern "C" __global__ void fault() { __trap(); }', "fault")((1,), (1,), ())
        return item

    add_up = gf.stage(lambda item: int(__import__("cupy").ones(item).sum()))
    results = gf.pipeline(lambda item: add_up(perhaps_trap(item))).map(range(12)).compute(on_error="record")
    assert results == [0, 1, 2, None, *range(4, 12)]
    assert [(failure.item, failure.stage) for failure in results.failures] == [(3, "perhaps_trap")]
    again = add_up.map(range(8)).compute()
    assert (again, len(set(again.timings["worker"].to_pylist()))) == (list(range(8)), 2)
