import ast
import doctest
import graphlib
import importlib.util
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import gpuflow as gf
from gpuflow import pipelines

LAYERS = ["errors", "paths", "kernels", "data", "engine formats", "stages", "__init__", "pipelines", "cli", "__main__"]
HEIGHTS = {name: height for height, names in enumerate(LAYERS) for name in names.split()}
ROOT = Path(gf.__file__).parent
FILES = [*ROOT.glob("*.py"), *(file for folder in ROOT.iterdir() for file in folder.glob("**/*.py"))]
SOURCES = {
    ".".join(("gpuflow", *file.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__"): file
    for file in sorted(FILES)
}
PUBLIC = {name: getattr(package, name) for package in (gf, pipelines) for name in package.__all__}


def imports_in(source, package):
    """The modules of gpuflow that a source imports in any way: also late, relatively, or only for typing."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{base}.{alias.name}" if f"{base}.{alias.name}" in SOURCES else base for alias in node.names]
    return {name for name in names if name.partition(".")[0] == "gpuflow"}


@pytest.fixture(scope="module")
def imports():
    packages = {name: name if file.stem == "__init__" else name.rpartition(".")[0] for name, file in SOURCES.items()}
    return {name: imports_in(file.read_text(encoding="utf-8"), packages[name]) for name, file in SOURCES.items()}


def layer_of(module):
    return f"{module}.__init__".split(".")[1]


def has_written_docstring(thing):
    """A dataclass without a docstring gets its signature as one, and a stage without one shows that of its class."""
    [definition] = ast.parse(inspect.getsource(inspect.unwrap(thing))).body
    return bool(ast.get_docstring(definition))


def test_importing_loads_nothing_heavy():
    heavy = {"cupy", "dask", "distributed", "matplotlib", "networkx", "numba", "pandas", "scipy", "torch"}
    script = "import sys, gpuflow, gpuflow.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not heavy & set(loaded)


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("import gpuflow", "gpuflow"),
        ("import gpuflow.cli.main as main", "gpuflow.cli.main"),
        ("from gpuflow import color", "gpuflow"),
        ("from gpuflow import pipelines", "gpuflow.pipelines"),
        ("from . import graph", "gpuflow.data.graph"),
        ("def late():\n from ..stages.verify import verify", "gpuflow.stages.verify"),
        ("if TYPE_CHECKING:\n from gpuflow.data.graph import Graph", "gpuflow.data.graph"),
    ],
)
def test_every_form_of_import_is_seen(source, found):
    assert imports_in(source, "gpuflow.data") == {found}


def test_imports_run_one_way(imports):
    assert set(map(layer_of, imports)) == set(HEIGHTS)
    edges = [(module, other) for module in imports for other in imports[module] if layer_of(module) != layer_of(other)]
    assert [(module, other) for module, other in edges if HEIGHTS[layer_of(other)] >= HEIGHTS[layer_of(module)]] == []


@pytest.mark.parametrize("layer", ["data", "engine"])
def test_no_import_cycles(imports, layer):
    graph = {module: others for module, others in imports.items() if layer_of(module) == layer}
    assert len(graph) > 10
    if layer == "engine":  # The one edge back, which `.map` needs.
        graph["gpuflow.engine.trace.stage"] = graph["gpuflow.engine.trace.stage"] - {"gpuflow.engine.batch.batch"}
        assert not [each for name in graph if ".trace" in name for each in graph[name] if ".batch" in each]
    graphlib.TopologicalSorter(graph).prepare()  # Raises an error that lists the cycle.


def test_every_public_name_is_documented():
    assert [name for name, thing in PUBLIC.items() if not has_written_docstring(thing)] == []


def test_every_public_stage_states_its_complexity_and_has_an_example():
    docs = {name: thing.__doc__ for name, thing in PUBLIC.items() if isinstance(thing, gf.Stage | gf.Pipeline)}
    assert len(docs) > 30
    assert [name for name, doc in docs.items() if "Complexity:" not in doc or ">>> " not in doc] == []


@pytest.mark.parametrize("module", [name for name, file in SOURCES.items() if b">>> " in file.read_bytes()])
def test_doctests(device, module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(module), verbose=False, report=False)
    assert (failed, attempted) == (0, SOURCES[module].read_bytes().count(b">>> "))
    assert not list(tmp_path.iterdir()), "an example leaves files in the reader's folder"
