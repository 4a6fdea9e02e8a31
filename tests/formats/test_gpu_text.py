"""The GPU's parser against the host's: the same graph, or the same error."""

import random

import pytest

import gpuflow as gf
from gpuflow.formats.graphs import edges, gpu_text
from gpuflow.formats.text import blocks

pytestmark = [pytest.mark.cuda, pytest.mark.filterwarnings("ignore::UserWarning")]

ROWS, SIDE = 60, 500
BANNER = "%%MatrixMarket matrix coordinate"
# The header, and a row with its source, target and weight.
FORMS = {
    "pattern.mtx": (f"{BANNER} pattern general\n% a\n{SIDE} {SIDE} {ROWS}\n", "{} {}"),
    "symmetric.mtx": (f"{BANNER} pattern symmetric\n{SIDE} {SIDE} {ROWS}\n", " {}  {} "),
    "integer.mtx": (f"{BANNER} integer skew-symmetric\n{SIDE} {SIDE} {ROWS}\n", "{} {} {}"),
    "roads.gr": (f"c a\np sp {SIDE} {ROWS}\nc b\n", "a {} {} {}"),
    "pace.gr": (f"p tw {SIDE} {ROWS}\n", "{} {}"),
    "g.col": (f"p edge {SIDE} {ROWS}\nn 1 7\n", "e {} {}"),
    "snap.txt": (f"\ufeff# Nodes: {SIDE}\n# From\tTo\n\n", "{}\t{}"),
    "weights.txt": ("", "{} {} {}"),
    "swapped.csv": ("target,source,weight\n", "{},{},{}"),
    "g.smat": (f"{SIDE + 1} {SIDE + 1} {ROWS}\n", "{} {} {}"),
}
PIECES = [*'\n\r\t ,;"#%-+.019acen\0\x0b\xe9', "", "\r\n", "\n\n", "-0", ".5", "e3", "0" * 18, "9" * 19, " " * 5000]
PIECES += ["\n# a\n", "\nc a\n", "\n% a\r", "\n#N/A\t1\n", '\n# "\n', "\n%\xe9\n", "\n1 2\n", "\n1 2 3 4\n"]


@pytest.fixture(params=[150, 1 << 20], autouse=True)
def _block_bytes(request, monkeypatch):
    monkeypatch.setattr(gpu_text, "BLOCK_BYTES", request.param)
    monkeypatch.setattr(edges, "_PART_ENTRIES", 25 if request.param < 1000 else 1000)


def text_of(name, rng, line_end="\n"):
    header, row = FORMS[name]
    weights = [rng.randint(-(10 ** rng.randint(0, 17)), 10 ** rng.randint(0, 17)) for _ in range(ROWS)]
    rows = [row.format(rng.choice([1, SIDE, rng.randint(1, SIDE)]), rng.randint(1, SIDE), each) for each in weights]
    return (header + "\n".join(rows) + rng.choice(["", "\n"])).replace("\n", line_end)


def outcome(path, device):
    try:
        graph = gf.read_graph(path, device=device).to("cpu")
    except gf.InputError as error:
        return str(error)
    arrays = (graph.indptr, graph.indices) if graph.weights is None else (graph.indptr, graph.indices, graph.weights)
    return graph.shape, [(array.dtype, array.tobytes()) for array in arrays]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", FORMS)
def test_a_clean_file_never_reaches_the_hosts_parser(tmp_path, monkeypatch, name, line_end):
    path = tmp_path / name
    path.write_bytes(text_of(name, random.Random(0), line_end).encode())
    expected = outcome(path, "cpu")
    monkeypatch.delattr(blocks.Text, "map_blocks")
    assert outcome(path, "cuda") == expected
    assert not isinstance(expected, str)


@pytest.mark.parametrize("name", FORMS)
def test_damaged_files_fare_as_on_the_host(tmp_path, name):
    rng, path, errors = random.Random(name), tmp_path / name, 0
    for _ in range(40):
        text = text_of(name, rng)
        # One edit, because which of several errors the host reports depends on the size of its blocks.
        at = rng.randrange(len(FORMS[name][0]), len(text))
        at = rng.choice([at, text.find("\n", at) % len(text)])
        path.write_bytes((text[:at] + rng.choice(PIECES) + text[at + rng.randint(0, 1) :]).encode())
        expected = outcome(path, "cpu")
        assert outcome(path, "cuda") == expected, path.read_bytes()
        errors += isinstance(expected, str)
    assert 0 < errors < 40


def test_lines_are_counted_across_blocks_of_both_parsers(tmp_path):
    path = tmp_path / "g.txt"
    path.write_text("# a\n" + "1 2\n\n# b\n" * 100 + "+1 2\r3 4\n" + "1 2\n" * 200 + "1 -2\n")
    with pytest.raises(gf.InputError, match="line 504: expected a vertex"):
        gf.read_graph(path, device="cuda")


def test_a_late_fraction_makes_all_weights_real(tmp_path):
    path = tmp_path / "g.txt"
    path.write_text("0 1 7\n" * 200 + "0 1 0.5\n" + "0 1 3\n" * 200)
    assert gf.read_graph(path, device="cuda").weights.tolist() == [7.0] * 200 + [0.5] + [3.0] * 200


def test_the_columns_grow_beyond_the_estimate(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_text, "_estimate_lines", lambda *_: 1)
    path = tmp_path / "g.txt"
    path.write_text("".join(f"0 {target}\n" for target in range(500)))
    assert gf.read_graph(path, device="cuda").indices.tolist() == list(range(500))
