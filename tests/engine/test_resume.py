"""A batch with `resume` computes only what is missing or out of date."""

import os
import signal
from collections import namedtuple
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import gpuflow as gf
from tests.engine.clusters import mark, marks, python, take_marks, wait_until
from tests.graphs import grid

same = gf.stage(lambda item: item)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "resume"


@pytest.fixture
def paths(tmp_path):
    return [gf.write_graph(grid(2, side), tmp_path / f"{side}.egr") for side in (2, 3, 4)]


@gf.pipeline
def survey(path, *, seed=0):
    graph = gf.read_graph(path)
    return gf.summarize(path, graph, gf.color(graph, seed=seed))


def test_rerun_does_only_what_is_missing(anywhere, folder, paths):
    assert survey.map(paths[1:2]).compute(resume=folder).resumed == []
    results = survey.map(paths).compute(resume=folder)
    assert (results.resumed, set(results.timings["item"].to_pylist())) == ([1], {0, 2})
    again = survey.map(paths[::-1]).compute(resume=folder)
    assert (again.resumed, again[::-1]) == ([0, 1, 2], results)


def test_changed_input_file_or_option_is_recomputed(anywhere, folder, paths):
    survey.map(paths).compute(resume=folder)
    gf.write_graph(grid(5, 5), paths[0])
    results = survey.map(paths).compute(resume=folder)
    assert (results.resumed, results[0]["rows"].to_pylist()) == ([1, 2], [25])
    assert survey.map(paths, seed=1).compute(resume=folder).resumed == []


def test_change_that_keeps_size_and_time_is_seen(folder, tmp_path):
    read, path = gf.stage(lambda path: path.read_text()), tmp_path / "text"
    path.write_text("old")
    before = path.stat()
    read.map([path]).compute(resume=folder)
    path.write_text("new")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read.map([path]).compute(resume=folder) == ["new"]


def test_input_that_changes_while_it_is_read_is_read_again(folder, tmp_path):
    read, path = gf.stage(lambda path: (path.read_text(), path.write_text("newer"))[0]), tmp_path / "text"
    path.write_text("old")
    assert [read.map([path]).compute(resume=folder)[0] for _ in range(2)] == ["old", "newer"]


def test_file_that_the_pipeline_derives_and_input_folder_are_watched(folder, tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set.txt").write_text("a")
    read, count = gf.stage(lambda path: path.read_text()), gf.stage(lambda path: len(os.listdir(path)))
    batch = gf.pipeline(lambda path: (read(path.with_suffix(".txt")), count(path))).map([tmp_path / "set"])
    assert [batch.compute(resume=folder).resumed for _ in range(2)] == [[], [0]]
    (tmp_path / "set.txt").write_text("bb")
    assert batch.compute(resume=folder) == [("bb", 0)]
    (tmp_path / "set/new").touch()
    assert batch.compute(resume=folder) == [("bb", 1)]


def test_changed_url_is_recomputed(folder):
    url = gf.write_graph(grid(2, 2), "memory://resumed/a.egr")
    assert [survey.map([url]).compute(resume=folder).resumed for _ in range(2)] == [[], [0]]
    gf.write_graph(grid(3, 3), url)
    assert survey.map([url]).compute(resume=folder)[0]["rows"].to_pylist() == [9]


def test_folder_may_be_a_url_or_have_brackets(tmp_path):
    for folder in ("memory://resumed/store", tmp_path / "run [1]*"):
        assert [same.map([1, 2]).compute(resume=folder).resumed for _ in range(2)] == [[], [0, 1]]


def test_output_that_is_gone_or_overwritten_is_written_again(folder, paths):
    @gf.pipeline
    def written(path):
        gf.write_parquet(gf.color(gf.read_graph(path)), path.with_suffix(".parquet"))

    written.map(paths).compute(resume=folder)
    paths[0].with_suffix(".parquet").unlink()
    paths[2].with_suffix(".parquet").write_text("something else")
    assert [written.map(paths).compute(resume=folder).resumed for _ in range(2)] == [[1], [0, 1, 2]]


def test_logs_of_a_stage_are_no_inputs(folder, tmp_path):
    @gf.stage
    def logged(item, log, out):
        mark(out, item)
        with log.open("a") as file:
            print(item, file=file)

    for _ in range(2):
        logged.map(range(5), tmp_path / "log", tmp_path).compute(resume=folder)
    assert marks(tmp_path) == list(range(5))


def test_values_in_memory_count_by_content(anywhere, folder):
    def items(weight):
        return [grid(2, 2), gf.Graph.from_edges([0], [1], [weight]), np.array([weight]), pa.table({"w": [weight]})]

    same.map(items(1.0)).compute(resume=folder)
    assert same.map(items(1.0)).compute(resume=folder).resumed == [0, 1, 2, 3]
    assert same.map(items(2.0)).compute(resume=folder).resumed == [0]
    assert same.map([1, 1.0, True, "1"]).compute(resume=folder).resumed == []


STAGE = """
import gpuflow as gf
LIMITS = {"high": 10}
def helper(x): return x + 1
class Scale:
    factor = 2
    def apply(self, x): return x * self.factor
def make(offset):
    @gf.stage
    def work(x, power=1):
        return min(Scale().apply(helper(x)) ** power + offset - 0, LIMITS["high"]) if x in {1, 2, "a", "b"} else 0
    return work
work = make(3)
"""


@pytest.mark.parametrize(
    "edit",
    [
        ("- 0", "- 1"),
        ("x + 1", "x + 2"),
        (": 10", ": 5"),
        ("= 2", "= 1"),
        ("x * s", "x + s"),
        ("=1", "=2"),
        ("(3)", "(4)"),
    ],
    ids=["body", "helper", "global", "class attribute", "method", "default", "closure"],
)
def test_changed_stage_is_recomputed(folder, edit):
    def resumed(source):
        scope = {"__name__": "user"}
        exec(source, scope)
        return gf.pipeline(lambda x: scope["work"](x)).map([1, 2]).compute(resume=folder).resumed

    assert [resumed(STAGE), resumed(f"# Only a comment.\n{STAGE}"), resumed(STAGE.replace(*edit))] == [[], [0, 1], []]


def test_stage_that_changes_between_runs_on_a_cluster(client, folder):
    def run(factor):
        return gf.stage(lambda x: x * factor).map([1, 2]).compute(resume=folder)

    assert [(results, results.resumed) for results in map(run, (2, 2, 3))] == [
        ([2, 4], []),
        ([2, 4], [0, 1]),
        ([3, 6], []),
    ]


def test_damaged_file_is_recomputed(anywhere, folder, paths):
    expected = survey.map(paths).compute(resume=folder)
    first, second, third = folder.iterdir()
    first.write_bytes(first.read_bytes()[:-20])
    second.write_bytes(second.read_bytes().replace(b"entries", b"entriez"))
    third.write_bytes(b"")
    results = survey.map(paths).compute(resume=folder)
    assert (results, results.resumed) == (expected, [])
    assert survey.map(paths).compute(resume=folder).resumed == [0, 1, 2]


def test_no_flipped_byte_gives_a_wrong_result(folder):
    batch = same.map([[1.5, "text"]])
    batch.compute(resume=folder)
    (path,) = folder.iterdir()
    content = path.read_bytes()
    for place in range(0, len(content), 3):
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x81]) + content[place + 1 :])
        assert batch.compute(resume=folder) == [[1.5, "text"]]


def test_files_are_arrow_with_a_version_and_another_version_is_recomputed(folder):
    same.map([1]).compute(resume=folder)
    (path,) = folder.iterdir()
    table = pa.ipc.open_file(path.read_bytes()).read_all()
    assert table.schema.metadata[b"gpuflow_result"] == b"1"
    with pa.ipc.new_file(path, table.schema.with_metadata(table.schema.metadata | {b"gpuflow_result": b"2"})) as file:
        file.write(table)
    assert same.map([1]).compute(resume=folder).resumed == []


def comparable(part):
    if isinstance(part, tuple | list):
        return type(part), [*map(comparable, part)]
    if hasattr(part, "to_arrow"):
        return type(part), part.to_arrow(), part.to_arrow().schema.metadata
    if isinstance(part, np.ndarray | np.generic):
        return type(part), part.dtype, part.shape, part.tolist()
    return type(part), str(part)


def test_every_kind_of_result_comes_back(device, folder):
    @gf.stage
    def everything(item):
        graph = gf.Graph.from_edges([0, 1], [1, 2], [0.5, 2], row_ids=["a", "b", "c"])
        values = graph, gf.color(graph), gf.color(graph).permutation, gf.match(graph), gf.pack([graph, grid(2, 2)])
        arrays = graph.indices, np.eye(2, 3, dtype=">f4").T, np.empty((0, 3)), np.array(["é"]), np.array([1], "M8[s]")
        arrow = pa.table({"x": [1, None]}, metadata={"k": "v"}), pa.array(["a", None]), pa.chunked_array([[1.5]])
        json = {"tuple": [1, 2**70, -0.0, float("inf"), None, True, "\udc80"], "path": {}}
        return values, arrays, arrow, json, (Path("a/b"), np.float32(1.5), np.bool_(True), (), [()])

    first, second = (everything.map([0]).compute(resume=folder) for _ in range(2))
    assert second.resumed == [0]
    for group, expected in zip(second[0], first[0], strict=True):
        assert comparable(group) == comparable(expected)
    kept = everything.map([0]).compute(resume=folder, keep_on_device=True)
    assert (kept.resumed, kept[0][0][0].device, type(kept[0][1][0])) == ([0], device, type(kept[0][0][0].indices))


@pytest.mark.parametrize(
    ("result", "name"),
    [
        ({1, 2}, "set"),
        ((1, [b""]), "bytes"),
        ({1: 2}, "dict with keys that are not text"),
        (np.array([None]), "ndarray of object"),
        (namedtuple("Pair", "a b")(1, 2), "Pair"),
    ],
)
def test_other_types_are_refused_by_name(folder, result, name):
    with pytest.raises(gf.InputError, match=f"cannot store a result of type {name}"):
        gf.stage(lambda item: result).map([0]).compute(resume=folder)
    assert not list(folder.iterdir())


def test_refusals_on_a_cluster(client, folder):
    results = gf.stage(lambda item: {item} if item else item).map([0, 1]).compute(resume=folder, on_error="record")
    assert (results, results.failures[0].stage) == ([0, None], "resume")
    with pytest.raises(gf.InputError, match="as the resume folder"):
        same.map([0]).compute(resume=next(folder.iterdir()))


def test_failed_item_is_tried_again(folder, paths, tmp_path):
    batch = survey.map([paths[0], tmp_path / "late.egr"])
    assert len(batch.compute(resume=folder, on_error="record").failures) == 1
    gf.write_graph(grid(2, 2), tmp_path / "late.egr")
    assert batch.compute(resume=folder).resumed == [0]


KILLED = """
import sys, time
import numpy as np
import gpuflow as gf
from tests.engine.clusters import mark

@gf.stage
def work(item, folder):
    mark(folder, item)
    time.sleep(0.02 * (item not in {"a", "b", "c"}))
    return np.full(20_000, item)

if __name__ == "__main__":
    if sys.argv[2:]:
        from distributed import Client
        client = Client(sys.argv[2])
    results = work.map(range(120), sys.argv[1]).compute(resume=sys.argv[1] + "/resume")
    assert [array.sum() for array in results] == [20_000 * item for item in range(120)]
"""


def test_rerun_after_kill_9(anywhere, request, folder, tmp_path):
    (tmp_path / "script.py").write_text(KILLED)
    client = request.getfixturevalue("client") if anywhere == "cluster" else None
    command = [tmp_path / "script.py", tmp_path, *([client.scheduler.address] if client else [])]
    with python(*command, env={"PYTHONHASHSEED": "1", "DASK_NUM_WORKERS": "4"}) as process:
        wait_until(lambda: len(marks(tmp_path)) > 30)
        process.kill()
        assert process.wait() == -signal.SIGKILL
    if client:
        wait_until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values()))
    stored = len(list(folder.glob("*.arrow")))
    take_marks(tmp_path)
    with python(*command, env={"PYTHONHASHSEED": "2"}) as process:
        assert process.wait() == 0
    assert stored > 20
    assert len(marks(tmp_path)) == 120 - stored
