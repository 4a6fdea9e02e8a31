"""SciPy's `.npz`, SuiteSparse's archives, and folders of Parquet parts."""

import io
import tarfile

import fsspec
import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse

import gpuflow as gf
from tests.graphs import entries_of

DENSE = np.array([[0, 1.5, 0], [2, 0, 0]])


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_npz(device, tmp_path, layout):
    scipy.sparse.save_npz(tmp_path / "a.npz", scipy.sparse.coo_array(DENSE).asformat(layout))
    graph = gf.read_graph(tmp_path / "a.npz")
    assert (graph.device, graph.to_scipy().toarray().tolist()) == (device, DENSE.tolist())
    assert scipy.sparse.load_npz(gf.write_graph(graph, tmp_path / "b.npz")).toarray().tolist() == DENSE.tolist()


def test_bad_npz(tmp_path):
    np.savez(tmp_path / "a.npz", points=DENSE)
    with pytest.raises(gf.InputError, match=r"a\.npz: .*does not contain a sparse"):
        gf.read_graph(tmp_path / "a.npz")
    np.savez(tmp_path / "a.npz", format="csc", shape=(2, 2), data=[1, 1], indices=[0, 1], indptr=[0, 10**9, 2])
    with pytest.raises(gf.InputError, match="non-decreasing"):
        gf.read_graph(tmp_path / "a.npz")


def test_a_suitesparse_download_gives_its_matrix_without_a_warning(tmp_path):
    matrix = b"%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n"
    members = {"west/west_b.mtx": b"%%MatrixMarket matrix array real general\n2 1\n1\n2\n", "west/west.mtx": matrix}
    with tarfile.open(tmp_path / "west (1).tar.gz", "w:gz") as archive:
        for name, content in (members | {"west/west_nodename.txt": b"a\nb\n"}).items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    assert entries_of(gf.read_graph(tmp_path / "west (1).tar.gz")) == [(0, 1)]


def part(path, **columns):
    gf.write_parquet(pa.table(columns), path)


@pytest.mark.parametrize("is_url", [False, True])
def test_a_folder_of_parts_is_one_graph(device, tmp_path, is_url):
    folder = f"memory://{tmp_path.name}/edges.parquet" if is_url else tmp_path / "edges"
    part(f"{folder}/day=10/part-0.parquet", dst=[0], src=[1])
    part(f"{folder}/day=2/part-0.parquet", src=pa.array([1, 0], pa.int8()), dst=pa.array([3, 1], pa.int32()))
    part(f"{folder}/day=3/part-0.parquet", src=[], dst=[])
    part(f"{folder}/_temporary/part-0.parquet", src=[9], dst=[9])
    with fsspec.open(f"{folder}/_SUCCESS", "wb"):
        pass
    graph = gf.read_graph(folder)
    assert (graph.shape, graph.device, entries_of(graph)) == ((4, 4), device, [(0, 1), (1, 3), (1, 0)])


def test_parts_keep_gpuflows_metadata_only_if_they_share_it(tmp_path):
    table = gf.Graph.from_edges(["a", "b"], ["b", "a"], row_ids=["b", "a", "alone"]).to_arrow()
    for row in range(2):
        gf.write_parquet(table[row : row + 1], tmp_path / f"{row}.parquet")
    assert gf.read_graph(tmp_path).row_ids.to_pylist() == ["b", "a", "alone"]
    gf.write_graph(gf.Graph.from_edges(["c"], ["a"]), tmp_path / "2.parquet")
    assert gf.read_graph(tmp_path).row_ids.to_pylist() == ["a", "b", "c"]


def test_parts_may_store_their_labels_in_different_ways(tmp_path):
    part(tmp_path / "0.parquet", src=pa.array(["a"]).dictionary_encode(), dst=["b"])
    part(tmp_path / "1.parquet", src=["b"], dst=pa.array(["c"], pa.large_string()))
    assert entries_of(gf.read_graph(tmp_path)) == [(0, 1), (1, 2)]


def test_a_weight_in_the_names_of_subfolders_is_not_lost_in_silence(tmp_path):
    part(tmp_path / "weight=3/0.parquet", src=[0], dst=[1])
    with pytest.warns(gf.InputWarning, match="'weight' is only in the names of the subfolders"):
        gf.read_graph(tmp_path)
    assert entries_of(gf.read_graph(tmp_path, columns=["src", "dst"])) == [(0, 1)]


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
def test_a_table_that_keeps_its_old_rows_gets_a_warning(tmp_path, log):
    part(tmp_path / "0.parquet", src=[0], dst=[1])
    part(tmp_path / log, version=[1])
    with pytest.warns(gf.InputWarning, match="Delta, Hudi or Iceberg"):
        gf.read_graph(tmp_path)


def test_a_linked_subfolder_is_not_skipped_in_silence(tmp_path):
    for folder in ("edges", "elsewhere"):
        part(tmp_path / folder / "0.parquet", src=[0], dst=[1])
    (tmp_path / "edges/more").symlink_to(tmp_path / "elsewhere")
    with pytest.warns(gf.InputWarning, match="more is a link to a folder"):
        gf.read_graph(tmp_path / "edges")


def test_text_under_the_name_of_a_parquet_file(tmp_path):
    (tmp_path / "a.parquet").write_text("<html>Access denied</html>")
    with pytest.raises(gf.InputError, match=r"does not start as a \.parquet file does"):
        gf.read_graph(tmp_path / "a.parquet")


def test_resume_sees_a_new_part(tmp_path):
    counts = []
    for number in range(2):
        part(tmp_path / f"edges/{number}.parquet", src=[number], dst=[0])
        counts += [graph.nnz for graph in gf.read_graph.map([tmp_path / "edges"]).compute(resume=tmp_path / "done")]
    assert counts == [1, 2]


@pytest.mark.parametrize(
    ("parts", "fault"),
    [
        ({}, "has no file that ends with"),
        ({"a": {"src": [0], "dst": [1]}, "b": {"src": [0]}}, r"b\.parquet: it has no column 'dst'"),
        ({"a": {"src": [0], "dst": [1]}, "b": {"src": ["x"], "dst": [1]}}, "differ in their columns"),
        ({"src=0/a": {"dst": [1], "hops": [2]}}, "'src' is only in the names of the subfolders"),
    ],
)
def test_bad_folders(tmp_path, parts, fault):
    for name, columns in parts.items():
        part(tmp_path / f"{name}.parquet", **columns)
    with pytest.raises(gf.InputError, match=f"{tmp_path.name}: .*{fault}"):
        gf.read_graph(tmp_path)
