from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuflow as gf
from tests.graphs import clique


def test_summarize_gives_one_row_and_numbers_repeated_names(device):
    graph = clique(3)
    coloring = gf.color(graph)
    table = gf.summarize(Path("007.gr"), graph, coloring, coloring, {"mean": np.float64(1.5)}, pa.table({"rows": [9]}))
    assert table.to_pylist() == [
        {"file": "007.gr", "rows": 3, "cols": 3, "entries": 6, "colors": 3, "colors_2": 3, "mean": 1.5, "rows_2": 9}
    ]


def test_summarize_refuses_a_table_of_several_rows():
    with pytest.raises(gf.InputError, match="has 2"):
        gf.summarize(pa.table({"a": [1, 2]}))


def test_a_value_comes_back_from_parquet(device, tmp_path):
    coloring, path = gf.color(clique(4)), tmp_path / "new folder" / "colors.parquet"
    assert gf.write_parquet(coloring, path) == path
    assert gf.Coloring.from_arrow(pq.read_table(path)).colors.tolist() == coloring.colors.tolist()
    with pytest.raises(gf.InputError, match="holds a Coloring, not a Graph"):
        gf.Graph.from_arrow(pq.read_table(path))


def test_a_later_format_version_is_refused():
    table = gf.color(clique(2)).to_arrow().replace_schema_metadata({"gpuflow": '{"type": "Coloring", "version": 99}'})
    with pytest.raises(gf.InputError, match="format 99"):
        gf.Coloring.from_arrow(table)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = gf.write_parquet(pa.table({"a": [1]}), tmp_path / "a.parquet")
    with pytest.raises(gf.InputError):
        gf.write_parquet(pa.table({"a": pa.array([{}], pa.struct([]))}), path)
    assert list(tmp_path.iterdir()) == [path]
    assert pq.read_table(path).to_pylist() == [{"a": 1}]


def test_verify_needs_the_inputs_and_then_the_result():
    graph = clique(3)
    coloring = gf.color(graph)
    assert gf.verify(graph, result=coloring) is coloring
    with pytest.raises(gf.WiringError, match=r"takes a result last.*is int"):
        gf.verify(graph, 3)
    with pytest.raises(gf.WiringError, match=r"but got \(Coloring, Graph\)"):
        gf.verify(coloring, graph)
    with pytest.raises(gf.WiringError, match=r"needs \(Graph.*but got \(Coloring\)"):
        gf.verify(coloring)
