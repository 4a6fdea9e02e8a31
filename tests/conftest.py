import importlib.util
import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from gpuflow.data.device import gpu_obstacle

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def runs_the_cuda_suite(config):
    return config.option.markexpr.startswith("cuda")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    # torch takes gigabytes, so it is no dependency of the tests. All its tests, also on the CPU, join the cuda suite.
    for item in items:
        if "torch" in item.fixturenames and runs_the_cuda_suite(config):
            item.add_marker("cuda")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and gpu_obstacle():
        pytest.skip("needs a GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request, monkeypatch):
    """Each back end in turn, which is also the default of readers and constructors."""
    monkeypatch.setenv("GPUFLOW_DEVICE", request.param)
    return request.param


@pytest.fixture
def torch(request):
    """The module. `pytest -m cuda` fails without a torch that can use the GPU, where other runs skip."""
    refuse = pytest.fail if runs_the_cuda_suite(request.config) else pytest.skip
    if not importlib.util.find_spec("torch"):
        refuse("needs torch")
    import torch

    if request.node.get_closest_marker("cuda") and not torch.cuda.is_available():
        refuse("needs a torch that can use the GPU")
    return torch


@pytest.fixture(scope="session")
def shared():
    """The folder of real data."""
    if not os.environ.get("GPUFLOW_SHARED"):
        pytest.skip("GPUFLOW_SHARED is not set")
    return Path(os.environ["GPUFLOW_SHARED"])


@pytest.fixture(scope="session")
def real_graphs(shared):
    """The manifest's entry for each real graph file, by its path."""
    folder = shared / "data/graphs"
    return {folder / entry["file"]: entry for entry in json.loads((folder / "manifest.json").read_text())}


@pytest.fixture(scope="session")
def structures(shared):
    """A function that gives, on a device, each real graph with what METIS and SciPy find in it."""
    import gpuflow as gf

    folder = shared / "data/graphs"
    known = json.loads((folder / "structure.json").read_text())["graphs"]
    graphs = [gf.read_graph(folder / name, device="cpu")._with(vertex_weights=None) for name in known]
    return lambda device: [(graph.to(device), each) for graph, each in zip(graphs, known.values(), strict=True)]
