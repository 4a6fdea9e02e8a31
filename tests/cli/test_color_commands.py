import json

import pytest

import gpuflow as gf
from tests.graphs import clique, from_pairs


def test_color_prints_a_row_for_each_file_under_its_plain_name(device, command):
    files = [gf.write_graph(clique(3), "[red]1e3.egr"), gf.write_graph(clique(5), "five.gr")]
    status, out, err = command("color", *files)
    assert (status, err) == (0, "")
    assert [line.split() for line in out.splitlines()] == [
        ["file", "rows", "cols", "entries", "colors", "device"],
        ["[red]1e3.egr", "3", "3", "6", "3", device],
        ["five.gr", "5", "5", "20", "5", device],
    ]


def test_a_bad_file_gets_one_line_and_stops_no_other(device, command):
    gf.write_graph(from_pairs([(0, 2)], (1, 3)), "wide.mtx")
    status, out, err = command("color", "wide.mtx", gf.write_graph(clique(2), "a.egr"), "--json", "--effort", 2)
    assert (status, json.loads(out)["colors"]) == (1, 2)
    (line,) = err.splitlines()
    assert "wide.mtx" in line
    assert "square" in line


def test_a_bad_device_gets_one_line(command):
    assert command("color", "a.egr", "--device", "gpu") == (
        1,
        "",
        "gpuflow: device is 'gpu'; use 'auto', 'cpu' or 'cuda'\n",
    )


@pytest.mark.large
def test_the_demo_says_which_device_ran_it(device, command):
    status, out, _ = command("demo")
    assert status == 0
    assert f"on {device}" in out


@pytest.mark.parametrize(("driver", "extra"), [("570.1", "cuda12"), ("580.2", "cuda13")])
def test_the_doctor_names_the_extra_for_the_driver(command, monkeypatch, driver, extra):
    monkeypatch.setattr("gpuflow.cli.doctor._gpus", lambda: [[driver, "Some GPU", "100 MiB"]])
    monkeypatch.setattr("gpuflow.cli.doctor._version", lambda name: None)
    findings = {row["part"]: row for row in map(json.loads, command("doctor", "--json")[1].splitlines())}
    assert findings["GPU 0"]["found"] == "Some GPU, 100 MiB"
    assert f"[{extra}]" in findings["CuPy"]["advice"]


@pytest.mark.cuda
def test_the_doctor_tries_a_kernel(command):
    assert json.loads(command("doctor", "--json")[1].splitlines()[-1])["found"] == "runs"
