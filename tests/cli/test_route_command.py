import json
from pathlib import Path

import pytest

NETS = "".join(f"n{net} {net} 2\n0 0\n1 0\n" for net in range(3))
CASE = f"grid 2 1\nvertical capacity 1\nhorizontal capacity 1\nnum net 3\n{NETS}"


def test_route_shows_rounds_and_worst_edges_and_writes_the_solution(device, command):
    Path("case.txt").write_text(CASE)
    _, out, err = command("route", "case.txt", "-o", "out", "--json")
    row = json.loads(out)
    assert (row["score"], row["total_overflow"], row["device"]) == (3, 2, device)
    assert "negotiation 1" in err
    assert "overflow at layer 0, x 0, y 0, along x: demand 3, capacity 1" in err
    assert Path("out").read_text().count("(0,0,1)-(1,0,1)") == 3


def test_resume_skips_a_design_that_is_done(command):
    Path("case.txt").write_text(CASE)
    first, second = (command("route", "case.txt", "-o", "out", "--resume", "done") for _ in range(2))
    assert "patterns" in first[2]
    assert second == (0, first[1], "")


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        (["a.cap"], "no a.cap.net or a.net beside it"),
        (["b.cap"], "b.cap: no such file"),
        (["a", "b", "c"], "a design is one"),
        (["a", "-o", "new/"], "not of a folder"),
        (["a", "--plot", "."], "not of a folder"),
        (["a", "--plot", "map.txt"], "the suffix must be"),
        (["a", "--plot", "map.pgf"], "the suffix must be"),
    ],
)
def test_a_wrong_set_of_files_gets_one_line(command, files, fault):
    Path("a.cap").touch()
    status, out, err = command("route", *files)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert fault in err
