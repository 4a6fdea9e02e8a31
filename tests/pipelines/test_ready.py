import sys

import numpy as np
import pyarrow.parquet as pq
import pytest

import gpuflow as gf
from gpuflow.pipelines import analyze_matrix, prepare_mesh, route_design, serialize_points, survey
from tests.graphs import clique, entries_of, grid

ORDERS = ("z", "z_trans", "hilbert", "hilbert_trans")


def test_survey(device, tmp_path):
    (row,) = survey(gf.write_graph(clique(5), tmp_path / "k5.egr")).to_pylist()
    assert (row["entries"], row["colors"], row["matched"]) == (20, 5, 5)


def test_survey_and_analyze_matrix_agree_with_the_manifest(device, shared, real_graphs):
    for name, pipeline, column in (
        ("ecl/facebook.egr", survey, "matched"),
        ("mtx/west0479.mtx", analyze_matrix, "rank"),
    ):
        path = shared / "data/graphs" / name
        assert pipeline(path)[column].to_pylist() == [real_graphs[path]["expected"]["max_matching"]]


@pytest.mark.parametrize("points_name", ["mesh.graph.xy", "mesh.xyz"])
def test_prepare_mesh_writes_files_that_belong_together(device, tmp_path, points_name):
    graph, points = grid(6, 7), np.argwhere(np.ones((6, 7)))
    path = gf.write_graph(graph, tmp_path / "mesh.graph.gz")
    with pytest.raises(gf.InputError, match=r"no mesh\.graph\.xyz or .* beside it"):
        prepare_mesh(path)
    np.savetxt(tmp_path / points_name, points)
    prepare_mesh(path, out=tmp_path / "out")

    stem = tmp_path / "out/mesh.graph"
    mesh = gf.Graph.from_arrow(pq.read_table(f"{stem}.graph.parquet"))
    gf.verify(mesh, gf.Coloring.from_arrow(pq.read_table(f"{stem}.colors.parquet")))
    old = mesh.row_ids.tolist()
    assert old != sorted(old)
    assert sorted((old[row], old[col]) for row, col in entries_of(mesh)) == entries_of(graph)
    assert gf.read_points(f"{stem}.points.parquet").tolist() == points[old].tolist()


def test_prepare_mesh_finds_the_coordinates_of_a_real_mesh(device, shared, real_graphs):
    path = shared / "data/graphs/metis/bubbles-00010.graph.gz"
    assert prepare_mesh(path)["entries"].to_pylist() == [real_graphs[path]["expected"]["expanded_entries"]]


def test_serialize_points_gives_four_stable_orders_and_their_inverses(device, tmp_path):
    points = np.random.default_rng(0).random((500, 3)) * [4, 2, 1] - 1
    np.save(tmp_path / "cloud.npy", points)
    table = serialize_points(tmp_path / "cloud.npy", bits=4, grid_size=0.5)
    cells = ((points - points.min(axis=0)) / 0.5).astype(int)
    assert table["hilbert_trans_code"].to_pylist() == gf.hilbert_encode(cells[:, [1, 0, 2]], bits=4).tolist()
    assert table["z_code"].to_pylist() == gf.morton_encode(cells, bits=4).tolist()
    for name in ORDERS:
        codes, order, inverse = (table[f"{name}_{part}"].to_numpy() for part in ("code", "order", "inverse"))
        assert np.array_equal(order, np.argsort(codes, kind="stable"))
        assert np.array_equal(order[inverse], np.arange(500))
    with pytest.raises(gf.InputError, match="raise bits or grid_size"):
        serialize_points(tmp_path / "cloud.npy", bits=2, grid_size=0.5)


def test_serialize_points_writes_a_real_scan(shared, tmp_path):
    (row,) = serialize_points(shared / "data/hilbert/bunny.ply", out=tmp_path).to_pylist()
    assert pq.read_table(row["orders"]).shape == (row["points"], 3 * len(ORDERS))


@pytest.mark.large
def test_route_design_finds_the_nets_of_a_real_design_and_writes_its_files(device, shared, tmp_path):
    pytest.importorskip("matplotlib")
    (row,) = route_design(shared / "data/routing/nvdla_m.cap.xz", effort=0, out=tmp_path).to_pylist()
    assert row["nets"] == (tmp_path / "nvdla_m.cap.routes").read_text().count("(") == 25_070
    assert (tmp_path / "nvdla_m.cap.png").read_bytes().startswith(b"\x89PNG")


def test_route_design_writes_its_solution_without_matplotlib(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    case = tmp_path / "case.txt"
    case.write_text("grid 4 3\nvertical capacity 2\nhorizontal capacity 2\nnum net 1\nclk 0 2\n0 1\n3 1\n")
    with pytest.warns(UserWarning, match="install gpuflow's extra plot"):
        (row,) = route_design(case, out=tmp_path / "out").to_pylist()
    assert (row["wirelength"], [file.name for file in (tmp_path / "out").iterdir()]) == (3, ["case.txt.routes"])
