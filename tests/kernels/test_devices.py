"""Work goes to the GPU that holds the arrays. The GPUs here are stand-ins."""

import numpy as np
import pytest

import gpuflow as gf
from gpuflow.kernels.runtime import devices
from tests.kernels import stand_in


@pytest.fixture
def cupy(monkeypatch):
    monkeypatch.setattr(devices, "_has_one_gpu", False)
    with stand_in.installed(gpus=2) as module:
        yield module


def vector(gpu, values=(1, 0)):
    with stand_in.Device(gpu):
        return stand_in.on_gpu(np.array(values, np.int32))


def graph_on(gpu):
    return gf.Graph.from_csr(vector(gpu, [0, 1, 2]), vector(gpu), device="cuda")


@gf.stage
def current_gpu(*values, **options):
    return stand_in.STATE.current


def test_a_stage_runs_on_the_gpu_of_its_arguments(cupy):
    graph = graph_on(1)
    assert [current_gpu(each) for each in (vector(1), graph, [graph] * 50, (3, {"a": graph}))] == [1] * 4
    assert current_gpu(np.zeros(2), batch=vector(1)) == 1
    assert stand_in.STATE.current == 0
    with cupy.cuda.Device(1):
        assert (current_gpu(vector(0)), current_gpu(np.zeros(2))) == (0, 1)


def test_launches_and_results_follow_the_input(cupy):
    matching = gf.match(graph_on(1))
    assert (matching.row_to_col.gpu, stand_in.STATE.current) == (1, 0)
    assert "search" in stand_in.STATE.launched


def test_methods_allocate_on_the_gpu_of_their_value(cupy):
    assert gf.Permutation._assemble(order=vector(1)).inverse.gpu == 1
    coloring = gf.Coloring._assemble(colors=vector(1), count=2, ids=None, kind="vertices")
    assert coloring.seed_matrix().gpu == 1


def test_arrays_on_two_gpus_are_refused(cupy):
    with pytest.raises(gf.InputError, match=r"reorder\(\) got arrays on GPU 0 and GPU 1"):
        gf.reorder(graph_on(0), gf.Permutation._assemble(order=vector(1)))
    with pytest.raises(gf.InputError, match=r"Graph.from_edges\(\) got arrays on GPU 0 and GPU 1"):
        gf.Graph.from_edges(vector(0), vector(1), device="cuda")
    with pytest.raises(gf.InputError, match=r"Matching\(\) got arrays on GPU 0 and GPU 1"):
        gf.Matching(vector(0), vector(1))


def test_the_device_is_restored_after_an_error(cupy):
    with pytest.raises(gf.InputError, match="effort"):
        gf.color(graph_on(1), effort=9)
    assert stand_in.STATE.current == 0


def test_a_list_that_holds_itself_is_no_obstacle(cupy):
    items = [vector(1)]
    items.append(items)
    assert current_gpu(items) == 1


@pytest.mark.cuda
def test_real_gpu_arrays_are_found():
    import cupy

    graph = gf.Graph.from_edges([0], [1], device="cuda")
    for value in (cupy.zeros(2), graph, graph.to_cupy()):
        found = set()
        devices._find_gpus([value], found, 2)
        assert found == {cupy.cuda.runtime.getDevice()}
