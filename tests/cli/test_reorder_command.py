import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import gpuflow as gf
from gpuflow.cli.main import app
from gpuflow.kernels.runtime.arrays import to_host
from tests.graphs import entries_of, grid


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def reorder(*arguments):
    result = CliRunner().invoke(app, ["reorder", *map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(result.stdout) if result.exit_code == 0 else result.stderr


@pytest.mark.parametrize(
    ("output", "points_output"),
    [("a.graph", "a.xyz"), ("a.csv", "b.csv"), ("a.parquet", "b.parquet"), ("a.egr", "a.npy.gz")],
)
def test_a_graph_and_its_coordinates_move_together(device, output, points_output):
    shuffle = gf.Permutation(np.random.default_rng(0).permutation(256))
    points = gf.reorder(np.indices((16, 16), np.float32).reshape(2, -1).T / 10, shuffle)
    gf.write_graph(gf.reorder(grid(16, 16), shuffle), "mesh.egr")
    np.save("mesh.npy", points)
    row = reorder("mesh.egr", output, "--points=mesh.npy", "--points-output", points_output, "--order-output=order.pq")
    assert row["distance_after"] < row["distance_before"] / 5
    assert row["device"] == device
    moved = to_host(gf.read_points(points_output))
    sources, targets = np.array(entries_of(gf.read_graph(output))).T
    assert abs(moved[sources] - moved[targets]).sum(axis=1) == pytest.approx([0.1] * 960, abs=1e-6)
    assert np.array_equal(moved, points[pq.read_table("order.pq")["order"]])


def test_a_real_mesh(device, shared):
    mesh = shared / "data/graphs/metis/bubbles-00010.graph"
    row = reorder(f"{mesh}.gz", "ordered.graph", "--points", f"{mesh}.xyz.gz")
    assert row["distance_after"] < 100
    assert gf.read_graph("ordered.graph").nnz == 44766


def test_csv_cells_stay_as_they_were(device, folder):
    rows = ["#4;1.0;0;", "007;;1;NA", "2;0;0;1e3", "3;1;1;x", "1;0;1.00; y"]
    (folder / "in.csv").write_text("\n".join(["zip;lon;lat;note", *rows, ""]))
    assert reorder("in.csv", "out.csv") == {"file": "out.csv", "rows": 5, "columns": "lon,lat"}
    assert (folder / "out.csv").read_text().splitlines() == ["zip;lon;lat;note", *(rows[i] for i in (2, 4, 3, 0, 1))]
    reorder("in.csv", "out.parquet")
    assert pq.read_table("out.parquet").to_pylist()[-1] == {"zip": "007", "lon": None, "lat": 1, "note": "NA"}


def test_cells_that_need_quotes_keep_them(folder):
    pq.write_table(pa.table({"u": [1, 0], "v": [0, 0], "a,b": ['say "hi",\nthen go', "plain"]}), "in.parquet")
    reorder("in.parquet", "once.csv", "--columns", "u, v")
    reorder("once.csv", "twice.parquet", "--columns", "u,v", "--bits", 1)
    assert pq.read_table("twice.parquet")["a,b"].to_pylist() == ["plain", 'say "hi",\nthen go']


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # pandas, of how dask reads Parquet
def test_a_folder_of_parquet_files(folder):
    pytest.importorskip("pandas")
    x, y = np.random.default_rng(0).random((2, 600))
    table = pa.table({"x": x, "y": y, "count": [2**60 + 1, None] * 300})
    (folder / "parts").mkdir()
    for part in range(3):
        pq.write_table(table[200 * part :][:200], folder / f"parts/{part}.parquet")
    assert reorder("parts", "sorted")["rows"] == 600
    assert pq.read_table("sorted").to_pydict() == gf.hilbert_sort(table, ["x", "y"]).to_pydict()
    assert "needs a new folder" in reorder("parts", "sorted")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("table.csv out.csv", "row 2 has 'north' in column 'y'"),
        ("table.csv out.csv --columns x,w", "no single column 'w'"),
        ("missing.csv out.csv", "missing.csv: no such file"),
        ("mesh.egr out.csv", "a graph needs --points"),
        ("mesh.egr out.egr --points three.xy", "3 points for a graph of shape (4, 4)"),
        ("table.csv out.csv --order-output out.parquet", "needs --points"),
    ],
)
def test_a_failure_is_explained_and_writes_nothing(folder, arguments, message):
    (folder / "table.csv").write_text("x,y\n1,2\n3,north\n")
    (folder / "three.xy").write_text("0 0\n0 1\n1 1\n")
    gf.write_graph(grid(2, 2), "mesh.egr")
    assert message in " ".join(reorder(*arguments.split()).replace("│", "").split())
    assert not list(folder.glob("out*"))


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_bits_scale_integer_coordinates_too(device, folder):
    pytest.importorskip("pandas")
    corners = {"x": [-7000, 9000, -7000, 9000], "y": [-50, 300, 300, -50], "id": [0, 1, 2, 3]}
    gf.write_parquet(pa.table(corners), "parts/0.parquet")
    gf.write_graph(grid(2, 2), "mesh.egr")
    for source, output in (("parts/0.parquet", "out.parquet"), ("parts", "out")):
        assert reorder(source, output, "--bits=4")["rows"] == 4
        assert pq.read_table(output)["id"].to_pylist() == [0, 2, 1, 3]
    reorder("mesh.egr", "out.egr", "--points=parts/0.parquet", "--bits=4", "--order-output=order.pq")
    assert pq.read_table("order.pq")["order"].to_pylist() == [0, 2, 1, 3]


@pytest.mark.parametrize(("output", "points_output"), [("mesh.egr", "mesh.xy"), ("mesh.unknown", "mesh.xyz")])
def test_a_bad_output_name_does_not_part_a_graph_from_its_coordinates(folder, output, points_output):
    gf.write_graph(grid(2, 2), "mesh.egr")
    (folder / "mesh.xyz").write_text("1 1 1\n0 0 0\n0 1 1\n1 0 0\n")
    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    assert "cannot write" in reorder("mesh.egr", output, "--points=mesh.xyz", "--points-output", points_output)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before


@pytest.mark.parametrize("arguments", ["xy.csv out.csv", "mesh.egr out.csv --points xy.csv"])
def test_resume_skips_the_work_while_input_and_output_stand(folder, arguments):
    gf.write_graph(grid(2, 2), "mesh.egr")
    (folder / "xy.csv").write_text("x,y\n1,1\n0,0\n0,1\n1,0\n")
    output, arguments = folder / "out.csv", [*arguments.split(), "--resume=kept"]
    output.write_text("from an earlier run")
    row, written = reorder(*arguments), output.stat()
    assert reorder(*arguments) == row
    assert output.stat().st_mtime_ns == written.st_mtime_ns
    output.unlink()
    assert reorder(*arguments) == row
    assert output.stat().st_size == written.st_size


def test_decimal_commas_missing_values_and_a_line_of_blanks(folder):
    (folder / "in.csv").write_text("x;y\nNA;1\n1,5;0\n  \n-0,25;0\n")
    assert "--decimal ," in " ".join(reorder("in.csv", "out.csv").split())
    reorder("in.csv", "out.csv", "--decimal=,")
    assert (folder / "out.csv").read_text() == "x;y\n-0,25;0\n1,5;0\nNA;1\n"
    reorder("in.csv", "out.parquet", "--decimal=,")
    assert pq.read_table("out.parquet")["x"].to_pylist() == [-0.25, 1.5, None]
