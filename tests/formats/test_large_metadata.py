"""Whatever is written to Parquet, plain pyarrow reads."""

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuflow as gf
from gpuflow.data import large_metadata
from tests.stored import samples


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(large_metadata, "_MAX_BYTES", 20)
    monkeypatch.setattr(large_metadata, "_PIECE_BYTES", 50)
    monkeypatch.setattr(large_metadata, "_NULL_CHUNK_ROWS", 2)


def same_tables(one, other):
    return one.to_pylist() == other.to_pylist() and one.schema.metadata == other.schema.metadata


def edgeless():
    return gf.Graph.from_edges([], [], row_ids=["a", "b"])


def test_every_type_comes_back_from_version_2(device, low_limit, tmp_path):
    for value in (*samples.values().values(), edgeless(), gf.match(edgeless())):
        table = pq.read_table(gf.write_parquet(value, tmp_path / "a.parquet"))
        original = json.loads(value.to_arrow().schema.metadata[b"gpuflow"])
        assert json.loads(table.schema.metadata[b"gpuflow"]) == {"type": original["type"], "version": 2}
        assert b"gpuflow_blocks" not in table.schema.metadata
        assert same_tables(type(value).from_arrow(table).to_arrow(), value.to_arrow())


def test_read_graph_takes_version_2(device, low_limit, tmp_path):
    for graph in (samples.values()["graph_labeled"], samples.values()["graph_rectangular"], edgeless()):
        path = gf.write_graph(graph, tmp_path / "a.parquet")
        assert "gpuflow_metadata" in pq.read_schema(path).names
        assert same_tables(gf.read_graph(path).to_arrow(), graph.to_arrow())


def test_rows_may_be_sorted_but_not_lost(low_limit, tmp_path):
    graph = samples.values()["graph"]
    table = pq.read_table(gf.write_parquet(graph, tmp_path / "a.parquet"))
    assert gf.Graph.from_arrow(table.take([3, 2, 1, 0])).row_ids.to_pylist() == ["a", "ü", "007"]
    for damaged in (table[1:], table.drop_columns("gpuflow_metadata")):
        with pytest.raises(gf.InputError, match="lost or gained part of its column"):
            gf.Graph.from_arrow(damaged)
    pq.write_table(table.drop_columns("gpuflow_metadata"), tmp_path / "b.parquet")
    with pytest.raises(gf.InputError, match="lost or gained part of its column"):
        gf.read_graph(tmp_path / "b.parquet")


def test_a_users_type_gets_its_metadata_back_beyond_pyarrows_limit(tmp_path):
    @dataclass(frozen=True, eq=False, repr=False)
    class Noted(gf.Value):
        numbers: np.ndarray
        note: bytes

        def summary(self):
            return {}

        def to_arrow(self):
            return pa.table({"number": self.numbers}, metadata={"note": self.note})

        @classmethod
        def from_arrow(cls, table, *, device=None):
            assert table.column_names == ["number"]
            return cls(table["number"].to_numpy(), table.schema.metadata[b"note"])

    for size, columns in ((64_000_000, 1), (101_000_000, 2)):
        note = b"0123456789" * (size // 10)
        table = pq.read_table(gf.write_parquet(Noted(np.arange(100), note), tmp_path / "a.parquet"))
        assert (table.num_columns, Noted.from_arrow(table).note == note) == (columns, True)
