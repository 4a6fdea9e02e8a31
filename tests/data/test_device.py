import functools
import pickle
import sys
import warnings
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

import gpuflow as gf
from gpuflow.data import device as devices
from tests.graphs import entries_of, from_pairs, random_graph


@pytest.fixture
def driver_without_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr("shutil.which", lambda name: f"/usr/bin/{name}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.delenv("GPUFLOW_DEVICE", raising=False)
    for name in ("gpu_obstacle", "_automatic_device"):
        monkeypatch.setattr(devices, name, functools.cache(getattr(devices, name).__wrapped__))


def test_asking_for_a_missing_gpu_says_what_to_install(driver_without_cupy):
    with pytest.raises(gf.GpuflowError, match=r"CuPy is not installed.*cuda13"):
        from_pairs([], device="cuda")


def test_auto_warns_once_of_a_gpu_that_it_cannot_use(driver_without_cupy):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [from_pairs([]).device for _ in range(2)] == ["cpu", "cpu"]
    assert ["runs on the CPU" in str(warning.message) for warning in caught] == [True]


@pytest.mark.parametrize(("capability", "chosen"), [("61", "cpu"), ("70", "cpu"), ("75", "cuda"), ("120", "cuda")])
def test_auto_takes_no_gpu_older_than_turing(driver_without_cupy, monkeypatch, capability, chosen):
    runtime, card = SimpleNamespace(getDeviceCount=lambda: 1), SimpleNamespace(compute_capability=capability)
    monkeypatch.setitem(
        sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(runtime=runtime, Device=lambda: card))
    )
    with pytest.warns(UserWarning, match="Turing") if chosen == "cpu" else nullcontext():
        assert devices.resolve_device() == chosen


def test_an_unknown_device_is_named(monkeypatch):
    with pytest.raises(gf.InputError, match="device is 'gpu'"):
        from_pairs([], device="gpu")
    monkeypatch.setenv("GPUFLOW_DEVICE", "tpu")
    with pytest.raises(gf.InputError, match="GPUFLOW_DEVICE is 'tpu'"):
        from_pairs([])


def test_values_survive_moving_and_pickling(device):
    graph = random_graph(50, 200)
    assert graph.to(device) is graph
    for copy in (graph.to("cpu").to(device), pickle.loads(pickle.dumps(graph))):
        assert (copy.device, entries_of(copy)) == (device, entries_of(graph))


@pytest.mark.cuda
@pytest.mark.parametrize("count", [0, 1, 2**21, 2**21 + 1, 5 * 2**21 + 3])
def test_a_transfer_of_several_chunks_arrives_whole(count):
    host = np.arange(2 * count, dtype=">i4")[::2]
    there = devices.to_device(host, "cuda")
    assert np.array_equal(there.get(), host)
    assert np.array_equal(devices.to_host(there + 1), host + 1)
    assert np.array_equal(devices.to_host(there[::-1]), host[::-1])
