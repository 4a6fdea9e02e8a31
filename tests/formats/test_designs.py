import gzip

import numpy as np
import pytest
from dask.local import SynchronousExecutor

import gpuflow as gf
from gpuflow.formats.designs import net_file
from gpuflow.formats.text import scanning

GR = """grid 4 3 2
vertical capacity 0 6
horizontal capacity 4 0
minimum width 1 2
minimum spacing 1 1
via spacing 1 1
-10 100 10 20

num net 2
a/b[0] 0 2 1
-5 100 1
29 119 1
007 1 2 3
0 105 2
0 159 2
1
1 1 1 2 1 1 2
"""
IBM = "grid 3 2\nvertical capacity 5\nhorizontal capacity 7\nnum net 1\nnet0 0 2\n  0 1\n  2 1\n"
CAP = """3 3 2
0.5 4 1 2.5 3e0
10 20
30
m1 0 0
0 0 0
0 0 0
m2 1 0
1 2 3
4 5 6
m3 0 0.5
1.25 2 .5
-1 8 9
"""
NET = "größe[1]\n(\n[(0, 0, 0), (1, 0, 1)]\n[(2, 2, 1)]\n)\n12\n(\n[(0, 1, 1)]\n)\n"
FILES = {"case.gr": GR, "case.txt": IBM, "case.cap": CAP, "case.net": NET}


def read(folder, suffix, change=lambda name, text: text):
    names = ["case.cap", "case.net"] if suffix in ("cap", "net") else [f"case.{suffix}"]
    for name in names:
        (folder / name).write_bytes(change(name, FILES[name]).encode())
    return gf.read_design(*(folder / name for name in names))


def solution(design, folder):
    return gf.write_routes(gf.verify(design, gf.route(design)), folder / "out").read_text(encoding="utf-8")


def test_ispd2008(device, tmp_path):
    design = read(tmp_path, "gr")
    assert (design.format, design.directions, design.device) == ("ispd2008", "xy", device)
    assert design.names.to_pylist() == ["a/b[0]", "007"]
    assert design.nets.pins.tolist() == [[0, 0, 0], [0, 3, 0], [1, 1, 0], [1, 1, 2]]
    assert design.capacity[0, 1].tolist() == [4, 2, 4]
    assert solution(design, tmp_path) == "a/b[0] 0\n(-5,110,1)-(25,110,1)\n!\n007 1\n(5,110,2)-(5,150,2)\n!\n"
    assert gf.route(design).demand[1, 1].tolist() == [4, 4, 0]


def test_a_layer_with_tracks_both_ways_needs_no_via(device, tmp_path):
    design = read(
        tmp_path, "gr", lambda _, text: text.replace("capacity 0 6", "capacity 6 6").replace("29 119", "29 159")
    )
    routes = gf.route(design)
    assert (design.directions, routes.wirelength, routes.vias) == ("xyy", 5 + 2, 0)
    lines = solution(design, tmp_path).partition("!")[0].splitlines()[1:]
    assert len(lines) == 2
    assert all(line.count(",1)") == 2 for line in lines)


def test_ibm(device, tmp_path):
    design = read(tmp_path, "txt")
    assert (design.format, design.shape, design.capacity[:, 0, 0].tolist()) == ("ibm", (2, 3, 2), [7, 5])
    assert solution(design, tmp_path) == "net0 0\n(0,1,1)-(2,1,1)\n!\n"


@pytest.mark.parametrize(("suffix", "name"), [("gr", "a/b[0]"), ("txt", "net0")])
def test_a_solution_repeats_the_ids_of_the_file(device, tmp_path, suffix, name):
    design = read(tmp_path, suffix, lambda _, text: text.replace(f"{name} 0", f"{name} 4711"))
    for each in (design, gf.Design.from_arrow(design.to_arrow())):
        assert solution(each, tmp_path).startswith(f"{name} 4711\n")


def test_a_side_of_one_cell_has_no_lengths(tmp_path):
    files = {"case.cap": "2 1 2\n1 1 1 1\n\n7\na 0 0\n0\n0\nb 1 0\n3\n4\n", "case.net": "n\n(\n[(0, 0, 1)]\n)"}
    design = read(tmp_path, "cap", lambda name, _: files[name])
    assert (design.capacity[1].tolist(), design.rules.y_lengths) == ([[3, 4]], (7,))


def test_ispd2024(device, tmp_path):
    design = read(tmp_path, "cap")
    assert (design.directions, design.rules.overflow_weights, design.rules.x_lengths) == ("-yx", (1, 2.5, 3), (10, 20))
    assert design.capacity[2].tolist() == [[1.25, -1], [2, 8], [0.5, 9]]
    assert solution(design, tmp_path) == "größe[1]\n(\n0 1 1 0 1 2\n0 1 2 2 1 2\n)\n12\n(\n)\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_net_file_gives_the_same_design_and_errors_in_pieces(tmp_path, monkeypatch, ending):
    def longer(last):
        nets = NET + "\nnone\n(\n)\n" + NET.replace("12", "13").replace("größe[1]", last) + "\n\n"
        return lambda name, text: nets.replace("\n", ending) if name == "case.net" else text

    whole = read(tmp_path, "net", longer("other")).to_arrow()
    monkeypatch.setattr(net_file, "_PIECE_BYTES", 1)
    assert read(tmp_path, "net", longer("other")).to_arrow().equals(whole, check_metadata=True)
    assert len(net_file.read_pieces(tmp_path / "case.net", SynchronousExecutor())) == 4
    with pytest.raises(gf.InputError, match="line 14, net 12: an earlier net has the same name"):
        read(tmp_path, "net", longer("12"))
    with pytest.raises(gf.InputError, match="line 14, net grid: expected a name of one word"):
        read(tmp_path, "net", longer("grid 3"))


@pytest.mark.parametrize("suffix", ["gr", "txt", "cap"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", " \t").replace("\n", " \n\n  "),
        str.rstrip,
    ],
)
def test_files_as_people_save_them(tmp_path, suffix, save):
    clean = read(tmp_path, suffix).to_arrow()
    assert read(tmp_path, suffix, lambda _, text: save(text)).to_arrow().equals(clean, check_metadata=True)


def test_compressed_files_in_either_order(tmp_path):
    design = read(tmp_path, "cap")
    (tmp_path / "b.net.gz").write_bytes(gzip.compress(NET.encode()))
    again = gf.read_design(tmp_path / "b.net.gz", tmp_path / "case.cap")
    written = gf.write_routes(gf.route(again), tmp_path / "out.gz")
    assert gzip.decompress(written.read_bytes()).decode() == solution(design, tmp_path)


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        ("gr", GR, "", "at its end: expected 'grid'"),
        ("gr", "grid 4 3 2", "grid 4 3 40", "line 1: 40 layers"),
        ("gr", "grid 4 3 2", "grid 99999 99999 2", "line 1: .* beyond the limits"),
        ("gr", "capacity 4 0", "capacity 4", "line 3: expected 'horizontal capacity' and 2 integers"),
        ("gr", "10 20\n", "10 0\n", "line 7: expected an origin"),
        ("gr", "29 119 1", "30 119 1", r"line 12, net a/b\[0\]: the pin '30 119 1' is outside"),
        ("gr", "0 159 2", "0 159 3", "line 15, net 007: the pin .* is outside"),
        ("gr", "0 159 2", "0 15x 2", "line 15, net 007: expected a pin"),
        ("gr", "0 159 2", "0 1.5 2", "line 15, net 007: expected a pin"),
        ("gr", "0 2 1\n", "0 3 1\n", r"line 13, net a/b\[0\]: expected one of its pins"),
        ("gr", "007 1", "a/b[0] 1", "line 13, .* the same name"),
        ("gr", "num net 2", "num net 1", "line 13: expected the number of capacity adjustments"),
        ("gr", "1 1 1 2 1 1 2", "1 1 1 3 1 1 2", "line 17: expected neighboring cells"),
        ("gr", "1 1 1 2 1 1 2", "", "line 16: 1 capacity adjustments are promised, but 0"),
        ("txt", "num net 1", "num net 2000000000", "line 4: the header promises 2,000,000,000 nets, but .* 1"),
        ("txt", "  2 1\n", "", "line 5: expected a net .* 'net0 0 2'"),
        ("cap", "4 5 6", "4 five 6", "line 10: expected a number as word 2"),
        ("cap", "-1 8 9", "-1 8", "line 13: expected a row of 3 capacities, but found 2 words"),
        ("cap", "-1 8 9\n", "", "at its end: expected a row of 3 capacities"),
        ("cap", "-1 8 9\n", "-1 8 9\nm4 1 0\n", "line 14: expected the end after 3 layers"),
        ("cap", "1 2 3\n4 5 6", "1 4\n2 5\n3 6", "line 9: expected a row of 3 capacities"),
        ("cap", "3 3 2\n", "3 2 3\n", "line 3: expected 1 edge lengths along x"),
        ("cap", "m2 1 0", "m2 1", "line 8: expected a layer as"),
        ("cap", CAP, GR, "this is a whole design"),
        ("net", NET, IBM, "this is a whole design"),
        ("net", "(2, 2, 1)", "(2, 2), (1, 1), (0, 0)", r"line 4, net größe\[1\]: expected a pin"),
        ("net", "]\n[(2, 2, 1)", "] [(2, 2, 1)", r"line 3, net größe\[1\]: expected a pin"),
        ("net", "(2, 2, 1)]", "(2, 2, 1),", r"line 4, net größe\[1\]: expected a pin"),
        ("net", "12\n", "12 b\n", "line 6, net 12: expected a name of one word"),
        ("cap", "m2 1", "m2 2", "line 8: expected the direction 0 or 1"),
        ("net", "(2, 2, 1)", "(2, 3, 1)", r"line 4, net größe\[1\]: the pin .* is outside"),
        ("net", "(0, 1, 1)", "(0, 1, 2)", "line 8, net 12: the pin .* is outside"),
        ("net", "(2, 2, 1)", "(2, 2)", r"line 4, net größe\[1\]: expected a pin"),
        ("net", ")\n12", "12", r"line 5, net größe\[1\]: expected a pin"),
        ("net", "1)]\n)\n", "1)]\n", "line 5, .* expected a pin"),
        ("net", "[(0, 1, 1)]\n)\n", "[(0, 1, 1)]\n", r"at its end, net 12: expected '\)'"),
    ],
)
def test_errors_name_the_file_the_line_and_the_net(tmp_path, monkeypatch, suffix, old, new, message):
    monkeypatch.setattr(net_file, "_PIECE_BYTES", 1)
    monkeypatch.setattr(scanning, "_PART_BYTES", 1)
    with pytest.raises(gf.InputError, match=rf"case\.{suffix}: {message}"):
        read(tmp_path, suffix, lambda name, text: text.replace(old, new) if name.endswith(suffix) else text)


@pytest.mark.parametrize("part_bytes", [1, 7, 40])
def test_a_text_scans_the_same_in_parts(monkeypatch, part_bytes):
    text = b"a 1\r\n\n 2.5 -3\r4\n\n\n(5, 6)\n" * 9 + b"7"
    whole = scanning.scan(text, b"(,)")
    monkeypatch.setattr(scanning, "_PART_BYTES", part_bytes)
    monkeypatch.setattr(scanning, "thread_count", lambda: 2)
    np.testing.assert_equal(tuple(scanning.scan(text, b"(,)")), tuple(whole))
    assert (whole.numbers[-1], whole.values[-1]) == (64, 7)


def test_a_cap_file_alone_is_refused():
    with pytest.raises(gf.InputError, match=r"a \.cap and a \.net file"):
        gf.read_design("case.cap")


def test_a_name_that_only_unicode_calls_blank_is_named_in_the_error(tmp_path):
    (tmp_path / "a.cap").touch()
    (tmp_path / "a.net").write_text("a\n(\n[(0, 0, 0)]\n)\n\xa0", encoding="utf-8")
    with pytest.raises(gf.InputError, match="at its end, net \xa0: expected"):
        gf.read_design(tmp_path / "a.cap", tmp_path / "a.net")
