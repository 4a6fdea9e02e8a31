import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import gpuflow as gf


@gf.stage
def above(table: pa.Table, column: str, *, limit: int = 0) -> pa.Table:
    kept = table.filter(pc.field(column) > limit)
    return kept.append_column("rows", pa.array([len(table)] * len(kept), pa.int64()))


@pytest.fixture
def frame():
    rows = pd.DataFrame(
        {"x": range(6), "big": pd.array([1, 2, 3, None, 2**60 + 1, 6], "Int64"), "name": list("abcdef")}
    )
    return dd.from_pandas(rows, npartitions=3)


def test_stage_runs_on_each_partition(anywhere, frame):
    lazy = above.map_partitions(frame, "x", limit=2)
    assert (lazy.npartitions, list(lazy.columns)) == (3, ["x", "big", "name", "rows"])
    expected = {"x": [3, 4, 5], "big": [None, 2**60 + 1, 6], "name": ["d", "e", "f"], "rows": [2, 2, 2]}
    assert pa.Table.from_pandas(lazy.compute(), preserve_index=False).to_pydict() == expected
    assert lazy.x.sum().compute() == 12


def test_named_index_becomes_a_column(frame):
    assert above.map_partitions(frame.set_index("x"), "x", limit=3).x.compute().tolist() == [4, 5]


def test_pipeline_on_the_device(device):
    @gf.stage
    def as_graph(edges: pa.Table) -> gf.Graph:
        return gf.Graph.from_arrow(edges)

    edges = dd.from_pandas(pd.DataFrame({"source": [0, 1, 2, 0, 1, 2], "target": [1, 2, 0, 1, 2, 3]}), npartitions=2)
    rows = gf.pipeline(lambda table: gf.summarize(gf.match(as_graph(table)))).map_partitions(edges)
    assert rows.matched.compute().tolist() == [3, 3]


def test_failure_names_the_partition(frame):
    @gf.stage
    def picky(table: pa.Table) -> pa.Table:
        if table["x"][0].as_py() not in (0, 4):
            raise ValueError("not this one")
        return table.select(["x"])

    with pytest.raises(ValueError, match="pass meta="):
        picky.map_partitions(frame)
    with pytest.raises(ValueError, match=r"picky\(\) failed on partition 1"):
        picky.map_partitions(frame, meta={"x": "int64[pyarrow]"}).compute()


def test_wiring_errors(frame):
    with pytest.raises(gf.WiringError, match="'limti'"):
        above.map_partitions(frame, "x", limti=1, meta={})
    with pytest.raises(gf.WiringError, match="returns int"):
        gf.stage(len).map_partitions(frame)
    with pytest.raises(gf.WiringError, match="needs a dask DataFrame"):
        above.map_partitions(frame.compute(), "x")
    with pytest.raises(gf.WiringError, match=r"use above.map_partitions\(\)"):
        above.map(frame, "x")
