import json
import sys
from pathlib import Path
from unittest import mock

import pytest

ALGORITHMS = ["ingest", "hilbert", "coloring", "matching", "routing"]

pytestmark = pytest.mark.large


def test_the_demo_draws_each_algorithm_and_says_which_device_ran_it(device, command):
    pytest.importorskip("matplotlib")
    status, out, _ = command("demo")
    assert status == 0
    assert f"verified on {device}." in out
    assert {path.stem for path in Path("gpuflow-demo").glob("*.png")} == {*ALGORITHMS, "timeline"}


def test_without_matplotlib_it_runs_and_says_what_to_install(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, out, err = command("demo", "--json", "--out", "here")
    assert (status, [json.loads(line)["algorithm"] for line in out.splitlines()]) == (0, ALGORITHMS)
    assert "extra plot" in err
    assert not list(Path("here").glob("*.png"))


def test_it_replaces_its_own_files_but_nobody_elses(command):
    Path("matrix.mtx").write_text("mine")
    status, _, err = command("demo", "--out", ".")
    assert (status, Path("matrix.mtx").read_text()) == (1, "mine")
    assert "would overwrite matrix.mtx" in err
    assert [command("demo", "--out", "new")[0] for _ in range(2)] == [0, 0]


def test_one_helper_reaches_the_rerouting_kernels_without_the_patterns(monkeypatch):
    from gpuflow.cli.warm_up import negotiate_without_patterns
    from gpuflow.kernels.route import cpu

    monkeypatch.setenv("GPUFLOW_DEVICE", "cpu")
    monkeypatch.delattr(cpu, "route_patterns")
    with mock.patch.object(cpu, "reroute", wraps=cpu.reroute) as reroute:
        negotiate_without_patterns()
    assert reroute.called
