import ast
import subprocess
import sys
from pathlib import Path

import gpuflow as gf

LAYERS = [["kernels", "errors"], ["data"], ["engine", "formats"], ["stages"], ["pipelines"], ["cli"]]


def test_importing_loads_nothing_heavy():
    heavy = {"cupy", "dask", "distributed", "matplotlib", "networkx", "numba", "pandas", "scipy", "torch"}
    script = "import sys, gpuflow, gpuflow.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not heavy & set(loaded)


def test_imports_run_one_way():
    height = {name: level for level, names in enumerate(LAYERS) for name in names}
    for package, level in height.items():
        for file in (Path(gf.__file__).parent / package).resolve().rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("gpuflow."):
                    other = node.module.split(".")[1]
                    assert other in (package, "errors") or height[other] < level, f"{file} imports {node.module}"


def test_every_public_name_is_documented():
    assert [name for name in gf.__all__ if not getattr(gf, name).__doc__] == []
