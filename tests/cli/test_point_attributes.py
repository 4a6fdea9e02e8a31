"""A point's attributes, through `read_points` and `gpuflow reorder`."""

import sys
from pathlib import Path

import numpy as np
import pytest

import gpuflow as gf
from gpuflow.stages.point_files import write_points
from tests.formats.test_meshes import TRIANGLES, ply

XYZ = np.random.default_rng(0).integers(0, 9000, (200, 3)) / 100 + [500_000, 4_000_000, 0]
CSV = 'id,lat,lon,name,height\n007,0,9,"Rome, Italy",1.50\n8,0,1,Oslo,\n'


@pytest.fixture(params=["a.las", "a.laz"])
def cloud(request, command):
    laspy = pytest.importorskip("laspy")
    data = laspy.create(point_format=7, file_version="1.4")
    data.header.offsets, data.header.scales = [500_000, 4_000_000, 0], [0.01] * 3
    data.add_extra_dim(laspy.ExtraBytesParams("echo", "f4"))
    data.header.vlrs.append(laspy.VLR("survey", 1, record_data=b"notes"))
    data.header.vlrs.append(laspy.VLR("copc", 1, record_data=bytes(160)))
    data.x, data.y, data.z = XYZ.T
    data.intensity, data.return_number, data.echo = np.arange(200), np.arange(200) % 5, np.arange(200) / 2
    data.write(request.param)
    return request.param


def test_las_gives_scaled_points_and_named_attributes(device, cloud):
    assert np.allclose(gf.read_points(cloud).tolist(), XYZ, rtol=0, atol=1e-6)
    table = gf.read_points(cloud, attributes=["return_number", "echo"])
    assert (table.column_names[3:], table["return_number"][7].as_py()) == (["return_number", "echo"], 2)
    with pytest.raises(gf.InputError, match=r"no single attribute 'colour'.*'intensity'"):
        gf.read_points(cloud, attributes=["colour"])
    Path(cloud).write_bytes(Path(cloud).read_bytes()[:-400])
    with pytest.raises(gf.InputError, match=f"{cloud}: "):
        gf.read_points(cloud)


@pytest.mark.parametrize("output", ["b.las", "b.laz", "b.parquet", "b.ply", "b.csv", "b.xyz"])
def test_a_sorted_cloud_keeps_every_attribute(command, cloud, output):
    before = gf.read_points(cloud, attributes=True)
    assert command("reorder", cloud, output)[::2] == (0, "")
    assert gf.read_points(output, attributes=True).to_pylist() == gf.hilbert_sort(before, list("xyz")).to_pylist()
    if output.startswith("b.la"):
        header = sys.modules["laspy"].read(output).header
        assert not header.vlrs.get_by_id("copc")
        assert (header.are_points_compressed, header.vlrs.get_by_id("survey")[0].record_data) == (
            "z" in output,
            b"notes",
        )


@pytest.mark.parametrize(("name", "output"), [("a.npy", "b.npy"), ("in/a.parquet", "b.parquet"), ("in", "out")])
def test_cubic_cells_for_every_kind_of_input(command, name, output):
    pytest.importorskip("pandas")
    slab = XYZ * [100, 1, 1]
    write_points(slab, "a.npy")
    write_points(slab, "in/a.parquet")
    assert command("reorder", name, output, "--cubic")[0] == 0
    ordered = gf.read_points("out/part.0.parquet" if output == "out" else output).tolist()
    plain, cubic = (gf.reorder(slab, gf.hilbert_order(slab, cubic=cubic)).tolist() for cubic in (False, True))
    assert ordered == cubic != plain


def test_without_laspy_the_error_names_the_extra(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "laspy", None)
    Path("a.laz").write_bytes(b"LASF" + bytes(400))
    with pytest.raises(gf.InputError, match="install gpuflow's extra las"):
        gf.read_points("a.laz")


def test_attributes_of_text_are_numbers_only_if_nothing_is_lost(command):
    Path("a.csv").write_text(CSV)
    assert gf.read_points("a.csv", attributes=True).to_pylist() == [
        {"x": 9, "y": 0, "id": "007", "name": "Rome, Italy", "height": 1.5},
        {"x": 1, "y": 0, "id": "8", "name": "Oslo", "height": None},
    ]


@pytest.mark.parametrize(("name", "count"), [("a.xyz", ""), ("a.pts", "2\n")])
def test_unnamed_columns_stay_with_their_points(device, command, name, count):
    Path(name).write_text(f"{count}9 0 0 255 0.5\n1 0 0 17 0.25\n")
    assert gf.read_points(name, attributes=[4]).to_pydict()["4"] == [0.5, 0.25]
    assert command("reorder", name, "b.xyz")[0] == 0
    assert Path("b.xyz").read_text() == "1 0 0 17 0.25\n9 0 0 255 0.5\n"


def test_the_points_of_a_graph_keep_their_attributes(command):
    Path("a.csv").write_text(CSV)
    gf.write_graph(gf.Graph.from_edges([0], [1]), "a.mtx")
    assert command("reorder", "a.mtx", "b.mtx", "--points", "a.csv", "--points-output", "a.csv")[0] == 0
    assert gf.read_graph("b.mtx").indices.tolist() == [0]
    assert Path("a.csv").read_text().replace('"', "") == "x,y,id,name,height\n1,0,8,Oslo,\n9,0,007,Rome, Italy,1.50\n"


@pytest.mark.filterwarnings("always::gpuflow.InputWarning")
def test_what_is_left_out_is_named_and_never_lost(command):
    Path("a.ply").write_bytes(content := ply("ascii", TRIANGLES))
    assert command("reorder", "a.ply", "b.ply")[::2] == (
        0,
        "gpuflow: warning: a.ply: b.ply is written without 'face'\n",
    )
    status, _, err = command("reorder", "a.ply", "a.ply")
    assert (status, Path("a.ply").read_bytes()) == (1, content)
    assert "would lose its 'face'" in err
    assert "only the points of a LAS" in command("reorder", "a.ply", "b.las")[2]


@pytest.mark.parametrize("output", ["b.ply", "b.xyz"])
def test_the_order_of_the_columns_steers_the_curve_and_swaps_no_axes(command, output):
    write_points(XYZ, "a.ply")
    assert command("reorder", "a.ply", output, "--columns", "z,x,y")[0] == 0
    assert gf.read_points(output).tolist() == gf.reorder(XYZ, gf.hilbert_order(XYZ, axes=[2, 0, 1])).tolist()
