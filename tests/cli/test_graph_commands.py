import json
from pathlib import Path

import fsspec
import pyarrow.parquet as pq

import gpuflow as gf
from tests.graphs import clique, entries_of, from_pairs, grid


def test_color_prints_a_row_for_each_file_under_its_plain_name(device, command):
    files = [gf.write_graph(clique(3), "[red]1e3.egr"), gf.write_graph(clique(5), "five.gr")]
    status, out, err = command("color", *files)
    assert (status, err) == (0, "")
    assert [line.split() for line in out.splitlines()] == [
        ["file", "rows", "cols", "entries", "colors", "device"],
        ["[red]1e3.egr", "3", "3", "6", "3", device],
        ["five.gr", "5", "5", "20", "5", device],
    ]


def test_a_bad_file_gets_one_line_and_stops_no_other(device, command):
    gf.write_graph(from_pairs([(0, 2)], (1, 3)), "wide.mtx")
    status, out, err = command("color", "wide.mtx", gf.write_graph(clique(2), "a.egr"), "--json", "--effort", 2)
    assert (status, json.loads(out)["colors"]) == (1, 2)
    (line,) = err.splitlines()
    assert "wide.mtx" in line
    assert "square" in line


def test_a_bad_device_gets_one_line(command):
    assert command("color", "a.egr", "--device", "gpu") == (
        1,
        "",
        "gpuflow: device is 'gpu'; use 'auto', 'cpu' or 'cuda'\n",
    )


def test_a_dropped_zero_may_lie_within_a_side(command, device):
    Path("a.mtx").write_text("%%MatrixMarket matrix coordinate real general\n4 4 4\n1 1 0\n1 3 5\n2 3 1\n2 4 0\n")
    status, output, _ = command("match", "a.mtx", "--rows=2", "--drop-zeros", "--json")
    assert (status, json.loads(output)["matched"]) == (0, 1)
    status, _, errors = command("match", "a.mtx", "--rows=2")
    assert status == 1
    assert "joins two rows" in errors


def test_color_takes_jacobians_and_hessians(device, command):
    path = gf.write_graph(from_pairs([(0, col) for col in range(6)]), "a.mtx")
    status, out, _ = command("color", path, "--kind", "columns", "--effort", 2, "--balance", "--json")
    assert (status, json.loads(out)["column_colors"]) == (0, 6)
    for _ in range(2):
        status, out, _ = command("color", path, "--kind", "hessian", "--json", "--out", "made", "--resume", "done")
        assert (status, json.loads(out)["hessian_colors"]) == (0, 2)
    assert gf.StarColoring.from_arrow(pq.read_table("made/a.mtx.colors.parquet")).count == 2
    assert command("color", path, "--kind", "hessian", "--balance")[0] == command("color", path, "--kind", "x")[0] == 2


def test_match_takes_an_objective(device, command):
    pairs = [(0, 0), (0, 1), (1, 0), (1, 1)]
    files = [gf.write_graph(from_pairs(pairs, weights=[4, 1, 2, last]), f"{last}.mtx") for last in (9, 0.5)]
    status, out, _ = command("match", *files, "--objective", "max_sum", "--json", "--out", "made")
    assert (status, [json.loads(line)["weight"] for line in out.splitlines()]) == (0, [13, 4.5])
    assert gf.WeightedMatching.from_arrow(pq.read_table("made/9.mtx.matching.parquet")).weight == 13
    halves = gf.write_graph(from_pairs([(0, 1), (1, 0)], weights=[7, 7]), "halves.mtx")
    assert json.loads(command("match", halves, "--rows", 1, "--objective", "min_sum", "--json")[1])["weight"] == 7


def test_analyze_reports_stored_zeros_and_can_drop_them(device, command):
    path = gf.write_graph(from_pairs([(0, 0), (1, 1), (2, 2), (2, 2)], weights=[1, 0, 3, -3]), "a.mtx")
    for flags, rank in (([], 3), (["--drop-zeros"], 1)):
        row = json.loads(command("analyze", path, "--json", *flags)[1])
        assert (row["rank"], row["stored_zeros"]) == (rank, 2)


def test_info_describes_each_file_and_goes_on_after_a_bad_one(device, command):
    gf.write_graph(from_pairs([(0, 1), (0, 1), (0, 2), (2, 2)], (4, 4), [1.5, 1, 1, 1]), "a.mtx")
    gf.write_graph(grid(2, 3), "b.gr", format="pace")
    gf.write_graph(from_pairs([], (0, 3)), "c.parquet")
    status, out, err = command("info", "a.mtx", "missing.gr", "b.gr", "c.parquet", "--json")
    first, second, third = map(json.loads, out.splitlines())
    assert first == {
        **{"file": "a.mtx", "format": "mtx", "rows": 4, "cols": 4, "entries": 4, "weights": "float64"},
        **{"min_degree": 0, "mean_degree": 1, "max_degree": 3},
        **{"isolated": 1, "loops": 1, "duplicates": 1, "symmetric": False},
    }
    assert (second["format"], second["symmetric"], second["loops"], second["weights"]) == ("pace", True, 0, None)
    assert (third["cols"], third["max_degree"]) == (3, None)
    assert status == 1
    assert "missing.gr: no such file" in err


def test_the_reading_options_reach_every_command(device, command):
    Path("in").write_text("!note\n1:2:3\n2,5:70:10\n")
    options = "--format csv --delimiter : --comments ! --decimal , --header --columns 2,1,0 --relabel --weight-dtype f4"

    def row(*arguments):
        return json.loads(command(*arguments, "--json", *options.split())[1])

    assert row("convert", "in", "out.parquet") == {"file": "out.parquet", "rows": 2, "cols": 2, "entries": 1}
    assert gf.read_graph("out.parquet").to_arrow().to_pylist() == [{"source": 10, "target": 70, "weight": 2.5}]
    assert row("info", "in")["weights"] == "float32"
    assert (row("color", "in")["colors"], row("match", "in")["matched"]) == (2, 1)


def test_out_gets_the_results_under_the_labels_of_the_file(device, command):
    Path("a.csv").write_text("source,target\nx,y\n")
    assert command("color", "a.csv", "--out", "made")[0] == command("match", "a.csv", "-o", "made")[0] == 0
    assert pq.read_table("made/a.csv.colors.parquet")["vertex"].to_pylist() == ["x", "y"]
    assert pq.read_table("made/a.csv.matching.parquet").to_pylist() == [{"row": "x", "col": "y"}]
    assert pq.read_table("made/summary.parquet")["matched"].to_pylist() == [1]


def test_convert_makes_a_graph_fit_only_when_asked(device, command):
    gf.write_graph(from_pairs([(0, 1), (1, 1)]), "in.csv")
    assert "loops" in command("convert", "in.csv", "out", "--to", "metis")[2]
    assert command("convert", "in.csv", "out", "--to", "metis", "--symmetric", "--drop-loops")[0] == 0
    assert entries_of(gf.read_graph("out", format="metis")) == [(0, 1), (1, 0)]


def test_a_two_sided_list(command):
    Path("jobs.csv").write_text("worker,job\nann,weld\nbob,weld\ncy,paint\n")
    row = json.loads(command("info", "jobs.csv", "--bipartite", "--json")[1])
    assert (row["rows"], row["cols"]) == (3, 2)


def test_results_may_go_to_a_url(command, tmp_path):
    Path("g.txt").write_text("0 1\n")
    url = f"memory://{tmp_path.name}"
    assert command("color", "g.txt", "--out", f"{url}/out", "--resume", f"{url}/done")[0] == 0
    assert [path.name for path in tmp_path.iterdir()] == ["g.txt"]
    assert len(fsspec.filesystem("memory").ls(f"{url}/out")) == 2
