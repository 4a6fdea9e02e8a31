import dask
import pytest

from tests.engine.clusters import started_by_hand


@pytest.fixture(scope="session")
def cpu_cluster(tmp_path_factory):
    with started_by_hand(tmp_path_factory.mktemp("cluster"), "cpu", "--memory-limit=1GiB") as client:
        yield client


@pytest.fixture
def client(cpu_cluster):
    """Makes batches run on two worker processes with two threads each."""
    cpu_cluster.wait_for_workers(2)
    with dask.config.set(scheduler=cpu_cluster):
        yield cpu_cluster


@pytest.fixture(params=["threads", "cluster"])
def anywhere(request, monkeypatch):
    """Makes batches run on four threads: those of this process, and then those of the cluster."""
    monkeypatch.setenv("GPUFLOW_DEVICE", "cpu")
    if request.param == "cluster":
        request.getfixturevalue("client")
    with dask.config.set(num_workers=4):
        yield request.param
