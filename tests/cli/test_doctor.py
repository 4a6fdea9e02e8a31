import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import gpuflow as gf
from gpuflow.cli import warm_up
from gpuflow.cli.samples import write_ispd2024_sample


@pytest.mark.parametrize(("driver", "extra"), [("570.1", "cuda12"), ("580.2", "cuda13")])
def test_the_doctor_names_the_extra_for_the_driver(command, monkeypatch, driver, extra):
    monkeypatch.setattr("gpuflow.cli.doctor._gpus", lambda: [[driver, "Some GPU", "100 MiB"]])
    monkeypatch.setattr("gpuflow.cli.doctor._version", lambda name: None)
    findings = {row["part"]: row for row in map(json.loads, command("doctor", "--json")[1].splitlines())}
    assert findings["GPU 0"]["found"] == "Some GPU, 100 MiB"
    assert f"[{extra}]" in findings["CuPy"]["advice"]


@pytest.mark.cuda
def test_the_doctor_tries_a_kernel(command):
    assert json.loads(command("doctor", "--json")[1].splitlines()[-1])["found"] == "runs"


@pytest.mark.large
def test_after_compiling_a_command_finds_all_its_kernels(command, monkeypatch, tmp_path):
    # One stage's example stands for all, which would take minutes.
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "numba"))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    monkeypatch.setattr("gpuflow.__all__", ["simplify"])
    monkeypatch.setattr("gpuflow.pipelines.__all__", [])
    monkeypatch.setattr("gpuflow.cli.doctor.compiling_jobs", lambda folder: [])
    monkeypatch.setattr("gpuflow.cli.warm_up._route_what_no_example_does", int)
    monkeypatch.setattr("gpuflow.cli.doctor.gpu_obstacle", lambda: "no GPU")
    status, out, _ = command("doctor", "--compile", "--json")
    assert (status, [json.loads(line)["found"] for line in out.splitlines()[-2:]]) == (0, ["cached", "not compiled"])

    cached = set(tmp_path.rglob("*.nbc"))
    Path("g.txt").write_text("# a\n0 2 1.5\n0 1 2\n0 2 3\n2 0 1\n")
    convert = [sys.executable, "-m", "gpuflow", "convert", "g.txt", "g.mtx", "--symmetric", "--device", "cpu"]
    subprocess.run(convert, check=True, capture_output=True)
    assert set(tmp_path.rglob("*.nbc")) == cached != set()


@pytest.mark.large
def test_the_sample_in_the_2024_format_overflows(device, tmp_path):
    routes = gf.route(gf.read_design(*write_ispd2024_sample(tmp_path)))
    assert routes.total_overflow > 0


def test_a_new_stage_is_run_with_each_effort_and_flag(monkeypatch):
    calls = set()

    @gf.stage
    def novel(graph: gf.Graph, *, parts: int, effort: int = 1, exact: bool = False) -> None:
        """
        >>> import gpuflow as gf
        >>> gf.novel(gf.Graph.from_edges([0], [1]), parts=7)
        """
        calls.add((graph.nnz > 100, parts, effort, exact))

    monkeypatch.setattr(gf, "novel", novel, raising=False)
    monkeypatch.setattr(gf, "__all__", ["novel"])
    warm_up.run_example("novel", vary=True)
    assert calls == {(False, 7, 1, False), (True, 7, 1, True), *((True, 7, effort, False) for effort in range(3))}
