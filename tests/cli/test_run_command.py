import json
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import gpuflow as gf
from tests.graphs import clique

OWN = """
import gpuflow as gf

@gf.stage
def describe(graph: gf.Graph) -> dict:
    return {"twice": 2 * graph.nnz, "on": graph.device}

@gf.pipeline
def mine(path):
    return describe(gf.read_graph(path))

def plain(path): ...
"""


def test_a_ready_pipeline_writes_its_files_and_a_summary(device, command):
    files = [gf.write_graph(clique(3), "a.egr"), gf.write_graph(clique(4), "a.mtx.gz")]
    status, out, err = command("run", "analyze_matrix", *files, "absent.mtx", "--out", "made", "--json")
    assert (status, len(err.splitlines())) == (1, 1)
    rows = [json.loads(line) for line in out.splitlines()]
    assert [row["rank"] for row in rows] == [3, 4]
    assert pq.read_table("made/summary.parquet").to_pylist() == rows
    assert sorted(path.name for path in Path("made").glob("*.colors.*")) == [
        "a.egr.colors.parquet",
        "a.mtx.colors.parquet",
    ]


def test_a_pipeline_from_a_file_of_the_user(device, command, monkeypatch):
    Path("own.py").write_text(OWN)
    monkeypatch.setenv("GPUFLOW_DEVICE", "auto")
    status, out, _ = command("run", "own.py:mine", gf.write_graph(clique(3), "a.egr"), "--json", "--device", device)
    assert (status, json.loads(out)) == (0, {"item": 0, "twice": 12, "on": device})


def test_a_file_of_the_user_imports_its_neighbor_and_gets_strict_json(command, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("code").mkdir()
    Path("code/odd_figures.py").write_text("ROW = {'ratio': float('nan'), 'range': [1.5, float('inf')]}")
    Path("code/own.py").write_text(
        "import gpuflow, odd_figures\n@gpuflow.stage\ndef mine(path): return odd_figures.ROW"
    )
    status, out, _ = command("run", "code/own.py:mine", "a", "--json")
    assert (status, json.loads(out)) == (0, {"item": 0, "ratio": None, "range": [1.5, None]})


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (["surve", "a"], "there is no pipeline 'surve'"),
        (["own.py:plain", "a"], "not a function with @gf.pipeline"),
        (["gone.py:mine", "a"], "gone.py does not load: FileNotFoundError"),
        (["analyze_matrix", "x/a.mtx", "y/a.mtx.gz", "--out", "made"], "several inputs are called a.mtx"),
    ],
)
def test_a_mistake_gets_one_line(command, arguments, fault):
    Path("own.py").write_text(OWN)
    status, out, err = command("run", *arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert fault in err


def test_survey_of_the_real_graphs_agrees_with_the_manifest(command, device, real_graphs):
    figures = {str(path): entry.get("expected", {}) for path, entry in real_graphs.items()}
    square = {
        path: known
        for path, known in figures.items()
        if "max_matching" in known and known["rows"] == known["cols"] and "irregular" not in path
    }
    status, out, _ = command("run", "survey", *square, "--json")
    rows = [json.loads(line) for line in out.splitlines()]
    assert (status, [row["file"] for row in rows]) == (0, list(square))
    for row, known in zip(rows, square.values(), strict=True):
        assert (row["entries"], row["matched"]) == (known["expanded_entries"], known["max_matching"])
        assert row["colors"] == gf.color(gf.read_graph(row["file"], device="cpu")).count
