import json

import pytest
from typer.testing import CliRunner

import gpuflow as gf
from gpuflow.cli.main import app
from tests.graphs import entries_of, from_pairs, grid


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda command: CliRunner().invoke(app, command.split())


def test_info_describes_each_file_and_goes_on_after_a_bad_one(device, run):
    gf.write_graph(from_pairs([(0, 1), (0, 1), (0, 2), (2, 2)], (4, 4), [1.5, 1, 1, 1]), "a.mtx")
    gf.write_graph(grid(2, 3), "b.gr", format="pace")
    gf.write_graph(from_pairs([], (0, 3)), "c.parquet")
    done = run("info a.mtx missing.gr b.gr c.parquet --json")
    first, second, third = map(json.loads, done.stdout.splitlines())
    assert first == {
        **{"file": "a.mtx", "format": "mtx", "rows": 4, "cols": 4, "entries": 4, "weights": "float64"},
        **{"min_degree": 0, "mean_degree": 1, "max_degree": 3},
        **{"isolated": 1, "loops": 1, "duplicates": 1, "symmetric": False},
    }
    assert (second["format"], second["symmetric"], second["loops"], second["weights"]) == ("pace", True, 0, None)
    assert (third["cols"], third["max_degree"]) == (3, None)
    assert done.exit_code == 1
    assert "missing.gr: no such file" in done.stderr


def test_the_reading_options_reach_both_commands(device, run, tmp_path):
    (tmp_path / "in").write_text("!note\n1:2:3\n2,5:70:10\n")
    options = "--format csv --delimiter : --comments ! --decimal , --header --columns 2,1,0 --relabel --weight-dtype f4"
    assert run(f"convert in out.parquet {options}").stdout == "out.parquet: 2 x 2, 1 entries\n"
    assert gf.read_graph("out.parquet").to_arrow().to_pylist() == [{"source": 10, "target": 70, "weight": 2.5}]
    assert json.loads(run(f"info in --json {options}").stdout)["weights"] == "float32"


def test_convert_makes_a_graph_fit_only_when_asked(device, run):
    gf.write_graph(from_pairs([(0, 1), (1, 1)]), "in.csv")
    assert "loops" in str(run("convert in.csv out --to metis").exception)
    assert run("convert in.csv out --to metis --symmetric --drop-loops").exit_code == 0
    assert entries_of(gf.read_graph("out", format="metis")) == [(0, 1), (1, 0)]
