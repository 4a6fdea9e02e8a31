"""Which libraries each command loads, in a process of its own with its kernels cached."""

import os
import subprocess
import sys

import pytest

import gpuflow as gf

# numba imports the bare package `scipy` to check its version.
HEAVY = {"cupy", "dask", "distributed", "matplotlib", "numba", "pandas", "scipy.linalg", "scipy.sparse"}
DESIGN = "grid 4 4\nvertical capacity 2\nhorizontal capacity 2\nnum net 1\nnet0 0 2\n0 0\n3 3\n"
REPORT = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
PROGRAM = "from gpuflow.cli.process import start; start()"

pytestmark = pytest.mark.large


@pytest.fixture
def loaded_by(command, tmp_path):
    graph = gf.Graph.from_edges([0, 1, 2], [1, 2, 0], device="cpu")
    for name in ("a.mtx", "a.egr", "a.txt", "a.dimacs"):
        gf.write_graph(graph, name)
    gf.write_graph(gf.Graph.from_edges([0], [1], [0.5], device="cpu"), "real.mtx")
    (tmp_path / "chip.txt").write_text(DESIGN)

    def run(line, script=PROGRAM):
        assert command(*line.split())[0] == 0  # This compiles the kernels.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        output = subprocess.check_output([sys.executable, "-c", REPORT + script, *line.split()], env=environment)
        return HEAVY.intersection(output.decode().splitlines()[-1].split())

    return run


@pytest.mark.parametrize("line", ["color a.mtx -o out", "match real.mtx", "info a.dimacs"])
def test_a_graph_command_on_one_file_loads_only_its_back_end(device, loaded_by, line):
    assert loaded_by(line) == {"cupy" if device == "cuda" else "numba"}


def test_routing_also_loads_numba_for_its_text(device, loaded_by):
    assert loaded_by("route chip.txt -o chip.routes") == {"numba"} | ({"cupy"} if device == "cuda" else set())


def test_help_loads_no_back_end(loaded_by):
    assert loaded_by("--help") == set()


def test_only_several_files_load_dask(loaded_by):
    assert loaded_by("color a.egr a.txt --device cpu") - {"cupy"} == {"numba", "dask"}


def test_a_script_that_reads_and_colors_loads_only_its_back_end(device, loaded_by):
    script = "import gpuflow as gf; gf.color(gf.read_graph('a.dimacs'))"
    loaded = loaded_by("color a.dimacs", script)
    assert loaded - {"scipy.sparse"} == {"cupy"} if device == "cuda" else loaded == {"numba"}  # CuPy may load that.


def test_one_bad_file_is_reported_as_in_a_batch(command, tmp_path, monkeypatch):
    (tmp_path / "bad.mtx").write_text("%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 3\n")
    in_a_batch = command("color", "bad.mtx", "--scheduler", "threads")
    monkeypatch.delitem(sys.modules, "distributed", raising=False)
    monkeypatch.delattr(gf.Pipeline.__base__, "map")
    assert command("color", "bad.mtx") == in_a_batch
    assert in_a_batch[0] == 1
    assert "bad.mtx: line 3" in in_a_batch[2]
