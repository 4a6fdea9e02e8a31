import json
from pathlib import Path


def test_a_dropped_zero_may_lie_within_a_side(command, device):
    Path("a.mtx").write_text("%%MatrixMarket matrix coordinate real general\n4 4 4\n1 1 0\n1 3 5\n2 3 1\n2 4 0\n")
    status, output, _ = command("match", "a.mtx", "--rows=2", "--drop-zeros", "--json")
    assert (status, json.loads(output)["matched"]) == (0, 1)
    status, _, errors = command("match", "a.mtx", "--rows=2")
    assert status == 1
    assert "joins two rows" in errors
