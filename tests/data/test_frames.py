"""The tables of other libraries, text labels, and orders as plain arrays."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

import gpuflow as gf
from gpuflow.data.device import to_device
from gpuflow.data.frames import as_table
from tests.graphs import entries_of

EDGES = pa.table({"from": ["Bo", "Ada", "Bo"], "to": ["Cy", "Bo", "Ada"], "weight": [1.5, 2.0, 4.0]})
PLACES = pa.table({"x": [1, 0, None, 1, 0], "y": [0.0, 0, 5, 1, 1], "name": list("abcde"), "tags": [["t"]] * 5})


def frame_of(library, table):
    if library == "stream":
        return table.to_reader()
    if library == "batch":
        return table.to_batches()[0]
    module = pytest.importorskip(library)
    return table.to_pandas() if library == "pandas" else module.from_arrow(table)


@pytest.fixture(params=["pandas", "polars", "duckdb", "stream", "batch"])
def library(request):
    if request.param not in ("stream", "batch"):
        pytest.importorskip(request.param)
    return request.param


def test_from_arrow_takes_a_frame(library):
    graph = gf.Graph.from_arrow(frame_of(library, EDGES))
    assert graph.to_arrow().to_pylist() == gf.Graph.from_arrow(EDGES).to_arrow().to_pylist()
    coloring = gf.Coloring.from_arrow(frame_of(library, gf.color(graph).to_arrow()))
    assert gf.verify(graph, coloring).count == 2


def test_sorting_and_reordering_keep_the_kind_of_a_frame_that_holds_its_rows(library):
    kind = pa.Table if library in ("duckdb", "stream") else type(frame_of(library, PLACES))
    ordered = gf.hilbert_sort(frame_of(library, PLACES), ["x", "y"])
    assert (type(ordered), as_table(ordered)["name"].to_pylist()) == (kind, list("bedac"))
    moved = gf.reorder(frame_of(library, PLACES), [4, 3, 2, 1, 0])
    assert (type(moved), as_table(moved)["name"].to_pylist()) == (kind, list("edcba"))
    assert gf.hilbert_order(frame_of(library, PLACES.drop_null()), axes=["x", "y"]).order.tolist() == [1, 3, 2, 0]


def test_writing_and_summarizing_take_a_frame(library, tmp_path):
    assert (
        pq.read_table(gf.write_parquet(frame_of(library, PLACES), tmp_path / "a.pq")).to_pylist() == PLACES.to_pylist()
    )
    assert gf.summarize(frame_of(library, EDGES[:1]), {"n": 1}).to_pylist() == [EDGES.to_pylist()[0] | {"n": 1}]


@gf.stage
def first_edges(count: int, library: str):
    return frame_of(library, EDGES[:count])


def test_a_batch_joins_and_resumes_frames(library, tmp_path):
    expected = EDGES[:1].to_pylist() + EDGES[:2].to_pylist()
    if library != "duckdb":  # Its default connection is not for threads.
        assert first_edges.map([1, 2], library).compute().to_arrow().to_pylist() == expected
    first, second = (first_edges.map([2], library).compute(resume=tmp_path) for _ in range(2))
    assert (second.resumed, type(second[0])) == ([0], type(first[0]))
    assert (
        first.to_arrow().to_pylist() == pa.RecordBatchReader.from_stream(second).read_all().to_pylist() == expected[1:]
    )


@gf.stage
def height(frame):
    return len(frame)


@pytest.mark.parametrize("name", ["pandas", "polars"])
def test_resume_sees_a_change_to_a_frame_that_is_an_item(name, tmp_path):
    height.map([frame_of(name, EDGES)]).compute(resume=tmp_path)
    results = height.map([frame_of(name, EDGES[:2]), frame_of(name, EDGES)]).compute(resume=tmp_path)
    assert (list(results), results.resumed) == ([2, 3], [1])


@gf.stage
def sparse_of(kind: str):
    return getattr(scipy.sparse, kind)(np.array([[0, 1.5, 0], [2, 0, 0]], np.float32))


def test_resume_stores_every_kind_of_sparse_matrix(tmp_path):
    layouts = ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"]
    kinds = [f"{layout}_{kind}" for layout in layouts for kind in ("array", "matrix")]
    first, second = (sparse_of.map(kinds).compute(resume=tmp_path) for _ in range(2))
    assert len(second.resumed) == len(kinds)
    for made, stored in zip(first, second, strict=True):
        assert (type(stored), stored.dtype, stored.toarray().tolist()) == (
            type(made),
            made.dtype,
            made.toarray().tolist(),
        )


def test_results_stream_to_other_libraries(device):
    coloring = gf.color(gf.Graph.from_arrow(EDGES))
    assert pa.table(coloring).equals(coloring.to_arrow(), check_metadata=True)


def test_polars_and_duckdb_read_a_result():
    polars, duckdb = pytest.importorskip("polars"), pytest.importorskip("duckdb")
    coloring = gf.color(gf.Graph.from_arrow(EDGES))
    assert polars.DataFrame(coloring).to_dicts() == coloring.to_arrow().to_pylist()
    assert duckdb.sql("select count(distinct color) from coloring").fetchall() == [(2,)]


def test_what_is_no_table_is_refused(tmp_path):
    pandas = pytest.importorskip("pandas")
    with pytest.raises(gf.InputError, match="a Series is one column"):
        gf.write_parquet(pandas.Series([1]), tmp_path / "a.pq")
    with pytest.raises(gf.InputError, match="does not make an Arrow table"):
        gf.Graph.from_arrow(pandas.DataFrame({"source": [1, "a"], "target": [1, 2]}))


COLUMNS = {
    "list": list,
    "numpy": np.array,
    "objects": lambda labels: np.array(labels, object),
    "arrow": pa.array,
    "dictionary": lambda labels: pa.array(labels).dictionary_encode(),
    "pandas": lambda labels: pytest.importorskip("pandas").Series(labels, index=[7, 8, 9][: len(labels)]),
    "categories": lambda labels: pytest.importorskip("pandas").Series(labels, dtype="category"),
    "polars": lambda labels: pytest.importorskip("polars").Series(labels),
}


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_from_edges_takes_text_labels(device, column):
    sources, targets = column(["b", "007", "b"]), column(["7", "b", "007"])
    graph = gf.Graph.from_edges(sources, targets, [1, 2, 3])
    assert (graph.row_ids.to_pylist(), graph.col_ids is graph.row_ids) == (["007", "7", "b"], True)
    assert sorted(entries_of(graph)) == [(0, 2, 2), (2, 0, 3), (2, 1, 1)]
    known = gf.Graph.from_edges(sources, targets, row_ids=["b", "alone", "7", "007"], vertex_weights=[1, 2, 3, 4])
    assert (known.shape, sorted(entries_of(known))) == ((4, 4), [(0, 2), (0, 3), (3, 0)])
    sides = gf.Graph.from_edges(sources, targets, row_ids=column(["b", "007"]), col_ids=column(["7", "b", "007"]))
    assert (sides.shape, sorted(entries_of(sides))) == ((2, 3), [(0, 0), (0, 2), (1, 1)])


@pytest.mark.parametrize(
    ("sources", "options", "fault"),
    [
        (["a", None], {}, r"sources\[1\] is missing"),
        (["a", 1], {}, "all text"),
        (["a"], {}, "1 sources but 2 targets"),
        (["a", "c"], {"row_ids": ["a", "b"]}, "unknown id 'c'"),
        (["a", "b"], {"vertex_weights": [1, 2]}, "row_ids must say"),
    ],
)
def test_bad_labels(sources, options, fault):
    with pytest.raises(gf.InputError, match=fault):
        gf.Graph.from_edges(sources, ["a", "b"], **options)


@pytest.mark.parametrize("layout", ["csr", "coo"])
def test_from_scipy_takes_ids(device, layout):
    matrix = scipy.sparse.eye_array(2, 3, k=1, format=layout)
    table = gf.Graph.from_scipy(matrix, row_ids=["a", "b"], col_ids=[7, 8, 9]).to_arrow()
    assert (table["source"].to_pylist(), table["target"].to_pylist()) == (["a", "b"], [8, 9])


def test_reorder_takes_a_plain_order(device):
    graph = gf.Graph.from_edges([0, 1], [1, 2])
    for order in ([2, 0, 1], to_device(np.array([2, 0, 1]), device), pa.array([2, 0, 1])):
        assert gf.reorder([10, 20, 30], order).tolist() == [30, 10, 20]
        assert entries_of(gf.reorder(graph, order)) == [(1, 2), (2, 0)]
    with pytest.raises(gf.InputError, match="it lacks 2"):
        gf.reorder(graph, [0, 1, 1])
    with pytest.raises(gf.WiringError, match="but got Coloring"):
        gf.reorder(graph, gf.color(graph))


def test_a_result_is_not_taken_for_a_table_of_points(tmp_path):
    graph = gf.Graph.from_edges([0, 1], [1, 2])
    with pytest.raises(gf.WiringError, match="but got Graph"):
        gf.hilbert_sort(graph, ["source", "target"])
    with pytest.raises(gf.InputError, match="not a Graph"):
        gf.hilbert_order(graph)
    rows = pq.read_table(gf.write_parquet(gf.summarize.map([graph, graph]).compute(), tmp_path / "a.pq"))
    assert rows["entries"].to_pylist() == [2, 2]


def through(route, frame, tmp_path):
    if route == "frame":
        return gf.Graph.from_arrow(frame)
    if route == "file":
        frame.to_parquet(tmp_path / "edges.parquet")
    else:
        pytest.importorskip("dask.dataframe").from_pandas(frame, 1).to_parquet(tmp_path / "edges.parquet")
    return gf.read_graph(tmp_path / "edges.parquet")


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # dask uses it.
@pytest.mark.parametrize("route", ["frame", "file", "dask"])
@pytest.mark.parametrize(
    ("columns", "index", "weighted"),
    [
        ("src dst", [], False),
        ("p q", [], False),
        ("src dst trip", ["trip"], False),
        ("src dst km trip", ["trip"], True),
        ("src dst km", ["src"], True),
        ("p q", ["p"], False),
    ],
)
def test_a_pandas_index_is_no_weight_but_may_be_an_end(tmp_path, route, columns, index, weighted):
    rows = np.array([[0, 1, 10, 70], [1, 2, 20, 80], [3, 0, 50, 99]])[:, : len(columns.split())]
    frame = pytest.importorskip("pandas").DataFrame(rows, columns=columns.split())
    graph = through(route, frame.set_index(index) if index else frame, tmp_path)
    assert entries_of(graph) == list(map(tuple, rows[:, : 2 + weighted].tolist()))


def test_the_index_of_a_groupby_or_of_evenly_spaced_ends(tmp_path):
    pandas = pytest.importorskip("pandas")
    calls = pandas.DataFrame({"p": [0, 0, 1], "q": [1, 1, 2], "n": [10, 20, 5]})
    for route in ("frame", "file"):
        assert entries_of(through(route, calls.groupby(["p", "q"]).sum(), tmp_path)) == [(0, 1, 30), (1, 2, 5)]
    with pytest.warns(gf.InputWarning, match="the index 'p' is not taken for an end"):
        gf.Graph.from_arrow(calls.set_index("p"))
    successors = pandas.DataFrame({"dst": [1, 0], "km": [7, 8]}, pandas.RangeIndex(2, name="src"))
    assert entries_of(gf.Graph.from_arrow(successors)) == [(0, 1, 7), (1, 0, 8)]
    with pytest.raises(gf.InputError, match="'src' is a pandas index that has no column"):
        through("file", successors, tmp_path)


def test_the_index_that_dask_stores_is_no_coordinate(tmp_path):
    path = gf.write_parquet(pa.table({"east": [1.5], "north": [2.5], "__null_dask_index__": [0]}), tmp_path / "a.pq")
    assert gf.read_points(path).tolist() == [[1.5, 2.5]]


def test_errors_name_a_lazy_frame_and_a_column_that_does_not_fit(tmp_path):
    lazy = pytest.importorskip("polars").from_arrow(PLACES).lazy()
    for call in (gf.Graph.from_arrow, gf.hilbert_order, lambda frame: gf.reorder(frame, [0])):
        with pytest.raises(gf.InputError, match="LazyFrame"):
            call(lazy)
    with pytest.raises(gf.InputError, match="Sparse"):
        gf.Graph.from_arrow(pytest.importorskip("pandas").DataFrame([[0, 1]]).astype("Sparse[int]"))
    with pytest.raises(gf.InputError, match=r"cannot write .*month_day_nano_interval"):
        gf.write_parquet(pa.table([pa.nulls(1, pa.month_day_nano_interval())], ["span"]), tmp_path / "a.pq")
