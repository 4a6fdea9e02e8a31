"""`resume` watches inputs and outputs, however a stage comes by them."""

import functools
import http.server
import os
import shutil
import tempfile
import threading
import types
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import gpuflow as gf
from tests.graphs import grid


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPUFLOW_DEVICE", "cpu")


def resumed(batch):
    return batch.compute(resume="done").resumed == [0]


def text_of(path):
    return Path(path).read_text()


def read_natively(path):
    return pa.OSFile(str(path)).read().decode()


def in_closure(path):
    return gf.stage(lambda item: text_of(path))


INPUTS = {
    "keyword": lambda: gf.stage(lambda item, *, path: text_of(path)).map([0], path="in/a.txt"),
    "default": lambda: gf.stage(lambda item, path="in/a.txt": text_of(path)).map([0]),
    "literal": lambda: gf.stage(lambda item: text_of("in/a.txt")).map([0]),
    "folder in a format": lambda: gf.stage(lambda name: text_of(f"in/{name}.txt")).map(["a"]),
    "closure": lambda: in_closure(Path("in/a.txt")).map([0]),
    "partial": lambda: gf.stage(functools.partial(lambda path, item: text_of(path), "in/a.txt")).map([0]),
    "object": lambda: gf.stage(lambda job: text_of(job.path)).map([types.SimpleNamespace(path="in/a.txt")]),
    "set": lambda: gf.stage(lambda item, paths: text_of(*paths)).map([0], {"in/a.txt"}),
    "key": lambda: gf.stage(lambda item, paths: text_of(*paths)).map([0], {"in/a.txt": 1}),
    "folder": lambda: gf.stage(lambda name, *, root: text_of(f"{root}/{name}.txt")).map(["a"], root="in"),
    "glob": lambda: gf.stage(lambda item, *, pattern: text_of(*Path().glob(pattern))).map([0], pattern="in/*.txt"),
    "joined": lambda: gf.stage(lambda name: text_of(Path("in", f"{name}.txt"))).map(["a"]),
    "beside another": lambda: gf.stage(lambda path: text_of(path.with_suffix(".txt"))).map([Path("in/a.png")]),
    "NumPy's text": lambda: gf.stage(read_natively).map(np.array(["in/a.txt"])),
    "row of an array": lambda: gf.stage(lambda row: read_natively(row[1])).map(np.array([["a", "in/a.txt"]])),
    "table": lambda: gf.stage(lambda jobs: read_natively(jobs[0][0])).map([pa.table({"path": ["in/a.txt"]})]),
    "made up for a reader": lambda: gf.stage(lambda name: gf.read_graph(f"in/{name}.txt").nnz).map(["a"]),
    "URL by keyword": lambda: gf.pipeline(lambda url: gf.read_graph(path=url).nnz).map(
        [f"file://{Path.cwd()}/in/a.txt"]
    ),
    "URL of a folder": lambda: gf.stage(lambda item, url: text_of(f"{url[7:]}/a.txt")).map(
        [0], f"file://{Path.cwd()}/in"
    ),
}


@pytest.mark.parametrize("way", INPUTS)
def test_a_changed_input_is_seen(way):
    Path("in").mkdir()
    batch = INPUTS[way]()
    for text in ("0 1\n", "0 1\n1 2\n"):
        Path("in/a.txt").write_text(text)
        assert [resumed(batch), resumed(batch)] == [False, True]
    assert batch.compute(resume="done")[0] in (text, 2)


def test_a_file_that_appears_is_seen():
    batch = gf.stage(lambda item, path="settings.txt": os.path.exists(path)).map([0])
    assert [resumed(batch), resumed(batch)] == [False, True]
    Path("settings.txt").touch()
    assert batch.compute(resume="done") == [True]


def test_a_changed_member_of_an_archive_is_seen():
    batch = gf.stage(lambda item, url: zipfile.ZipFile(url.partition("::")[2]).read("a").decode())
    for text in ("old", "new"):
        with zipfile.ZipFile("all.zip", "w") as archive:
            archive.writestr("a", text)
        assert batch.map([0], f"zip://a::{Path.cwd()}/all.zip").compute(resume="done") == [text]


def test_a_change_on_a_web_server_is_seen_even_within_a_second(tmp_path, monkeypatch):
    pytest.importorskip("aiohttp")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        batch = gf.read_graph.map([f"http://127.0.0.1:{server.server_port}/g.txt"])
        try:
            for text in ("0 1\n", "0 2\n"):
                Path("g.txt").write_text(text)
                assert [resumed(batch), resumed(batch)] == [False, True]
        finally:
            server.shutdown()


def test_a_url_that_cannot_be_asked_runs_again_with_a_warning():
    with pytest.warns(UserWarning, match="cannot see changes to a database:// URL"):
        assert not any(resumed(gf.stage(lambda url: 1).map(["database://orders"])) for _ in range(2))


def write_by_hand(folder):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "g.mtx").write_text("done")
    return folder


OUTPUTS = {
    "URL": lambda: gf.write_graph.map([(grid(2, 2), f"file://{Path.cwd()}/out/g.mtx")]),
    "not returned": lambda: gf.stage(lambda n, *, out: gf.write_graph(grid(n, n), f"{out}/g.mtx") and 1).map(
        [2], out="out"
    ),
    "by hand": lambda: gf.stage(lambda item: write_by_hand("out") and 1).map([0]),
    "returned folder": lambda: gf.stage(lambda item, *, out: write_by_hand(out)).map([0], out="out"),
    "default": lambda: gf.stage(lambda item, out="out/g.mtx": write_by_hand(Path(out).parent) and 1).map([0]),
}


@pytest.mark.parametrize("way", OUTPUTS)
@pytest.mark.parametrize("delete", [lambda: os.remove("out/g.mtx"), lambda: shutil.rmtree("out")], ids=["file", "all"])
def test_a_deleted_output_is_written_again(way, delete):
    batch = OUTPUTS[way]()
    assert [resumed(batch), resumed(batch)] == [False, True]
    delete()
    assert [resumed(batch), os.path.exists("out/g.mtx"), resumed(batch)] == [False, True, True]


@pytest.mark.parametrize("out", ["out", "out/deep", "memory://shared-outputs"])
def test_a_folder_that_all_items_write_to_is_no_input(out):
    write = gf.stage(lambda side, *, out: gf.write_graph(grid(side, side), f"{out}/{side}.mtx") and side)
    gf.write_graph(grid(2, 2), f"{out}/2.mtx")
    write.map(range(2, 9), out=out).compute(resume="done")
    assert write.map(range(2, 12), out=out).compute(resume="done").resumed == [*range(7)]


def test_a_folder_of_results_may_follow_the_input_and_a_log_may_be_new():
    log = "calls.log"

    @gf.stage
    def copy(path, out):
        with open(log, "a") as calls, open("literal.log", "a") as more:
            calls.write("."), more.write(".")
        shutil.copy(path, out)

    os.mkdir("out")
    paths = [gf.write_graph(grid(2, 2), f"{name}.mtx") for name in "abcde"]
    assert [copy.map(paths, "out").compute(resume="done").resumed for _ in range(2)] == [[], [0, 1, 2, 3, 4]]


def test_inputs_count_in_a_folder_that_gets_the_outputs_too():
    @gf.stage
    def shout(name, folder):
        with tempfile.TemporaryDirectory(prefix="scratch") as scratch:
            Path(scratch, "copy").write_text(text_of(folder / name))
            (folder / f"{name}.out").write_text(text_of(f"{scratch}/copy").upper())

    os.mkdir("in")
    for name in "abc":
        Path("in", name).write_text(name)
    batch = shout.map(list("abc"), Path("in"))
    batch.compute(resume="done")
    Path("in/b").write_text("new")
    assert (batch.compute(resume="done").resumed, text_of("in/b.out")) == ([0, 2], "NEW")


def test_a_temporary_file_that_outlives_its_item_is_no_input_or_output():
    @gf.stage
    def via_cache(item):
        cached = Path(tempfile.mkdtemp(dir="."), "copy")
        cached.write_text("downloaded")
        return text_of(cached)

    resumed(via_cache.map([0]))
    shutil.rmtree(*Path().glob("tmp*"))
    assert resumed(via_cache.map([0]))


def test_a_name_that_happens_to_be_a_folders_is_no_input():
    for name in ("data", "gpuflow"):
        os.mkdir(name)
    batch = gf.stage(lambda job: gf and job.data + {"data": 1}["data"]).map([types.SimpleNamespace(data=1)])
    resumed(batch)
    for name in ("data", "gpuflow"):
        Path(name, "new").touch()
    assert resumed(batch)


def test_the_resume_folder_may_lie_in_an_input_folder():
    Path("in").mkdir()
    batch = gf.stage(lambda item, *, root: os.path.exists(f"{root}/a")).map([0], root="in")
    assert [batch.compute(resume="in/done").resumed for _ in range(2)] == [[], [0]]
    Path("in/a").touch()
    assert batch.compute(resume="in/done") == [True]
