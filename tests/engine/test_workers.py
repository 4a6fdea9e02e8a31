"""Workers that differ, that retire, and that have less memory than the machine."""

import os
import threading
from contextlib import contextmanager

import dask
import distributed
import pytest

import gpuflow as gf
from gpuflow.engine.batch import threads
from gpuflow.engine.batch.item_run import is_out_of_memory
from tests.engine.clusters import present, wait_until

pytestmark = pytest.mark.timeout(60)


@gf.stage
def worker_name(item):
    return distributed.get_worker().name


@contextmanager
def client_of(*workers):
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    options = [loopback | {"nthreads": 1} | each for each in workers]
    specs = {name: {"cls": distributed.Worker, "options": each} for name, each in enumerate(options)}
    scheduler = {"cls": distributed.Scheduler, "options": loopback | {"port": 0}}
    with distributed.SpecCluster(specs, scheduler) as cluster, distributed.Client(cluster) as client:
        yield client


def test_annotations_choose_the_workers():
    with client_of({}, {"resources": {"GPU": 1}}, {"resources": {"GPU": 0.5}}):
        with dask.annotate(resources={"GPU": 1}):
            assert worker_name.map(range(6)).compute() == [1] * 6
            batch = worker_name.map(range(6))
        assert batch.compute() == [1] * 6
        with dask.annotate(workers=[2]):
            assert worker_name.map(range(6)).compute() == [2] * 6
        with dask.annotate(resources={"TPU": 1}), pytest.raises(gf.GpuflowError, match=r"none meets .*TPU"):
            worker_name.map(range(6)).compute()


def test_an_item_is_not_blamed_for_workers_that_retire(tmp_path):
    @gf.stage
    def long(item, folder):
        (folder / f"{distributed.get_worker().name}.worker").touch()
        wait_until((folder / "finish").exists)
        return item

    def scale_down():
        try:
            for _ in range(3):
                wait_until(lambda: any(tmp_path.glob("*.worker")), 20)
                (mark,) = tmp_path.glob("*.worker")
                mark.unlink()
                client.retire_workers([cluster.workers[int(mark.stem)].address], close_workers=False)
        finally:
            (tmp_path / "finish").touch()

    with client_of({}, {}, {}, {}) as client:
        cluster = client.cluster
        (retiring := threading.Thread(target=scale_down)).start()
        assert long.map([7], tmp_path).compute() == [7]
        retiring.join()


def test_a_cluster_without_processes_keeps_to_its_device(device, monkeypatch):
    monkeypatch.delenv("GPUFLOW_DEVICE")
    where = gf.stage(lambda item: (gf.Graph.from_edges([0], [item]).device, os.getpid(), distributed.get_worker().ip))
    with gf.cluster(processes=False, device=device):
        assert where.map([1, 2, 3]).compute() == [(device, os.getpid(), "127.0.0.1")] * 3
    assert "GPUFLOW_DEVICE" not in os.environ


@pytest.mark.parametrize(
    "files",
    [
        {"proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": "4096"},
        {"proc/self/cgroup": "0::/job/step", "sys/fs/cgroup/job/memory.max": "4096", "sys/fs/cgroup/memory.max": "max"},
        {"proc/self/cgroup": "4:memory:/docker/1f\n3:cpu:/", "sys/fs/cgroup/memory/memory.limit_in_bytes": "4096"},
    ],
    ids=["container", "job", "version 1"],
)
def test_the_limit_of_a_control_group_is_found(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert threads._cgroup_limits(tmp_path) == [4096]


def test_the_window_follows_the_memory_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(threads, "_cgroup_limits", lambda root: [1 << 30])
    for name in "abcd":
        with (tmp_path / f"{name}.bin").open("wb") as file:
            file.truncate(200 << 20)  # Two exceed a quarter of the limit.

    @gf.stage
    def count(path):
        with present(tmp_path) as running:
            threading.Event().wait(0.1)
            return running()

    with dask.config.set(num_workers=4):
        assert count.map(tmp_path / "*.bin").compute() == [1] * 4


@pytest.mark.parametrize(
    "text",
    [
        "std::bad_alloc: out_of_memory: CUDA error at cuda_memory_resource.hpp",
        "RMM failure at: pool_memory_resource.hpp:276: Maximum pool size exceeded",
        "cudaErrorMemoryAllocation",
        "CUSPARSE_STATUS_ALLOC_FAILED",
    ],
)
def test_other_libraries_words_for_out_of_memory_get_another_try(text):
    errors = [RuntimeError(text)]

    @gf.stage
    def once(item):
        if errors:
            raise ValueError("the step failed") from errors.pop()
        return item

    assert once.map([1]).compute() == [1]
    assert not is_out_of_memory(RuntimeError("an illegal memory access was encountered"))
