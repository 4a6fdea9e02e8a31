"""Each test edits a small package that has gpuflow's `jit`, and runs it in new processes."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpuflow.kernels.runtime import compiling, jit

KERNEL = """
from gpuflow.kernels.helper import Pair, step
from gpuflow.kernels.runtime.jit import jit

@jit
def kernel(pair):
    return step(pair[0])
"""
HELPER = """
from collections import namedtuple
from gpuflow.kernels.runtime.jit import inner

Pair = {name} = namedtuple("{name}", "a b")

@inner
def step(value):
    return value + {amount}
"""
SCRIPT = """
from gpuflow.formats import text
from gpuflow.kernels import main
print(*(each for m in (main, text) for each in (m.kernel(m.Pair(1, 2)), len(m.kernel.stats.cache_hits))))
"""


@pytest.fixture
def package(tmp_path):
    root = tmp_path / "gpuflow"
    for folder in (root, root / "kernels", root / "kernels/runtime", root / "formats"):
        folder.mkdir()
        (folder / "__init__.py").touch()
    for module in (jit, compiling):
        shutil.copy(module.__file__, root / "kernels/runtime")
    (root / "kernels/main.py").write_text(KERNEL)
    (root / "formats/text.py").write_text(KERNEL)
    (root / "kernels/helper.py").write_text(HELPER.format(name="Old", amount=1))
    return root


def run(package, **variables):
    """The result and the number of cache hits, for the kernel and then for the parser."""
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", SCRIPT]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).split()


def test_an_upgrade_of_an_imported_file_replaces_the_cache(package):
    assert run(package) == ["2", "0", "2", "0"]
    assert run(package) == ["2", "1", "2", "1"]
    before = set(package.rglob("*.nb?"))
    (package / "kernels/helper.py").write_text(HELPER.format(name="New", amount=5))
    assert run(package) == ["6", "0", "6", "0"]
    after = set(package.rglob("*.nb?"))
    assert len(after) == len(before) == 4
    assert not after & before


def test_processes_that_start_together_compile_each_kernel_once(package):
    with ThreadPoolExecutor(3) as pool:
        outputs = list(pool.map(run, [package] * 3))
    assert [sorted(column) for column in zip(*outputs, strict=True)] == [["2"] * 3, ["0", "1", "1"]] * 2


def test_only_a_terminal_is_told_of_compiling_and_only_once(package):
    def errors(terminal):
        script = f"import sys; sys.stderr.isatty = lambda: {terminal}\n{SCRIPT}"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(package / str(terminal))}
        done = subprocess.run([sys.executable, "-c", script], cwd=package.parent, env=environment, capture_output=True)
        return done.stderr.decode().splitlines()

    assert [errors(True), errors(True), errors(False)] == [[compiling.NOTICE], [], []]


def test_kernels_run_without_a_writable_folder(package):
    # Files in place of the folders, since permissions do not stop root.
    for blocked in ("kernels/__pycache__", "formats/__pycache__", "home"):
        (package / blocked).touch()
    assert run(package, HOME=str(package / "home"), XDG_CACHE_HOME=str(package / "home")) == ["2", "0", "2", "0"]
    assert not list(package.rglob("*.nb?"))


def test_other_code_keeps_numbas_own_cache():
    import numba

    assert numba.njit(cache=True)(run)._cache._impl.filename_base.startswith("test_jit_cache.run-")
