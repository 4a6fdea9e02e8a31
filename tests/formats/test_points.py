import gzip
import io
import json
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuflow as gf
from gpuflow.data.device import device_of
from gpuflow.kernels.runtime.arrays import to_host

PLANE = [[1.5, -2], [300, 4], [0, 0.25]]
SPACE = [[1.5, -2, 7], [300, 4, 8], [0, 0.25, 9]]
PLY_HEADER = (
    "ply\nformat {} 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n{}end_header\n"
)
ASCII_PLY = PLY_HEADER.format("ascii", "") + "1.5 -2 7\n300 4 8\n0 0.25 9\n"
FACE = "element face 1\nproperty list uchar int vertex_indices\n"


def binary_ply(name, order):
    face = b"\3" + np.array([2, 1, 0], f"{order}i4").tobytes()
    return PLY_HEADER.format(name, FACE).encode() + np.array(SPACE, f"{order}f4").tobytes() + face


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def saved(folder, name, content):
    content = content.encode() if isinstance(content, str) else content
    (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder / name


GOOD = {
    "plain.xyz": ("% mesh\n1.5 -2 7\n3e2\t4  8\n\n0 .25 9", {}, SPACE),
    "flat.xyz.gz": ("1.5 -2\n300 4\n0 0.25\n", {}, PLANE),
    "colors.xyz": ("1.5 -2 7 1 2 3\n300 4 8 1 2 3\n0 0.25 9 1 2 3\n", {}, SPACE),
    "windows.xy": ("\ufeff1.5 -2\r\n300 4\r\n0 0.25\r\n", {}, PLANE),
    "named.csv": ('name,Z,Y,X\n"a, b",7,-2,1.5\nc,8,4,300\n,9,0.25,0\n', {}, SPACE),
    "places.csv": ("id,lat,lon\n1,-2,1.5\n2,4,300\n3,0.25,0\n", {}, PLANE),
    "indexed.csv": (",u,v\n0,1.5,-2\n1,300,4\n2,0,0.25\n", {}, PLANE),
    "bare.csv": ("1.5,-2\n300,4\n0,0.25\n", {}, PLANE),
    "german.csv": ("x;y\n1,5;-2\n300;4\n0;0,25\n", {"decimal": ","}, PLANE),
    "chosen.tsv": ("a\tb\tc\td\n-2\t0\t1.5\t0\n4\t0\t300\t0\n0.25\t0\t0\t0\n", {"columns": ["c", 0]}, PLANE),
    "roads.co": ("c roads\np aux sp co 2\nv 2 -73530767 41085396\nv 1 3 4\n", {}, [[3, 4], [-73530767, 41085396]]),
    "array.mtx": ("%%MatrixMarket matrix array real general\n3 2\n1.5\n300\n0\n-2\n4\n.25\n", {}, PLANE),
    "fortran.npy.gz": (npy(np.asfortranarray(SPACE, ">f4")), {}, SPACE),
    "wide.npy": (npy(np.tile(SPACE, 2)), {"columns": (3, 1)}, PLANE),
    "table.parquet": (parquet(name=["a", "b", "c"], y=[-2, 4, 0.25], x=[1.5, 300, 0]), {}, PLANE),
    "text.ply": (ASCII_PLY, {}, SPACE),
    "padded.ply": ("\ufeff" + ASCII_PLY.replace("\n", " \n"), {}, SPACE),
    "windows.ply": (ASCII_PLY.replace("\n", "\r\n"), {}, SPACE),
    "little.ply.gz": (binary_ply("binary_little_endian", "<"), {}, SPACE),
    "big-without-suffix": (binary_ply("binary_big_endian", ">"), {}, SPACE),
    "commas.xyz": ("1,5 -2,0\n300,0 4,0\n0,0 0,25\n", {"decimal": ","}, PLANE),
    "counted.pts": ("3\n1.5 -2 7 -310 9\n300 4 8 -310 9\n0 .25 9 -310 9\n", {}, SPACE),
    "two-scans.txt": ("1\r\n1.5 -2 7 1\r\n2\r\n300 4 8 1\r\n0 .25 9 1\r\n", {}, SPACE),
    "uncounted.asc": ("1.5 -2 7 1\n300 4 8 1\n0 .25 9 1\n", {}, SPACE),
    "slashed.xyz": ("//X Y Z R\n1.5 -2 7 1\n300 4 8 1\n0 .25 9 1\n", {}, SPACE),
    "slashed.csv": ("// Scan 4\n//R,X,Y,Z\n3\n1,1.5,-2,7\n1,300,4,8\n1,0,.25,9\n", {}, SPACE),
    "savetxt.xyz": ("# id x y\n1 1.5 -2\n2 300 4\n3 0 .25\n", {}, PLANE),
    "shares.csv": ("//a/b,1.5,-2\n//a/c,300,4\n//a/d,0,.25\n", {"columns": (1, 2)}, PLANE),
    "one-percent.mtx": ("%MatrixMarket matrix array real general\n1 2\n1.5\n3\n", {}, [[1.5, 3]]),
    "header-only.csv": ("x,y\n", {}, []),
}


@pytest.mark.parametrize("name", GOOD)
def test_formats(device, tmp_path, name):
    content, options, expected = GOOD[name]
    points = gf.read_points(saved(tmp_path, name, content), **options)
    assert (points.tolist(), device_of(points)) == (expected, device)
    assert len(gf.hilbert_order(points)) == len(expected)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("format", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize("lengths", [(2, 2, 2), (3, 0, 4)])
def test_ply_with_comments_and_lists_anywhere(tmp_path, newline, format, lengths):
    header = (
        f"ply|comment Zo\xeb's end_header|format {format} 1.0|obj_info ascii|"
        "element camera 3|property list uchar int a|"
        "element vertex 3|property double z|property list ushort float views|property double x|property double y|"
        "property uchar red|element face 3|property list uchar uint vertex_indices|element edge 0|end_header|"
    )
    lists = [(f"B{length}i", length, *range(length)) for length in lengths]
    vertices = [(f"dH{n}fddB", z, n, *range(n), x, y, 10) for (x, y, z), n in zip(SPACE, lengths, strict=True)]
    if format == "ascii":
        body = [" ".join(map(str, row[1:])).encode() + newline for row in lists + vertices + lists]
    else:
        body = [struct.pack("<>"["big" in format] + row[0], *row[1:]) for row in lists + vertices + lists]
    path = saved(tmp_path, "mesh.ply", header.encode("latin-1").replace(b"|", newline) + b"".join(body))
    assert gf.read_points(path).tolist() == SPACE
    assert gf.read_points(path, columns=[2, "red"]).tolist() == [[7, 10], [8, 10], [9, 10]]


def test_a_text_ply_that_is_short_of_rows_warns(tmp_path):
    with pytest.warns(gf.InputWarning, match="promises 4 rows in all, but the file has 3"):
        assert gf.read_points(saved(tmp_path, "g.ply", ASCII_PLY.replace("end_", f"{FACE}end_"))).tolist() == SPACE


def test_whole_numbers_are_integers_but_in_xyz(tmp_path):
    assert gf.read_points(saved(tmp_path, "voxels.csv", "x,y\n1,2\n")).dtype == np.int64
    assert gf.read_points(saved(tmp_path, "points.xyz", "1 2\n")).dtype == np.float64


BAD = {
    "empty.xyz": ("", "the file is empty"),
    "word.xyz": ("1 2\n3 four\n", "line 2: expected a coordinate, but found 'four'"),
    "ragged.xyz": ("1 2 3\n4 5\n", "line 2: expected 3 fields, but found 2"),
    "molecule.xyz": ("1\nwater\nO 0 0 0\n", "line 1: expected 2 or 3 coordinates"),
    "title.csv": ("Survey,,\nid,x,y\n1,2,3\n", "a title needs a '#'"),
    "gap.csv": ("x,y\n1,2\n3,\n", "line 3: expected a coordinate, but found nothing"),
    "german.csv": ("x;y\n1,5;2\n", "decimal=','"),
    "unclear.csv": ("a,b,c,d\n1,2,3,4\n", "give columns="),
    "short.co": ("p aux sp co 2\nv 1 3 4\n", "promises 2 vertices, but the file has 1"),
    "twice.co": ("p aux sp co 2\nv 1 3 4\nv 1 5 6\n", "vertex 2 has no coordinates"),
    "graph.gr": ("p sp 2 1\na 1 2 3\n", "expected the problem line 'p aux sp co VERTICES'"),
    "sparse.mtx": ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 1\n", "for read_graph"),
    "vector.npy": (npy(np.zeros(3)), r"shape \(3,\)"),
    "wide.npy": (npy(np.zeros((2, 5))), "columns= chooses"),
    "objects.npy": (npy(np.array([[None, 1]])), "pickle"),
    "cut.npy": (npy(np.zeros((9, 3)))[:-1], "truncated"),
    "null.parquet": (parquet(x=[1, None], y=[1, 2]), "row 1 has no value in column 'x'"),
    "cut.parquet": (parquet(x=[1], y=[1])[:-9], "(?i)parquet"),
    "cut.ply": (ASCII_PLY[: ASCII_PLY.index("0 0.25")], "promises 3 vertices, but the file has 2"),
    "cut-binary.ply": (binary_ply("binary_little_endian", "<")[:-20], "PLY file is damaged"),
    "cut-header.ply": (ASCII_PLY[:40], "PLY file is damaged"),
    "cut-faces.ply": (binary_ply("binary_big_endian", ">")[:-2], "promises 1 of the element 'face'"),
    "long.ply": (binary_ply("binary_big_endian", ">") + b"more", "4 bytes more"),
    "huge.ply.gz": (binary_ply("binary_big_endian", ">").replace(b"vertex 3", b"vertex %d" % 10**15), "file has 4"),
    "word.ply": (ASCII_PLY.replace("300", "far"), "'far'"),
    "narrow.ply": (ASCII_PLY.replace("property float z\n", ""), "should have 2 numbers"),
    "type.ply": (ASCII_PLY.replace("float z", "real z"), "line 6: expected a PLY property"),
    "huge.npy.gz": (npy(np.zeros((9, 3))).replace(b"9, 3), }" + b" " * 14, b"%d, 3), }" % 10**14), "truncated"),
    "header.npy": (npy(np.zeros((9, 3))).replace(b"}", b" "), "header"),
    "cut.pts": ("3\n1 2 3\n4 5 6\n", "promises 3 points, but the file has 2"),
    "other.ply": ("1 2 3\n", "does not start as a .ply file does"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_files_are_explained(tmp_path, name):
    content, message = BAD[name]
    with pytest.raises(gf.InputError, match=message) as caught:
        gf.read_points(saved(tmp_path, name, content))
    assert name in str(caught.value)


def test_real_coordinates(device, real_graphs):
    files = {
        path: entry["expected"] for path, entry in real_graphs.items() if entry["format"].startswith("coordinates")
    }
    assert files
    for path, expected in files.items():
        points = to_host(gf.read_points(path))
        assert points.shape == (expected["rows"], expected["cols"])
        assert (points.min(axis=0).tolist(), points.max(axis=0).tolist()) == (expected["min"], expected["max"])
        assert len(np.unique(points, axis=0)) == expected["distinct_points"]


def test_the_bunny(device, shared):
    for entry in json.loads((shared / "data/hilbert/manifest.json").read_text())["files"]:
        points = gf.read_points(shared / "data/hilbert" / entry["file"])
        ordered = to_host(gf.reorder(points, gf.verify(points, gf.hilbert_order(points))))
        assert ordered.shape == (entry["points"], 3)
        assert ordered.min(axis=0) == pytest.approx(entry["bounds"]["min"])
        assert ordered.max(axis=0) == pytest.approx(entry["bounds"]["max"])
        assert np.linalg.norm(np.diff(ordered, axis=0), axis=1).mean() < 0.002  # It is 0.15 wide.
