import json

import pytest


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
