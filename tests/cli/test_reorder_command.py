import json
import subprocess
import sys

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


def test_a_sorted_folder_keeps_its_types_and_its_parts_are_in_order_by_name(folder):
    pandas = pytest.importorskip("pandas")
    x, y = np.random.default_rng(0).random((2, 240))
    columns = {
        "tags": [["a", "b"], None, []] * 80,
        "place": [{"floor": 1, "wing": "w"}, None] * 120,
        "extra": pa.array([[("k", 1)], []] * 120, pa.map_(pa.string(), pa.int8())),
        "vector": pa.array([[1, 2]] * 240, pa.list_(pa.float32(), 2)),
        "kind": pa.array(["b", "a", None] * 80).dictionary_encode(),
        "time": pa.array(range(240), pa.timestamp("ms", "Europe/Oslo")),
        "price": pa.array([1, None] * 120, pa.decimal128(5, 2)),
        "shape": [b"\x01\xff"] * 240,
        "nothing": pa.nulls(240),
    }
    table = pa.table({"x": x, "y": y, **columns}, metadata={"licence": "CC0"})
    table = table.cast(table.schema.set(0, pa.field("x", pa.float64(), False, {"unit": "m"})))
    for part in range(12):
        gf.write_parquet(table[20 * part :][:20], f"parts/{part}.parquet")
    (folder / "parts/_SUCCESS").touch()
    (folder / "parts/README.md").touch()
    assert reorder("parts", "sorted")["rows"] == 240
    files = sorted((folder / "sorted").iterdir())
    assert len(files) > 10
    assert pq.read_schema(files[-1]).equals(pq.read_schema("parts/0.parquet"), check_metadata=True)
    assert [row for file in files for row in pq.read_table(file).to_pylist()] == gf.hilbert_sort(
        table, ["x", "y"]
    ).to_pylist()
    assert len(pandas.read_parquet("sorted")) == 240


def test_a_sorted_folder_has_geoparquet_metadata_that_holds_for_every_part(folder):
    pytest.importorskip("pandas")

    def geo(**column):
        return {
            "version": "1.0.0",
            "primary_column": "geometry",
            "columns": {"geometry": {"encoding": "WKB", **column}},
        }

    def write(name, x, entry):
        gf.write_parquet(pa.table({"x": x, "y": x, "geometry": [b"", b""]}, metadata={"geo": json.dumps(entry)}), name)

    write("wells/0.parquet", [0, 9], geo(geometry_types=["Point"], bbox=[0, 0, 9, 9]))
    write("wells/1.parquet", [-1, 5], geo(geometry_types=["Polygon"], bbox=[-1, -1, 5, 5]))
    subprocess.run([sys.executable, "-m", "gpuflow", "reorder", "wells", "sorted"], check=True)
    found = [json.loads(pq.read_schema(file).metadata[b"geo"]) for file in (folder / "sorted").iterdir()]
    assert found == [geo(geometry_types=["Point", "Polygon"], bbox=[-1, -1, 9, 9])] * max(len(found), 1)
    write("wells/2.parquet", [1, 2], geo(crs={"id": {"authority": "EPSG", "code": 3857}}))
    assert "differ in the crs" in " ".join(reorder("wells", "mixed").split())


def test_a_sorted_folder_keeps_an_index_partition_keys_and_late_columns(folder):
    pandas = pytest.importorskip("pandas")
    lists = pandas.array([[1], [2]], pandas.ArrowDtype(pa.list_(pa.int64())))
    for year, more in ((2020, {}), (2021, {"note": ["n", "m"]})):
        (folder / f"trips/year={year}").mkdir(parents=True)
        frame = pandas.DataFrame({"x": [year, 0], "y": [0, year], "id": [year, -year], "stops": lists, **more})
        frame.set_index("id").to_parquet(f"trips/year={year}/0.parquet")
    reorder("trips", "sorted")
    frame = pandas.read_parquet("sorted")
    assert frame["year"].to_dict() == {2020: 2020, -2020: 2020, 2021: 2021, -2021: 2021}
    assert frame["note"].dropna().to_dict() == {2021: "n", -2021: "m"}


def test_an_index_that_pandas_stores_as_a_range_moves_with_its_rows(folder, monkeypatch):
    pandas = pytest.importorskip("pandas")
    monkeypatch.setattr("gpuflow.formats.data_sets._PARTITION_BYTES", 1)
    frame = pandas.DataFrame(
        np.random.default_rng(0).random((30, 2)), pandas.RangeIndex(5, 65, 2, name="id"), ["x", "y"]
    )
    (folder / "parts").mkdir()
    frame.to_parquet("parts/0.parquet", row_group_size=10)
    for source, output in (("parts/0.parquet", "out.parquet"), ("parts", "out")):
        reorder(source, output)
        assert pandas.read_parquet(output).equals(gf.hilbert_sort(frame, ["x", "y"]))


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
