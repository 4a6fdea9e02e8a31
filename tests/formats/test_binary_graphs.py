import struct

import numpy as np
import pytest

import gpuflow as gf
from tests.graphs import entries_of, from_pairs, random_graph, with_wide_offsets

ENTRIES = [(0, 2), (0, 1), (2, 2)]


def galois(version=1, ends=(2, 2, 3), targets=(2, 1, 2), padding=4, data=b"", counts=(3, 3)):
    header = struct.pack("<4Q", version, len(data) // 3, *counts)
    body = np.array(ends, "<u8").tobytes() + np.array(targets, "<u8" if version == 2 else "<u4").tobytes()
    return header + body + bytes(padding) + data


def ecl(counts=(3, 3), offsets=(0, 2, 2, 3), targets=(2, 1, 2), weights=()):
    return np.array([*counts, *offsets, *targets, *weights], "<i4").tobytes()


def read(tmp_path, content, name="g.gr", **options):
    (tmp_path / name).write_bytes(content)
    return gf.read_graph(tmp_path / name, **options)


@pytest.mark.parametrize(("version", "padding"), [(1, 4), (1, 0), (2, 0), (2, 8)])
def test_galois_versions_and_padding(device, tmp_path, version, padding):
    graph = read(tmp_path, galois(version, padding=padding))
    assert (graph.device, graph.shape, entries_of(graph)) == (device, (3, 3), ENTRIES)


@pytest.mark.parametrize(("version", "padding"), [(1, 4), (2, 0), (2, 8)])
@pytest.mark.parametrize("dtype", ["<i4", ">u4", "<f4", "<i8", ">f8"])
def test_galois_weights_of_a_given_type(device, tmp_path, version, padding, dtype):
    content = galois(version, padding=padding, data=np.array([5, 0, 7], dtype).tobytes())
    weights = read(tmp_path, content, weight_dtype=dtype).weights
    assert (weights.tolist(), weights.dtype) == ([5, 0, 7], np.dtype(dtype).newbyteorder("="))


def test_galois_weights_are_unsigned_by_default(device, tmp_path):
    assert read(tmp_path, galois(data=np.array([-1, 0, 7], "<i4").tobytes())).weights.tolist() == [2**32 - 1, 0, 7]


@pytest.mark.parametrize("dtype", ["f8", "O", "U1", "2i2", "nonsense"])
def test_a_weight_dtype_that_does_not_fit(tmp_path, dtype):
    with pytest.raises(gf.InputError, match="weight_dtype"):
        read(tmp_path, galois(data=bytes(24 if dtype == "O" else 12)), weight_dtype=dtype)


def test_ecl_with_and_without_weights(device, tmp_path):
    assert entries_of(read(tmp_path, ecl(), "g.egr")) == ENTRIES
    assert read(tmp_path, ecl(weights=(-1, 0, 9)), "g.egr").weights.tolist() == [-1, 0, 9]


def test_content_decides_over_the_suffix(device, tmp_path):
    assert entries_of(read(tmp_path, ecl(), "g.gr")) == entries_of(read(tmp_path, galois(), "g.egr")) == ENTRIES
    assert read(tmp_path, ecl((2, 0), (0, 0, 0), ()), "begins-like-galois").shape == (2, 2)


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("g.gr", b"", "empty"),
        ("g.gr", galois()[:20], "truncated"),
        ("g.gr", galois()[:-9], "truncated"),
        ("g.gr", galois() + bytes(8), "too long"),
        ("g.gr", galois(version=3), "version must be 1 or 2"),
        ("g.gr", galois(counts=(3, 2**60)), "truncated"),
        ("g.gr", galois(counts=(2**30, 3)), "truncated"),
        ("g.gr", galois(counts=(2**40, 3)), "2,147,483,646"),
        ("g.gr", galois(ends=(2, 1, 3)), "fall from 2 to 1"),
        ("g.gr", galois(ends=(2, 2, 2**32 + 3)), "to the 3 entries"),
        ("g.gr", galois(targets=(2, 3, 2)), r"\[1\] is 3, out of range"),
        ("g.gr", galois(targets=(2, 2**32 - 1, 2)), "out of range"),
        ("g.gr", galois(2, targets=(2, 2**32, 2), padding=0), "4294967296, out of range"),
        ("g.egr", ecl()[:5], "truncated"),
        ("g.egr", ecl()[:-1], "truncated"),
        ("g.egr", ecl(weights=(1,)), "truncated"),
        ("g.egr", ecl(counts=(2**31 - 2, 2**31 - 1)), "truncated"),
        ("g.egr", ecl(counts=(3, -3)), "negative"),
        ("g.egr", ecl(offsets=(0, 3, 2, 3)), "fall from 3 to 2"),
        ("g.egr", ecl(offsets=(1, 2, 2, 3)), "run from 1"),
        ("g.egr", ecl(targets=(2, 1, -1)), r"\[2\] is -1, out of range"),
        ("g.egr.gz", ecl(), "gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_files_are_named_with_their_fault(device, tmp_path, name, content, fault):
    with pytest.raises(gf.InputError, match=f"{name}: .*{fault}"):
        read(tmp_path, content, name)


@pytest.mark.parametrize("wide", [False, True])
def test_written_bytes(device, tmp_path, wide):
    graph = from_pairs(ENTRIES, weights=np.array([4, 5, 6], np.int32))
    graph = with_wide_offsets(graph) if wide else graph
    assert gf.write_graph(graph, tmp_path / "g.gr").read_bytes() == galois(data=struct.pack("<3i", 4, 5, 6))
    assert gf.write_graph(graph, tmp_path / "g.egr").read_bytes() == ecl(weights=(4, 5, 6))


@pytest.mark.parametrize("name", ["g.gr", "g.egr", "G.GR.GZ", "g.egr.xz"])
def test_round_trip(device, tmp_path, name):
    for graph in (random_graph(100, 1001), from_pairs([], (4, 4)), from_pairs([], (0, 0))):
        back = gf.read_graph(gf.write_graph(graph, tmp_path / name))
        assert (back.shape, entries_of(back)) == (graph.shape, entries_of(graph))


@pytest.mark.large
@pytest.mark.parametrize("name", ["g.gr", "g.egr"])
def test_a_file_of_many_transfer_chunks(device, tmp_path, name):
    indices = np.random.default_rng(0).integers(0, 3, 5_000_001, np.int32)
    graph = gf.Graph.from_csr([0, 1, 1, len(indices)], indices, indices + 1)
    back = gf.read_graph(gf.write_graph(graph, tmp_path / name)).to("cpu")
    assert np.array_equal(back.indices, indices)
    assert np.array_equal(back.weights, indices + 1)


def test_what_a_format_cannot_hold_is_refused_and_the_old_file_stays(device, tmp_path):
    path = gf.write_graph(from_pairs(ENTRIES), tmp_path / "g.egr")
    with pytest.raises(gf.InputError, match="int32 weights"):
        gf.write_graph(from_pairs(ENTRIES, weights=[1, 0.5, 1]), path)
    with pytest.raises(gf.InputError, match="square"):
        gf.write_graph(from_pairs(ENTRIES, (3, 4)), path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], ecl())
