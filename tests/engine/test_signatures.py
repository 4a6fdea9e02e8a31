"""Decorated functions look like themselves to help(), pickle and mypy."""

import dataclasses
import functools
import inspect
import pickle
import pydoc
import subprocess
import sys
from pathlib import Path

import cloudpickle
import pytest

import gpuflow as gf


@gf.pipeline
def survey(path: str, *, seed: int = 0) -> gf.Coloring:
    """Read and color."""
    return gf.color(gf.read_graph(path), seed=seed)


def test_help_shows_the_signature_and_the_docstring():
    shown = pydoc.plain(pydoc.render_doc(survey))
    assert "survey(path: str, *, seed: int = 0)" in shown
    assert "Read and color." in shown
    assert "seed" in inspect.signature(gf.color).parameters


def test_importable_stage_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(gf.color)) is gf.color


def test_local_stage_is_pickled_whole():
    @gf.stage
    def factorial(number: int) -> int:
        return number * factorial(number - 1) if number else 1

    assert pickle.loads(cloudpickle.dumps(factorial)).map([4]).compute()[0] == 24


def test_stage_as_a_method():
    class Scale:
        factor = 3

        @gf.stage
        def apply(self, number: int) -> int:
            return self.factor * number

    assert gf.pipeline(lambda number: Scale().apply(number))(2) == 6
    assert list(Scale().apply.map([1, 2]).compute()) == [3, 6]
    assert Scale().apply.lazy(5).compute() == 15


def test_partial_and_callable_object_as_stages():
    @dataclasses.dataclass
    class Scale:
        factor: int

        def __call__(self, number):
            return self.factor * number

    stages = [gf.stage(functools.partial(pow, 2)), gf.stage(Scale(3))]
    assert [(each.__name__, each.map([3]).compute()[0]) for each in stages] == [("pow", 8), ("Scale", 9)]


def test_import_loads_nothing_heavy():
    code = "import sys, gpuflow; print(*{'cupy', 'dask', 'distributed', 'numba', 'pandas', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


USER_CODE = """\
import gpuflow as gf
@gf.pipeline
def survey(path: str, *, seed: int = 0) -> gf.Coloring:
    return gf.color(gf.read_graph(path), seed=seed)
count: int = survey("a.egr", seed=1).count
survey("a.egr", sede=1)
gf.color(survey("a.egr"))
graph: gf.Graph = survey("a.egr")
graph = survey.map(["a.egr"]).compute()[0]
"""


def test_mypy_sees_through_the_decorators():
    pytest.importorskip("mypy")
    command = [sys.executable, "-m", "mypy", "--config-file=", "--follow-imports=silent", "--no-site-packages"]
    command += ["--ignore-missing-imports", "--cache-dir=.mypy_cache/user", "-c", USER_CODE]
    report = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in report.splitlines() if ": error:" in line] == ["6", "7", "8", "9"], report
