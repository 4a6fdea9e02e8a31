"""Two items of a batch never write one file unnoticed."""

import os

import dask
import pytest

import gpuflow as gf
from gpuflow.pipelines import analyze_matrix
from tests.graphs import grid


@pytest.fixture
def namesakes(tmp_path):
    return [gf.write_graph(grid(2, side), tmp_path / f"{side}/g.mtx") for side in (2, 3)]


def test_inputs_with_one_name_are_refused(anywhere, namesakes, tmp_path):
    with pytest.raises(gf.InputError, match=r"items 0 and 1 both write .*g\.mtx\.(blocks|colors)\.parquet"):
        analyze_matrix.map(namesakes, out=tmp_path / "out").compute()


def test_on_threads_the_first_file_stays_under_any_spelling(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    paths = [tmp_path / "g.mtx", f"{tmp_path}/link/g.mtx", f"file://{tmp_path}/./g.mtx"]
    results = gf.write_graph.map([(grid(2, 2 + n), path) for n, path in enumerate(paths)]).compute(on_error="record")
    (winner,) = (position for position, result in enumerate(results) if result)
    assert gf.read_graph(paths[0]).shape[0] == 2 * (2 + winner)


def test_a_resumed_item_keeps_its_file(anywhere, namesakes, tmp_path):
    analyze_matrix.map(namesakes[:1], out=tmp_path / "out").compute(resume=tmp_path / "done")
    with pytest.raises(gf.InputError, match="both write"):
        analyze_matrix.map(namesakes, out=tmp_path / "out").compute(resume=tmp_path / "done")


def test_what_loses_nothing_is_allowed(namesakes, tmp_path):
    @gf.stage
    def via_scratch(side):
        gf.write_graph(grid(2, side), os.devnull, format="mtx")
        graph = gf.read_graph(gf.write_graph(grid(2, side), tmp_path / "scratch.mtx"))
        os.remove(tmp_path / "scratch.mtx")
        return graph.shape[0]

    assert len(analyze_matrix.map(namesakes[:1] * 2, out=tmp_path / "out").compute()) == 2
    with dask.config.set(scheduler="sync"):
        assert via_scratch.map([2, 3]).compute() == [4, 6]


def test_a_scratch_file_is_free_while_its_item_waits_for_a_packed_call_or_has_failed(tmp_path):
    @gf.stage
    def via_scratch(side):
        graph = gf.read_graph(gf.write_graph(grid(2, side), tmp_path / "scratch.mtx"))
        os.remove(tmp_path / "scratch.mtx")
        assert side != 4
        return graph

    batch = gf.pipeline(lambda side: gf.color(via_scratch(side))).map(range(2, 9))
    with dask.config.set(scheduler="sync"):
        assert [failure.item for failure in batch.compute(on_error="record").failures] == [2]


def test_an_item_with_a_list_for_an_option_may_be_listed_twice(tmp_path):
    (tmp_path / "g.csv").write_text("a,b\n0,1\n")
    convert = gf.pipeline(lambda path: gf.write_graph(gf.read_graph(path, columns=["b", "a"]), tmp_path / "g.mtx"))
    assert convert.map([tmp_path / "g.csv"] * 2).compute() == [tmp_path / "g.mtx"] * 2
