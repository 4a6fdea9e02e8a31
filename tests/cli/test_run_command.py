import json
import os
import subprocess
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
        (["analyze_matrix", "x/a.mtx", "x/a.mtx.gz", "--out", "made"], "several inputs are called a.mtx"),
        (["survey", "a", "--set", "efort=2"], "unexpected keyword argument 'efort'"),
        (["serialize_points", "a", "--set", "bits=many"], "needs int, but got str 'many'"),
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


OPTIONS = """
import pathlib, warnings
import gpuflow as gf

@gf.stage
def echo(path, *, count: int = 0, code: str = "", tag="", to: pathlib.Path | None = None, free=None, running=None):
    return {"seen": repr([count, code, tag, to and to.name, free, running])}

@gf.stage
def doubtful(path):
    warnings.warn("this may be\\nwrong")
    return gf.read_graph(path).nnz
"""


@pytest.mark.parametrize(
    ("settings", "seen"),
    [
        ("count=3 code=007 tag=1.50 to=a/5 free=true", [3, "007", "1.50", "5", True, None]),
        ("code=a=b to=None free=(1,'x') running=text", [0, "a=b", "", None, (1, "x"), "text"]),
    ],
)
def test_set_passes_options_on(command, settings, seen):
    Path("own.py").write_text(OPTIONS)
    status, out, _ = command("run", "own.py:echo", "a", "--json", *(f"--set={each}" for each in settings.split()))
    assert (status, json.loads(out)["seen"]) == (0, repr(seen))


@pytest.mark.parametrize(("setting", "fault"), [("bits", "takes NAME=VALUE"), ("out=made", "use --out")])
def test_a_malformed_setting_is_a_wrong_option(command, setting, fault):
    status, _, err = command("run", "serialize_points", "a", "--set", setting)
    assert status == 2
    assert fault in err


def made_files():
    return sorted(path.relative_to("made").as_posix() for path in Path("made").rglob("*.parquet"))


@pytest.mark.parametrize("inputs", [["data/day=*/part-0.parquet"], ["data/day=1/part-0.parquet", "data/day=2/*"]])
def test_files_of_one_name_keep_their_folders(command, inputs):
    for day in (1, 2):
        gf.write_graph(clique(day + 1), f"data/day={day}/part-0.parquet")
    for _ in range(2):
        assert command("color", *inputs, "--out", "made", "--resume", "done")[0] == 0
    results = [f"day={day}/part-0.parquet.colors.parquet" for day in (1, 2)]
    assert made_files() == [*results, "summary.parquet"]
    assert [pq.read_metadata(f"made/{name}").num_rows for name in results] == [2, 3]


def test_a_glob_keeps_its_folders_whatever_it_matches(command):
    gf.write_graph(clique(2), "data/day=1/a[1].mtx")
    assert command("color", "data/**/*.mtx", "data/day=1/a[1].mtx", "--out", "made")[0] == 0
    assert made_files() == ["a[1].mtx.colors.parquet", "day=1/a[1].mtx.colors.parquet", "summary.parquet"]


@pytest.mark.parametrize("inputs", [["{}/day=*/"], ["{}/day=1/", "{}/day=2"]])
@pytest.mark.parametrize("root", ["data", "memory://days"])
def test_folders_of_parts_name_their_results(command, root, inputs):
    for name in ("day=1/part-0", "day=2/part-0", "day=3"):
        gf.write_graph(clique(2), f"{root}/{name}.parquet")
    assert command("color", *(each.format(root) for each in inputs), "--out", "made")[0] == 0
    assert made_files() == ["day=1.colors.parquet", "day=2.colors.parquet", "summary.parquet"]


def test_failures_are_listed_in_the_output_folder_until_they_are_mended(command):
    gf.write_graph(clique(2), "a.mtx")
    Path("b.mtx").write_text("%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 3\n")
    assert command("run", "survey", "*.mtx", "*.gr", "--out", "made")[0] == 1
    bad, missing = pq.read_table("made/failures.parquet").to_pylist()
    assert (bad["file"], bad["stage"], bad["error"], missing["file"]) == ("b.mtx", "read_graph", "InputError", "*.gr")
    assert "line 3" in bad["message"]
    gf.write_graph(clique(2), "b.mtx")
    assert command("run", "survey", "*.mtx", "--out", "made")[0] == 0
    assert made_files() == ["summary.parquet"]
    assert command("run", "survey", "*.gr", "--out", "made")[0] == 1
    assert made_files() == ["failures.parquet"]


@pytest.mark.parametrize("scheduler", ["threads", pytest.param("cluster", marks=pytest.mark.large)])
def test_a_warning_is_one_line_that_names_its_input(tmp_path, scheduler):
    (tmp_path / "own.py").write_text(OPTIONS)
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("p,q,r,s\n0,1,2,3\n")
    line = [
        sys.executable,
        "-m",
        "gpuflow",
        "run",
        "own.py:doubtful",
        "*.csv",
        "--device=cpu",
        "--scheduler",
        scheduler,
    ]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert sorted(line[:42] for line in done.stderr.splitlines()) == [
        f"gpuflow: warning: {name}: {text}"
        for name in ("a.csv", "b.csv")
        for text in ("the column names ", "this may be wrong")
    ]
