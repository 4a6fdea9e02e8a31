"""A table that went through another library comes back right, or is refused."""

import dataclasses
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuflow as gf
from gpuflow.data import ids as ids_module
from gpuflow.data.grouping import Grouping
from tests.stored import samples

LABELS = ["007", "7", "", " a", "NA", "null", "ü", "1e3", "a,b", "None", "nan", "True"]
ID_KINDS = {
    "none": lambda rng, count: None,
    "permuted": lambda rng, count: rng.permutation(count).astype(np.int32),
    "ascending": lambda rng, count: 10 * np.arange(count) - 20,
    "huge": lambda rng, count: 2**62 + rng.permutation(count),
    "text": lambda rng, count: pa.array(rng.permutation(LABELS)[:count].tolist(), pa.string()),
}


def random_values(seed):
    rng = np.random.default_rng(seed)
    rows, cols = rng.integers(1, len(LABELS), 2).tolist()
    ids, entries = list(ID_KINDS.values())[seed % len(ID_KINDS)], int(rng.integers(0, 20))
    weights = [None, rng.random(entries), rng.integers(9, size=entries) * 1j][seed % 3]
    matrix, graph = (
        gf.Graph.from_edges(*rng.integers(0, shape, (entries, 2)).T, weights, shape=shape, row_ids=one, col_ids=other)
        for shape, one, other in (
            ((rows, cols), ids(rng, rows), ids(rng, cols)),
            ((rows, rows), *[ids(rng, rows)] * 2),
        )
    )
    matching = gf.match(matrix)
    of_matrix = matching, gf.vertex_cover(matrix, matching), gf.dulmage_mendelsohn(matrix), gf.color_columns(matrix)
    yield from ((None, each) for each in (matrix, graph, gf.Permutation(rng.permutation(rows))))
    yield from ((matrix, each) for each in of_matrix)
    yield graph, gf.color_hessian(graph)
    yield matrix, gf.weighted_match(matrix, objective="max_product" if seed % 3 == 2 else "min_sum")
    of_graph = gf.color, gf.components, gf.rcm_order, gf.dissection_order
    yield from ((graph, stage(graph)) for stage in of_graph)
    yield graph, gf.partition(graph, parts=min(rows, 3))


def content(value):
    """All that a value means. The entries of a row, the pins of a net and the like may come in any order."""
    value = value.to("cpu")
    table = value.to_arrow()
    rows = [repr(tuple(row.values())) for row in table.to_pylist()]
    by_position = isinstance(value, gf.Permutation | gf.CostGrid | gf.Design | Grouping)
    names = [field.name for field in dataclasses.fields(value) if field.name.endswith(("ids", "vertex_weights"))]
    lists = [None if getattr(value, name) is None else str(getattr(value, name).tolist()) for name in names]
    return rows if by_position else sorted(rows), lists, value.summary(), getattr(value, "shape", None)


def through_pandas(table, seed=None):
    pytest.importorskip("pandas")
    frame = table.to_pandas()
    if "gpuflow" not in frame.attrs:
        pytest.skip("this pyarrow gives pandas no attributes")
    return pa.Table.from_pandas(frame if seed is None else frame.sample(frac=1, random_state=seed))


def check_round_trip(graph, value, table, *, may_refuse):
    try:
        found = type(value).from_arrow(table)
    except gf.InputError as error:
        if not (may_refuse or "no exact id" in str(error)):
            raise
        return
    assert content(found) == content(value)
    if graph is not None:
        gf.verify(graph, found)


@pytest.mark.parametrize("seed", range(15))
def test_results_survive_pandas_and_a_shuffle(device, seed):
    for graph, value in random_values(seed):
        table, by_position = value.to_arrow(), isinstance(value, gf.Permutation)
        shuffled = table.take(np.random.default_rng(seed).permutation(len(table)))
        check_round_trip(graph, value, shuffled, may_refuse=by_position)
        check_round_trip(graph, value, through_pandas(table), may_refuse=False)
        check_round_trip(graph, value, through_pandas(table, seed), may_refuse=by_position)


def test_every_stored_type_survives_pandas_and_a_shuffle(device):
    for value in samples.values().values():
        by_position = isinstance(value, gf.Permutation | gf.CostGrid | gf.Design)
        for seed in (None, 0, 1):
            may_refuse = isinstance(value, gf.PackedGraph) or (by_position and seed is not None)
            check_round_trip(None, value, through_pandas(value.to_arrow(), seed), may_refuse=may_refuse)


@pytest.mark.parametrize("seed", range(10))
def test_a_stripped_table_is_right_or_refused_or_warned_of(device, seed):
    """Without metadata the rows are all there is, so they must keep their meaning."""
    for _, value in random_values(seed):
        table = value.to_arrow().replace_schema_metadata()
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            try:
                found = type(value).from_arrow(table)
            except gf.InputError:
                continue
        if not warned:
            assert sorted(content(found)[0]) == sorted(content(value)[0])
            has_ids = getattr(value, "row_ids", None) is not None
            assert has_ids or content(found) == content(value)


def test_other_types_of_columns_change_nothing():
    """polars gives views and dictionaries, and DuckDB wide integers."""
    graph = gf.Graph.from_edges([0, 1, 1], [1, 2, 0], row_ids=["c", "a", "b"], col_ids=["c", "a", "b"])
    for value in (graph, gf.color(graph), gf.match(graph), gf.dulmage_mendelsohn(graph)):
        table = value.to_arrow()
        for change in (lambda text: text.cast(pa.string_view()), pa.ChunkedArray.dictionary_encode):
            columns = [change(each) if each.type == pa.string() else each.cast(pa.int64()) for each in table.columns]
            changed = pa.table(columns, table.column_names, metadata=table.schema.metadata)
            check_round_trip(None if value is graph else graph, value, changed, may_refuse=False)


def test_a_graph_keeps_its_shape_through_the_files_of_pandas(tmp_path):
    pandas = pytest.importorskip("pandas")
    graph = gf.Graph.from_edges([0, 1], [1, 0], shape=(5, 9))
    through_pandas(graph.to_arrow())
    pandas.read_parquet(gf.write_graph(graph, tmp_path / "a.parquet")).to_parquet(tmp_path / "b.parquet")
    assert gf.read_graph(tmp_path / "b.parquet").shape == (5, 9)
    assert gf.Graph.from_arrow(pq.read_table(tmp_path / "b.parquet")).shape == (5, 9)


def test_a_graph_that_was_edited_in_pandas_is_read_as_an_edge_list():
    pytest.importorskip("pandas")
    frame = gf.Graph.from_edges([0, 1], [1, 0]).to_arrow().to_pandas()
    assert gf.Graph.from_arrow(pa.Table.from_pandas(frame + 5), relabel=False).shape == (7, 7)
    assert gf.Graph.from_arrow(pa.Table.from_pandas(frame.astype(str) + "x")).row_ids.to_pylist() == ["0x", "1x"]


def test_the_shape_of_a_stripped_graph_is_not_guessed_in_silence():
    table = gf.Graph.from_edges([0, 1], [1, 0], shape=(5, 9)).to_arrow().replace_schema_metadata()
    with pytest.warns(UserWarning, match=r"shape \(2, 2\), unless shape="):
        gf.Graph.from_arrow(table)
    assert gf.Graph.from_arrow(table, shape=(5, 9)).shape == (5, 9)


def test_a_sorted_grid_is_refused_but_an_edited_one_is_read():
    prices = np.arange(24, 0, -1).reshape(2, 3, 4)
    table = gf.CostGrid(prices, prices, "xy").to_arrow()
    with pytest.raises(gf.InputError, match="sorted or shuffled"):
        gf.CostGrid.from_arrow(table.sort_by("wire"))
    assert (
        gf.CostGrid.from_arrow(table.set_column(0, "wire", [2 * prices.ravel()])).wire.tolist() == (2 * prices).tolist()
    )


def test_text_ids_widen_when_they_outgrow_32_bit_offsets(monkeypatch):
    monkeypatch.setattr(ids_module, "_MAX_TEXT_BYTES", 100)
    graph = gf.Graph.from_edges([0] * 30, [1] * 30, row_ids=["first", "second"], col_ids=["first", "second"])
    table = graph.to_arrow()
    assert (graph.row_ids.type, table["source"].type) == (pa.string(), pa.large_string())
    assert content(gf.Graph.from_arrow(table)) == content(graph)
    many = pa.chunked_array([[f"vertex {part}.{n}" for n in range(9)] for part in range(2)])
    assert gf.Graph.from_edges([], [], row_ids=many).row_ids.type == pa.large_string()
