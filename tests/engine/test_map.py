"""What `.map` takes and what it returns."""

import gc
import os
import sys
import threading
import time
import types
import weakref

import dask
import fsspec
import numpy as np
import pyarrow as pa
import pytest

import gpuflow as gf
from gpuflow.engine.batch import batch, dispatch, threads
from tests.engine.clusters import mark, marks, present, wait_until
from tests.graphs import grid


@gf.stage
def affine(x: int, slope: int = 1, offset: int = 0, *, sign: int = 1) -> int:
    return sign * (slope * x + offset)


same = gf.stage(lambda item: item)


def test_order_is_that_of_the_input(anywhere):
    slow_first = gf.stage(lambda number: time.sleep(0.05 * (number < 2)) or number)
    assert slow_first.map(range(300)).compute() == list(range(300))


def test_tuples_are_spread_and_other_arguments_shared(anywhere):
    assert affine.map([(1, 2), (3, 4)], 10, sign=-1).compute() == [-12, -22]
    assert affine.map((x for x in (1, 2)), 3).compute() == [3, 6]


def test_empty_batch(anywhere):
    results = affine.map([]).compute()
    assert (results, results.failures, results.to_arrow().num_rows, results.timings.num_rows) == ([], [], 0, 0)


def test_bad_batch_or_option():
    with pytest.raises(gf.WiringError, match="needs a collection"):
        affine.map(3)
    with pytest.raises(gf.InputError, match="on_error is 'skip'"):
        affine.map([3]).compute(on_error="skip")


def test_nothing_runs_before_compute_and_all_runs_again_with_each():
    calls = []
    calling = gf.stage(lambda item: calls.append(item)).map(iter([1, 2]))
    assert (calls, repr(calling)) == ([], "<batch of 2 calls of <lambda>>")
    calling.compute()
    calling.compute()
    assert sorted(calls) == [1, 1, 2, 2]


def test_globs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder.gr").mkdir()
    for name in ("b.gr", "a.gr", "c.txt", "[ab].gr", "folder.gr/d.gr"):
        (tmp_path / name).touch()
    assert same.map("?.gr").compute() == ["a.gr", "b.gr"]
    assert same.map(tmp_path / "?.txt").compute() == [str(tmp_path / "c.txt")]
    assert same.map("**/*.gr").compute() == ["[ab].gr", "a.gr", "b.gr", "folder.gr/d.gr"]
    assert same.map("[ab].gr").compute() == ["[ab].gr"]
    assert same.map(["*.gr"]).compute() == ["*.gr"]
    with pytest.raises(gf.InputError, match=r"no file matches \*.egr"):
        same.map("*.egr")
    with pytest.raises(gf.InputError, match=r"use folder.gr/\*"):
        same.map("folder.gr")


def test_glob_of_urls():
    for side in (2, 3):
        gf.write_graph(grid(side, side), f"memory://globbed/{side}.egr")
    assert [graph.shape[0] for graph in gf.read_graph.map("memory://globbed/*.egr").compute()] == [4, 9]
    fsspec.filesystem("memory").rm("globbed", recursive=True)


def test_results_come_to_the_host_unless_asked_otherwise(device):
    graphs = [grid(3, side) for side in range(1, 9)]
    coloring = gf.pipeline(lambda graph: (colored := gf.color(graph), {"bare": colored.colors}))
    for graph, (result, extra) in zip(graphs, coloring.map(graphs).compute(), strict=True):
        assert (result.device, type(extra["bare"])) == ("cpu", np.ndarray)
        assert result.colors.tolist() == gf.color(graph).colors.tolist()
    assert {result.device for result in gf.color.map(graphs).compute(keep_on_device=True)} == {device}


def test_values_travel_whole(anywhere):
    graphs = [gf.Graph.from_edges([0], [1], [0.5], row_ids=["a", "b"]), grid(200, 200)]
    assert [back.to_arrow() for back in same.map(graphs).compute()] == [graph.to_arrow() for graph in graphs]


def test_to_arrow():
    assert gf.summarize.map([grid(2, 2), grid(3, 3)]).compute().to_arrow()["rows"].to_pylist() == [4, 9]
    colors = gf.color.map([grid(1, 2), grid(1, 1)]).compute().to_arrow()
    assert colors.select(["item", "vertex"]).to_pydict() == {"item": [0, 0, 1], "vertex": [0, 1, 0]}
    assert same.map([{"a": 1}, None, {"a": 2.5}]).compute().to_arrow().to_pydict() == {"item": [0, 2], "a": [1, 2.5]}
    assert same.map([np.arange(2), 7]).compute().to_arrow().to_pydict() == {"item": [0, 0, 1], "result": [0, 1, 7]}
    with pytest.raises(gf.InputError, match="do not make one table"):
        same.map([1, "a"]).compute().to_arrow()


def test_timings(device):
    @gf.stage
    def pause(count: int) -> None:
        time.sleep(0.02)

    timings = gf.pipeline(lambda graph: pause(gf.color(graph).count)).map([grid(2, 2)] * 2).compute().timings
    assert timings.column_names == ["item", "stage", "worker", "device", "seconds", "start", "stream"]
    rows = [(row["item"], row["stage"], row["device"]) for row in timings.to_pylist()]
    assert rows == [(0, "color", device), (0, "pause", "cpu"), (1, "color", device), (1, "pause", "cpu")]
    assert timings["seconds"][1].as_py() >= 0.02
    assert (min(timings["start"].to_pylist()), min(timings["stream"].to_pylist())) == (0, 0)


def test_every_worker_gets_work_and_is_named(client):
    timings = same.map(range(8)).compute().timings
    assert set(timings["worker"].to_pylist()) == set(client.nthreads())


def test_one_item_reads_while_another_computes(anywhere, tmp_path):
    @gf.stage
    def read(item):
        if item == 1:
            wait_until(lambda: marks(tmp_path) == [0])
            mark(tmp_path, 1)
        return item

    @gf.stage
    def work(item):
        if item == 0:
            mark(tmp_path, 0)
            wait_until(lambda: marks(tmp_path) == [0, 1])
        return item

    assert gf.pipeline(lambda item: work(read(item))).map([0, 1]).compute() == [0, 1]


def test_small_items_share_a_task(client):
    from distributed import get_worker

    assert len(set(gf.stage(lambda item: get_worker().get_current_task()).map(range(2000)).compute())) < 200


def test_slow_items_after_quick_ones_are_spread_out_again():
    thread_of = gf.stage(lambda item: time.sleep(0.2 * (100 <= item < 108)) or threading.get_ident())
    with dask.config.set(num_workers=4):
        assert len(set(thread_of.map(range(3000)).compute()[100:108])) > 1


class Traveler:
    def __init__(self, folder):
        self.folder = folder

    def __setstate__(self, state):
        self.__dict__ = state
        mark(self.folder, os.getpid())


@pytest.mark.parametrize("way", ["argument", "option", "constant"])
def test_what_all_items_share_travels_once_for_each_worker(client, tmp_path, way):
    traveler = Traveler(tmp_path)
    use = gf.stage(lambda item, shared: time.sleep(0.01) or id(shared))
    wired = gf.pipeline(lambda item, shared=traveler: use(item, shared))
    wired.map(range(40), *[traveler] * (way == "argument"), **{"shared": traveler} if way == "option" else {}).compute()
    assert marks(tmp_path) == sorted(client.run(os.getpid).values())


def test_long_shared_list_is_not_searched_for_each_item():
    class Counting(dict):
        searches = 0

        def items(self):
            Counting.searches += 1
            return super().items()

    lookup = gf.stage(lambda key, table: table[key])
    assert gf.pipeline(lambda key, table: lookup(same(key), table)).map(["a"] * 5, Counting(a=1)).compute() == [1] * 5
    assert Counting.searches == 0


def test_batch_inside_a_stage(anywhere):
    total = gf.stage(lambda count: sum(affine.map(range(count), 2).compute()))
    assert total.map(range(10)).compute() == [count * (count - 1) for count in range(10)]


def test_synchronous_scheduler_runs_in_the_calling_thread():
    with dask.config.set(scheduler="sync"):
        assert set(gf.stage(lambda item: threading.get_ident()).map(range(5)).compute()) == {threading.get_ident()}


def test_batch_larger_than_all_memory_of_the_workers(client):
    pids = client.run(os.getpid)
    make = gf.stage(lambda item: np.full(64 << 20, item, np.uint8))
    assert gf.pipeline(lambda item: make(item).max()).map(range(48)).compute() == list(range(48))
    assert client.run(os.getpid) == pids


def test_large_inputs_narrow_the_window(anywhere, tmp_path, monkeypatch):
    monkeypatch.setattr(threads.psutil, "virtual_memory", lambda: types.SimpleNamespace(total=2 << 30))

    @gf.stage
    def company(path):
        with present(tmp_path) as count:
            time.sleep(0.05)
            return count()

    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(200 << 20)
    assert max(company.map([tmp_path / "sparse"] * 8).compute()) <= 2


def test_generator_of_large_values_is_drawn_as_the_window_moves(anywhere, monkeypatch):
    monkeypatch.setattr(batch, "READ_AHEAD_BYTES", 1 << 20)
    monkeypatch.setattr(dispatch, "MOST_TASK_BYTES", 1 << 20)
    alive, most = weakref.WeakValueDictionary(), []

    def arrays():
        for number in range(80):
            alive[number] = array = np.full(1 << 20, number, np.uint8)
            most.append(len(alive))
            yield array

    streamed = gf.stage(np.max).map(arrays())
    gc.disable()
    try:
        assert streamed.compute() == list(range(80))
    finally:
        gc.enable()
    assert max(most) < 30
    with pytest.raises(gf.GpuflowError, match="used up"):
        streamed.compute()


def test_progress_shows_on_a_terminal_only(capsys, monkeypatch):
    slow = gf.stage(lambda item: time.sleep(0.3) or 1 / item).map([0, 1])
    slow.compute(on_error="record")
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    slow.compute(on_error="record", progress=False)
    assert capsys.readouterr() == ("", "")
    slow.compute(on_error="record")
    out, err = capsys.readouterr()
    assert (out, "2/2" in err, "1 failed" in err) == ("", True, True)


def test_progress_in_a_notebook(monkeypatch):
    shown = []
    shell = types.SimpleNamespace(get_ipython=lambda: types.SimpleNamespace(kernel=None))
    cell = types.SimpleNamespace(update=lambda table: shown.append(table._repr_mimebundle_((), ())["text/html"]))
    monkeypatch.setitem(sys.modules, "IPython", shell)
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=lambda *_, display_id: cell))
    gf.stage(lambda item: time.sleep(0.3)).map([0, 1]).compute()
    assert "2/2" in shown[-1]


def test_tables_are_items_too(anywhere):
    tables = [pa.table({"x": range(count)}) for count in (0, 3, 50_000)]
    assert same.map(tables).compute() == tables


def test_a_number_that_no_column_holds_is_a_clear_error():
    with pytest.raises(gf.InputError, match="do not make one table"):
        gf.stage(lambda power: 2**power).map([70]).compute().to_arrow()
