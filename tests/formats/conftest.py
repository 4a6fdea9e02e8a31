import pytest


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a small file go the way of a large one: in many blocks, on several threads."""
    monkeypatch.setattr("gpuflow.formats.text.blocks.IN_FLIGHT_BYTES", 21)
    monkeypatch.setattr("gpuflow.formats.text.blocks.PEEK_BYTES", 3)
    monkeypatch.setattr("gpuflow.formats.graphs.registry._HEAD_BYTES", 5)
    monkeypatch.setattr("gpuflow.data.builders._MIN_BATCH", 4)
    monkeypatch.setattr("gpuflow.formats.graphs.edges._FEW", 0)
    monkeypatch.setattr("gpuflow.formats.graphs.matrix_market._MIN_SCIPY_ENTRIES", 1)
    monkeypatch.setattr("pyarrow.cpu_count", lambda: 3)


@pytest.fixture(autouse=True)
def built_on_the_gpu(monkeypatch):
    """Small files go the way of large ones here. The tests of batches and commands take them through the host."""
    monkeypatch.setattr("gpuflow.formats.graphs.registry.SMALL_TEXT_BYTES", 0)
    monkeypatch.setattr("gpuflow.formats.graphs.registry.SMALL_BINARY_BYTES", 0)


@pytest.fixture
def on_the_host(monkeypatch):
    monkeypatch.setenv("GPUFLOW_DEVICE", "cpu")
