"""gpuflow as an administrator installs it: in a folder that its users cannot write to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import gpuflow as gf

SCRIPT = """
import gpuflow as gf
graph = gf.Graph.from_edges([1, 0], [0, 1])
(nnz,) = gf.stage(lambda graph: graph.nnz).map([graph]).compute(resume="done")
print(nnz, graph.device, gf.plot(graph, "graph.png"))
"""


def test_a_read_only_install_works_without_a_home_folder(device, tmp_path):
    site = tmp_path / "site"
    shutil.copytree(Path(gf.__file__).parent, site / "gpuflow", ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not stop root, but nobody can make a folder where a file is.
    for folder, _, _ in os.walk(site):
        Path(folder, "__pycache__").touch()
    (tmp_path / "home").touch()
    folders = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "NUMBA_CACHE_DIR", "CUPY_CACHE_DIR", "MPLCONFIGDIR")
    env = {name: value for name, value in os.environ.items() if name not in folders}
    env |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": os.pathsep.join([str(site), env.get("PYTHONPATH", "")])}
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout.split() == ["2", device, "graph.png"], done.stderr
