import pytest


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a small file go the way of a large one: in many blocks, on several threads."""
    monkeypatch.setattr("gpuflow.formats.text.blocks.IN_FLIGHT_BYTES", 21)
    monkeypatch.setattr("gpuflow.formats.text.blocks.PEEK_BYTES", 3)
    monkeypatch.setattr("gpuflow.formats.graphs.registry._HEAD_BYTES", 5)
    monkeypatch.setattr("gpuflow.data.builders._MIN_BATCH", 4)
    monkeypatch.setattr("pyarrow.cpu_count", lambda: 3)
