"""What the results of components, partition, rcm_order and dissection_order have in common."""

import dataclasses
import json
import pickle

import numpy as np
import pyarrow.parquet as pq
import pytest

import gpuflow as gf
from tests.graphs import from_pairs, random_graph

STAGES = {
    "components": (gf.components, {"strong": True}),
    "partition": (gf.partition, {"parts": 3, "imbalance": 0.1, "weighted": True}),
    "rcm_order": (gf.rcm_order, {}),
    "dissection_order": (gf.dissection_order, {}),
}
IDS = {"none": None, "numbers": np.arange(40)[::-1] * 3, "text": [f"v{number * 7 % 40}" for number in range(40)]}


@pytest.fixture(params=STAGES)
def call(request):
    return STAGES[request.param]


def weighted_graph(ids=None):
    return dataclasses.replace(random_graph(40, 70), weights=np.arange(70) / 3, row_ids=ids, col_ids=ids)


@pytest.mark.parametrize("ids", IDS)
def test_a_result_survives_parquet_and_a_shuffle_of_its_rows(device, call, ids, tmp_path):
    graph = weighted_graph(IDS[ids])
    result = call[0](graph, **call[1])
    table = pq.read_table(gf.write_parquet(result, tmp_path / "result.parquet"))
    assert set(table["vertex"].to_pylist()) == set(range(40) if IDS[ids] is None else IDS[ids])
    shuffled = type(result).from_arrow(table.take(np.random.default_rng(0).permutation(40)))
    for back in (shuffled, pickle.loads(pickle.dumps(result)), result.to("cpu").to(device)):
        assert gf.verify(graph, back).to_arrow().equals(result.to_arrow(), check_metadata=True)
        assert (back.device, back.summary()) == (device, result.summary())


def test_damaged_and_newer_tables_are_refused(call):
    result = call[0](weighted_graph(), **call[1])
    table = result.to_arrow()
    newer = json.loads(table.schema.metadata[b"gpuflow"]) | {"version": 2}
    for damaged, fault in [
        (table.slice(1), "has 39 rows, but was written with 40"),
        (table.take([1, *range(1, 40)]), "lacks 0|distinct"),
        (table.replace_schema_metadata(), "lost the metadata"),
        (table.replace_schema_metadata({"gpuflow": json.dumps(newer)}), "format 2"),
    ]:
        with pytest.raises(gf.InputError, match=fault):
            type(result).from_arrow(damaged)


def test_a_result_for_other_ids_is_refused(call):
    with pytest.raises(gf.VerificationError, match="other vertices"):
        gf.verify(weighted_graph(IDS["numbers"]), call[0](weighted_graph(IDS["text"]), **call[1]))


def test_a_batch_resumes(device, call, tmp_path):
    batch = call[0].map([weighted_graph(IDS["text"])], **call[1])
    (first,) = batch.compute(resume=tmp_path)
    stored = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*") if file.is_file()}
    (again,) = batch.compute(resume=tmp_path)
    assert stored
    assert stored == {file: file.stat().st_mtime_ns for file in stored}
    assert again.to_arrow().equals(first.to_arrow(), check_metadata=True)


def test_a_result_has_pictures(device, call, tmp_path):
    graph = weighted_graph()
    result = call[0](graph, **call[1])
    points = {} if isinstance(result, gf.Permutation) else {"points": np.random.default_rng(0).random((40, 2))}
    assert gf.plot(result, tmp_path / "result.png", graph=graph, **points).stat().st_size > 5000
    assert gf.plot(graph, tmp_path / "matrix.png", permutation=result).stat().st_size > 5000


def test_a_rectangular_graph_is_refused(call):
    with pytest.raises(gf.InputError, match=r"needs a square graph, but the shape is \(1, 3\)"):
        call[0](from_pairs([(0, 2)], (1, 3)), **call[1])
