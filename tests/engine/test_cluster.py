"""Batches on the cluster that `gf.cluster()` starts."""

import os

import psutil
import pytest

import gpuflow as gf

pytestmark = pytest.mark.large


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture(scope="module")
def client(device):
    if device == "cuda":
        pytest.importorskip("dask_cuda")
    with gf.cluster(device=device, **({"n_workers": 1, "threads_per_worker": 2} if device == "cpu" else {})) as client:
        yield client


@gf.pipeline
def color_file(path):
    graph = gf.read_graph(path)
    return graph.device, graph.shape, graph.nnz, gf.verify(graph, gf.color(graph, effort=0))


def test_real_binary_files_are_colored_as_on_the_cpu(client, device, real_graphs):
    paths = [path for path in real_graphs if path.parent.name in ("galois", "ecl")]
    assert len(paths) >= 16
    for path, (ran_on, shape, entries, coloring) in zip(paths, color_file.map(paths).compute(), strict=True):
        expected = real_graphs[path]["expected"]
        assert (ran_on, shape, entries) == (device, (expected["rows"], expected["cols"]), expected["stored_entries"])
        assert coloring.count <= expected["max_degree"] + 1
        assert coloring.colors.tolist() == gf.color(gf.read_graph(path, device="cpu"), effort=0).colors.tolist()


def test_work_runs_on_workers_with_several_threads(client):
    pid = gf.stage(lambda item: os.getpid())
    assert {*pid.map(range(8)).compute(), pid.lazy(0).compute()} <= set(client.run(os.getpid).values()) - {os.getpid()}
    assert min(client.nthreads().values()) > 1


def test_failure_names_the_stage_and_the_item(client):
    with pytest.raises(gf.InputError, match=r"read_graph\(\) failed on item 0 .*missing\.egr"):
        color_file.map(["missing.egr"]).compute()


def test_listens_on_loopback_only(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    listening = [each.laddr.ip for one in processes for each in one.net_connections() if each.status == "LISTEN"]
    assert set(listening) == {"127.0.0.1"}
