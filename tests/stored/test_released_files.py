"""What a release has stored opens whole in every later one."""

import dataclasses
import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp

import gpuflow as gf
from gpuflow.data.value import Value
from gpuflow.engine.resume.stored import StoredResult
from tests.stored import samples

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def assert_same(found, expected):
    # A stage may have come to return a subclass since.
    assert isinstance(expected, type(found))
    if isinstance(found, Value):
        found, expected = found.to("cpu"), expected.to("cpu")
        for field in dataclasses.fields(found):
            assert_same(getattr(found, field.name), getattr(expected, field.name))
    elif isinstance(found, np.ndarray):
        np.testing.assert_array_equal(found, expected, strict=True)
    elif sp.issparse(found):
        assert_same(found.toarray(), expected.toarray())
    elif isinstance(found, pa.Array):
        assert found.to_pylist() == expected.to_pylist()
    elif isinstance(found, dict):
        assert_same(list(found.items()), list(expected.items()))
    elif isinstance(found, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        assert found == expected


def test_parquet_files_open_whole(release, device):
    values = samples.values()
    files = list(release.glob("*.parquet"))
    assert len(files) >= 19
    for file in files:
        expected = values[file.stem]
        assert_same(type(expected).from_arrow(pq.read_table(file)), expected)


def test_read_graph_takes_the_stored_graphs(release, device):
    for name in ("graph", "graph_labeled", "graph_rectangular"):
        assert_same(gf.read_graph(release / f"{name}.parquet"), samples.values()[name])


def test_resume_files_open_whole(release):
    expected = samples.values() | samples.other_results()
    stored = dict(StoredResult(file.read_bytes()).result(False) for file in release.glob("resume_every_type/*"))
    assert len(stored) >= 23
    for name, found in stored.items():
        assert_same(found, expected[name])


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="a stage counts by its bytecode, which is that of 3.11")
def test_a_stage_that_has_not_changed_still_resumes(release, tmp_path):
    folder = shutil.copytree(release / "resume_squared", tmp_path / "done")
    results = samples.squared.map(range(4)).compute(resume=folder)
    assert (results.resumed, results) == ([0, 1, 2], [{"square": n * n} for n in range(4)])
