"""The batch options that commands share."""

import json

import pytest
import typer
from distributed import get_worker

import gpuflow as gf
from gpuflow.cli.options import RunOptions
from gpuflow.cli.running import run_files
from gpuflow.pipelines.graph_files import color_file
from tests.engine.clusters import mark, marks
from tests.graphs import grid


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [gf.write_graph(grid(side, side), f"{side}.egr") for side in (2, 3)]


def rows_of(capsys):
    return [json.loads(line)["rows"] for line in capsys.readouterr().out.splitlines()]


def test_each_failure_is_one_line_that_names_its_file_once(files, capsys):
    @gf.stage
    def picky(path, device):
        if path == "odd":
            raise KeyError("two\nlines")
        if path == "plain":
            raise gf.InputError("not\nsquare")
        return open(path) if path == "absent" else color_file(path, device=device)

    with pytest.raises(typer.Exit) as stop:
        run_files(picky, ["missing.egr", files[0], "odd", "plain", "absent"], RunOptions(device="cpu", as_json=True))
    out, err = capsys.readouterr()
    assert (stop.value.exit_code, json.loads(out)["file"]) == (1, files[0])
    assert err.splitlines() == [
        "gpuflow: read_graph() failed on missing.egr: no such file",
        "gpuflow: odd: picky() raised KeyError: 'two\\nlines'",
        "gpuflow: plain: not square",
        "gpuflow: picky() raised FileNotFoundError: [Errno 2] No such file or directory: 'absent'",
    ]
    with pytest.raises(typer.Exit):
        run_files(color_file, ["missing.egr"], RunOptions(device="cpu", as_json=True))
    assert capsys.readouterr() == ("", "gpuflow: missing.egr: no such file\n")


def test_resume(files, tmp_path, capsys):
    counted = gf.stage(lambda path, device: mark(tmp_path, 0) or color_file(path, device=device))
    for _ in range(2):
        run_files(counted, files, RunOptions(device="cpu", as_json=True, resume=tmp_path / "done"))
        assert (rows_of(capsys), len(marks(tmp_path))) == ([4, 9], 2)


def test_scheduler_of_the_user_finds_files_that_are_named_from_here(cpu_cluster, files, capsys):
    where = gf.stage(lambda path, device: gf.summarize(gf.read_graph(path), {"worker": get_worker().name}))
    run_files(where, files, RunOptions(device=None, as_json=True, scheduler=cpu_cluster.scheduler.address))
    assert rows_of(capsys) == [4, 9]


@pytest.mark.parametrize(
    ("scheduler", "message"), [("clustre", "use threads, cluster or"), ("nope://a:1", "cannot reach")]
)
def test_bad_scheduler(files, scheduler, message):
    with pytest.raises(gf.GpuflowError, match=message):
        run_files(color_file, files, RunOptions(device=None, as_json=False, scheduler=scheduler))


def test_cluster_of_its_own_is_silent(files, capfd):
    where = gf.stage(lambda path, device: gf.summarize({"worker": get_worker().status.name}))
    run_files(where, files, RunOptions(device="cpu", as_json=True, scheduler="cluster"))
    assert capfd.readouterr() == ('{"worker": "running"}\n' * 2, "")
