import gzip
import struct
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest

import gpuflow as gf
from gpuflow.pipelines import prepare_mesh
from tests.data.test_cells import pairs_in
from tests.graphs import entries_of

POINTS = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [2, 0.5, 1], [7, 7, 7]]
QUAD, TRIANGLES = [0, 1, 2, 3], [[1, 4, 2], [0, 1, 2]]
GMSH = """$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n4\n30 0 0 0\n10 1 0 0\n20 0 1 0\n40 5 5 5\n$EndNodes
$Elements\n2\n1 1 2 0 1 10 40\n2 2 2 0 1 30 10 20\n$EndElements\n"""
ABAQUS = """*Heading\n*Node\n30, 0, 0, 0\n10, 1, 0, 0\n** Stra\xdfe\n20, 0, 1, 0\n40, 5, 5, 5
*Element, type=T3D2\n1, 10, 40\n*Element, type=s3\n** faces\n2, 30, 10, 20\n*Node Output\n"""


@pytest.fixture
def meshio():
    return pytest.importorskip("meshio")


def edges_in(path):
    return sorted(entries_of(gf.read_graph(path)))


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("msh", {"file_format": "gmsh22", "binary": False}),
        ("msh", {"file_format": "gmsh22"}),
        ("vtu", {}),
        ("vtk", {}),
        ("obj", {}),
    ],
)
def test_a_mesh_gives_its_graph_and_its_points(device, meshio, tmp_path, suffix, options):
    path = tmp_path / f"part.{suffix}"
    meshio.Mesh(POINTS, [("quad", [QUAD]), ("triangle", TRIANGLES)]).write(path, **options)
    assert (gf.read_graph(path).shape, edges_in(path)) == ((6, 6), pairs_in([QUAD, *TRIANGLES]))
    assert gf.read_points(path).tolist() == POINTS
    assert gf.Graph.from_cells(meshio.read(path).cells, dual=True).shape == (3, 3)
    content = path.read_bytes()
    for size in range(1, len(content), 7):  # No cut makes a reader hang, or end the process.
        path.write_bytes(content[:size])
        try:
            assert set(edges_in(path)) <= set(pairs_in([QUAD, *TRIANGLES]))
        except gf.InputError as error:
            assert str(path) in str(error)  # noqa: PT017


@pytest.mark.parametrize(("name", "text"), [("a.msh", GMSH), ("a.inp", ABAQUS)])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_nodes_go_by_their_place_in_the_file(meshio, tmp_path, name, text, newline):
    path = tmp_path / f"{name}.gz"
    path.write_bytes(gzip.compress(text.replace("\n", newline).encode("latin-1")))
    assert edges_in(path) == pairs_in([[1, 3], [0, 1, 2]])
    assert gf.read_points(path)[3].tolist() == [5, 5, 5]


@pytest.mark.parametrize("binary", [False, True])
def test_an_stl_file_shares_the_corners_of_its_triangles(meshio, tmp_path, binary):
    meshio.Mesh(POINTS, [("triangle", TRIANGLES)]).write(tmp_path / "a.stl", binary=binary)
    assert gf.read_graph(tmp_path / "a.stl").summary() == {"rows": 4, "cols": 4, "entries": 10}


@pytest.mark.parametrize(
    ("more", "fault"),
    [(ABAQUS, "one .NODE list"), ("*Elgen\n1, 2\n", "ELGEN"), ("*Element, type=S3, input=b.inp\n", "INPUT=")],
)
def test_an_abaqus_file_that_does_not_list_one_part_is_refused(meshio, tmp_path, more, fault):
    (tmp_path / "a.inp").write_text(ABAQUS + more, encoding="utf-8")
    with pytest.raises(gf.InputError, match=fault):
        gf.read_graph(tmp_path / "a.inp")


def test_the_normals_of_an_obj_file_belong_to_its_vertices_only_without_faces(meshio, tmp_path):
    cloud = "v 0 0 0 7 8 9\nv 1 0 0 7 8 9\nv 0 1 0 7 8 9\nvn 1 0 0\nvn 0 1 0\nvn 0 0 1\n"
    (path := tmp_path / "a.obj").write_text(cloud)
    last = {"x": 0, "y": 1, "z": 0, "3": 7, "4": 8, "5": 9}
    assert gf.read_points(path, attributes=True).to_pylist()[2] == last | {"obj:vn": [0, 0, 1]}
    path.write_text(cloud + "vt 0 0\nf 1/1/3 2/1/2 3/1/1\n")
    assert (edges_in(path), gf.read_points(path, attributes=True).to_pylist()[2]) == (pairs_in([[0, 1, 2]]), last)


@pytest.mark.parametrize("loss", ["piece", "strip"])
def test_cells_that_meshio_skips_are_not_lost_in_silence(meshio, tmp_path, loss):
    meshio.Mesh(POINTS, [("quad", [QUAD]), ("line", [[3, 4]])]).write(path := tmp_path / "a.vtu", binary=False)
    text = path.read_text()
    piece = text[text.index("<Piece") : text.index("</UnstructuredGrid>")]
    path.write_text(text.replace(piece, piece * 2) if loss == "piece" else text.replace("\n9\n3\n", "\n6\n3\n"))
    with pytest.raises(gf.InputError, match="reads 2 of the 4 cells" if loss == "piece" else "reads 1 of the 2 cells"):
        gf.read_graph(path)


def test_gmsh_node_data_is_not_matched_by_position_in_silence(meshio, tmp_path):
    data = '$NodeData\n1\n"heat"\n1\n0\n3\n0\n1\n4\n10 1\n20 2\n30 3\n40 4\n$EndNodeData\n'
    (tmp_path / "a.msh").write_text(GMSH + data)
    assert gf.read_points(tmp_path / "a.msh").shape == (4, 3)
    with pytest.warns(gf.InputWarning, match="ignores the tags"):
        gf.read_points(tmp_path / "a.msh", attributes=["heat"])


def test_another_format_may_be_called_inp(tmp_path):
    (tmp_path / "a.inp").write_text("p sp 2 1\na 1 2 5\n")
    assert edges_in(tmp_path / "a.inp") == [(0, 1, 5)]


def test_prepare_mesh_takes_a_mesh_file_and_point_data_comes_along(device, meshio, tmp_path):
    data = {"heat": np.arange(6.0), "flow": np.ones((6, 3), np.float32)}
    meshio.Mesh(POINTS, [("quad", [QUAD])], point_data=data).write(tmp_path / "a.vtu")
    assert prepare_mesh(tmp_path / "a.vtu", out=tmp_path)["colors"].to_pylist() == [4]
    assert pq.read_metadata(tmp_path / "a.vtu.points.parquet").num_rows == 6
    last = gf.read_points(tmp_path / "a.vtu", attributes=True).to_pylist()[-1]
    assert last == {"x": 7, "y": 7, "z": 7, "heat": 5, "flow": [1, 1, 1]}


def test_without_meshio_the_error_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "meshio", None)
    (tmp_path / "a.msh").write_text(GMSH)
    for read in (gf.read_graph, gf.read_points):
        with pytest.raises(gf.InputError, match="install gpuflow's extra mesh"):
            read(tmp_path / "a.msh")


def ply(encoding, faces):
    header = f"ply\nformat {encoding} 1.0\nelement vertex 6\nproperty float x\nproperty float y\nproperty float z\n"
    header += f"element face {len(faces)}\nproperty uchar flag\nproperty list uchar int vertex_indices\nend_header\n"
    rows = [("3f", point) for point in POINTS] + [(f"BB{len(face)}i", [9, len(face), *face]) for face in faces]
    if encoding == "ascii":
        return (header + "".join(" ".join(map(str, row)) + "\n" for _, row in rows)).encode()
    return header.encode() + b"".join(struct.pack("<>"["big" in encoding] + code, *row) for code, row in rows)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_the_faces_of_a_ply_file(device, tmp_path, encoding):
    path = tmp_path / "a.ply"
    for faces in (TRIANGLES, [QUAD, *TRIANGLES], [*TRIANGLES, QUAD]):
        path.write_bytes(ply(encoding, faces))
        assert (gf.read_graph(path).shape, edges_in(path)) == ((6, 6), pairs_in(faces))
    for content, fault in [
        (ply(encoding, TRIANGLES)[:-3], "damaged"),
        (ply(encoding, [[0, 1, 6]]), "is 6, out of range"),
        (ply(encoding, []), "no cells or faces"),
    ]:
        path.write_bytes(content)
        with pytest.raises(gf.InputError, match=fault):
            gf.read_graph(path)


def test_a_real_scan_with_faces(device, shared):
    trimesh = pytest.importorskip("trimesh")
    path = shared / "data/hilbert/bunny.ply"
    assert prepare_mesh(path)["entries"].to_pylist() == [2 * len(trimesh.load_mesh(path, process=False).edges_unique)]
