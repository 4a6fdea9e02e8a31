import json

from typer.testing import CliRunner

from gpuflow.cli.main import app


def test_route_shows_rounds_and_worst_edges_and_writes_the_solution(device, tmp_path):
    nets = "".join(f"n{net} {net} 2\n0 0\n1 0\n" for net in range(3))
    (tmp_path / "case.txt").write_text(f"grid 2 1\nvertical capacity 1\nhorizontal capacity 1\nnum net 3\n{nets}")
    result = CliRunner().invoke(app, ["route", str(tmp_path / "case.txt"), "-o", str(tmp_path / "out"), "--json"])
    row = json.loads(result.stdout)
    assert (row["score"], row["total_overflow"], row["device"]) == (3, 2, device)
    assert "negotiation 1" in result.stderr
    assert "overflow at layer 0, x 0, y 0, along x: demand 3, capacity 1" in result.stderr
    assert (tmp_path / "out").read_text().count("(0,0,1)-(1,0,1)") == 3
