from pathlib import Path

import pytest

import gpuflow as gf
from tests.formats.test_designs import FILES
from tests.graphs import clique


@pytest.fixture
def contents(command):
    """Writes the inputs, and gives a function that reads all files."""
    for name, text in (FILES | {"xy.csv": "x,y\n1,1\n0,0\n"}).items():
        Path(name).write_text(text, encoding="utf-8")
    for name in ("a.csv", "summary.parquet"):
        gf.write_graph(clique(2), name)
    Path("link.gr").symlink_to("case.gr")
    return lambda: {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ("route case.gr -o ./case.gr", "replace the input case.gr"),
        ("route link.gr -o case.gr", "replace the input link.gr"),
        ("route case.cap -o case.net", "replace the input case.net"),
        ("route case.gr -o map.png --plot map.png", "another output"),
        ("convert a.csv a.csv", "replace the input a.csv"),
        ("info a.csv summary.parquet --out .", "replace the input summary.parquet"),
        ("run survey summary.parquet --out .", "replace the input summary.parquet"),
        ("reorder a.csv xy.csv --points xy.csv", "replace the input xy.csv"),
        ("reorder a.csv b.csv --points xy.csv --points-output a.csv", "replace the input a.csv"),
        ("reorder a.csv b.csv --points xy.csv --order-output xy.csv", "replace the input xy.csv"),
        ("reorder a.csv b.pq --points xy.csv --order-output b.pq", "another output"),
        ("reorder a.csv a.csv --points xy.csv", "no longer fit xy.csv"),
    ],
)
def test_no_output_destroys_an_input_or_another_output(command, contents, arguments, fault):
    before = contents()
    status, out, err = command(*arguments.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert fault in err
    assert contents() == before


def test_a_graph_and_its_coordinates_are_reordered_in_place(command, contents):
    assert command("reorder", "a.csv", "a.csv", "--points", "xy.csv", "--points-output", "xy.csv")[0] == 0
    assert gf.read_points("xy.csv", device="cpu").tolist() == [[0, 0], [1, 1]]
