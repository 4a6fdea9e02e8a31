"""The check of a kernel's arguments, and that every launcher passes it. No kernel runs here."""

import re
from importlib import import_module

import numpy as np
import pytest
import scipy.sparse as sp

import gpuflow as gf
from gpuflow.kernels.graph.parts import Parts
from gpuflow.kernels.runtime import arrays
from gpuflow.kernels.runtime.source import ROOT, Source
from gpuflow.kernels.runtime.structs import declarations, struct
from gpuflow.pipelines import serialize_points
from tests.graphs import stencil
from tests.kernels import stand_in
from tests.stages.test_route import crowded_design

KERNELS = [
    (file.relative_to(ROOT).as_posix(), name)
    for file in sorted(ROOT.rglob("*.cu"))
    for name in re.findall(r"__global__ void\s+(?:__launch_bounds__.*\n\s*)?(\w+)\(", file.read_text())
]


@pytest.fixture
def cupy():
    with stand_in.installed() as module:
        yield module


def test_every_signature_is_understood():
    assert len(KERNELS) == sum(file.read_text().count("__global__") for file in ROOT.rglob("*.cu"))
    assert all(Source(path).parameters(name) for path, name in KERNELS)


def test_macros_decide_the_types():
    for macros, offset in [((), "int32"), ((("OFFSET", np.dtype("int64")),), "int64")]:
        found = Source("graph/csr.cu", macros).parameters("entry_rows")
        assert found[:2] == [("indptr", offset, True), ("rows", "int64", False)]


def test_a_macro_at_its_default_gives_the_same_source():
    assert Source("graph/csr.cu", (("OFFSET", np.dtype("int32")),)).text == Source("graph/csr.cu").text


def test_structs_are_laid_out_as_in_c():
    pair = struct(a="u4", b="i4")
    outer = struct(flag="u1", pairs=(pair, 2), tail="u2")
    assert ([outer.fields[name][1] for name in outer.names], outer.itemsize) == ([0, 8, 24], 32)
    text = declarations({"Pair": pair, "Outer": outer})
    assert "struct alignas(8) Outer { unsigned char flag; Pair pairs[2]; unsigned short tail; };" in text


def test_wrong_arguments_are_refused_by_name(cupy):
    from gpuflow.kernels.runtime.program import Program

    program, indptr, out = Program("graph/csr.cu"), cupy.zeros(4, np.int32), cupy.zeros(8, np.int32)
    with cupy.cuda.Device(1):
        elsewhere = cupy.zeros(8, np.int32)
    for arguments, error, message in [
        ((indptr, 3, 8), TypeError, "entry_rows in graph/csr.cu takes 4 arguments, but got 3"),
        ((indptr.astype(np.int64), 3, 8, out), TypeError, "CuPy array of int32 for indptr, but got .* of int64"),
        ((indptr.get(), 3, 8, out), TypeError, "for indptr, but got numpy.ndarray"),
        ((0, 3, 8, out), TypeError, "for indptr, but got builtins.int"),
        ((indptr, np.int32(3), 8, out), TypeError, "one int64 for rows, but got numpy.int32"),
        ((indptr, 3.0, 8, out), TypeError, "for rows, but got builtins.float"),
        ((indptr, True, 8, out), TypeError, "for rows, but got builtins.bool"),
        ((indptr, indptr, 8, out), TypeError, "one int64 for rows"),
        ((indptr, 3, 4, out[::2]), TypeError, "C-contiguous array for out"),
        ((indptr, 3, 8, elsewhere), gf.InputError, "runs on GPU 0, but out is on GPU 1"),
    ]:
        with pytest.raises(error, match=message):
            program.launch("entry_rows", 1, *arguments)
    assert not stand_in.STATE.launched
    program.launch("entry_rows", 1, indptr, np.int64(3), 8, out)
    assert stand_in.STATE.launched == {"entry_rows"}


class Shadowed:
    """CPU kernels, each of which first gives a copy of its arguments to the CUDA launcher of the same name."""

    def __init__(self, name):
        self.cpu, self.cuda = import_module(name), import_module(name.removesuffix("cpu") + "cuda")

    def __getattr__(self, name):
        def call(*args, **options):
            getattr(self.cuda, name)(*map(moved, args), **options)
            return getattr(self.cpu, name)(*args, **options)

        return call


def moved(value):
    if type(value).__name__ == "Sizes":  # These stay on the host.
        return value
    if isinstance(value, Parts):
        return Parts(value.offsets, import_module("cupy"))
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(map(moved, value))
    return stand_in.on_gpu(value)


@pytest.fixture
def launched(cupy, monkeypatch):
    """The names of the kernels whose launch has passed the check, while the stages run on the CPU."""
    monkeypatch.setenv("GPUFLOW_DEVICE", "cpu")
    monkeypatch.setattr(arrays, "_import", lambda name: (Shadowed if name.endswith("cpu") else import_module)(name))
    return stand_in.STATE.launched


def test_the_graph_launchers_pass(launched):
    rng = np.random.default_rng(0)
    ends = rng.integers(0, 300, (2, 3000))
    graph = gf.Graph.from_edges(*ends, weights=np.ones(3000, np.float32))
    gf.reorder(gf.simplify(graph), gf.hilbert_order(rng.random((300, 2))))
    gf.color(graph, effort=2, balance=True)
    gf.color_columns(sp.random(40, 60, 0.1, random_state=0))
    gf.dulmage_mendelsohn(sp.random(40, 60, 0.05, random_state=0))
    assert launched >= {"inspect", "entry_rows", "sweep", "peel", "columns_by_warp", "first_matching", "search"}


def test_the_launchers_for_solvers_pass(launched):
    matrix = stencil((7, 9), box=True)
    gf.color(matrix)
    gf.color_hessian(matrix)
    matrix.data = np.arange(matrix.nnz) % 7
    gf.weighted_match(matrix, objective="max_product")
    assert launched >= {"check_neighbors", "check_rows", "find_diagonal", "bid", "unpack_offers"}


def test_the_launchers_of_components_and_bands_pass(launched):
    graph = gf.Graph.from_edges(*np.random.default_rng(0).integers(0, 300, (2, 600)))
    gf.components(graph, strong=True)
    gf.rcm_order(graph)
    assert launched >= {"strong_components", "find_roots", "visit_order", "row_widths"}


def test_the_multilevel_launchers_pass(cupy):
    from gpuflow.kernels.dissection import cuda as dissection
    from gpuflow.kernels.dissection.separator_cuda import separators
    from gpuflow.kernels.graph import strong_cuda
    from gpuflow.kernels.partition import cuda as partition
    from gpuflow.kernels.partition.level import Level

    # Their loops need what the kernels compute, so the steps are called one by one.
    rng, vertices, zeros = np.random.default_rng(0), cupy.arange(100, dtype=np.int32), cupy.zeros(100, np.int32)
    level = Level(cupy.arange(0, 2001, 20, np.int32), cupy.zeros(2000, np.int32), None, cupy.ones(100, np.int64))
    partition._refine(level, zeros, 2, 60, 100, 0.5, 10, rng)
    strong_cuda._longest_paths(100, zeros, vertices)
    dissection._order_leaves(level.indptr, level.indices, vertices, zeros, zeros)
    dissection.elimination_tree(100, vertices, zeros)
    with np.errstate(divide="ignore"):  # The offsets of the pieces are left as zeros.
        separators(level, zeros, cupy.full(1, 100, np.int32), 100, rng)
    assert stand_in.STATE.launched >= {
        "refine",
        "fill_tables",
        "longest_paths",
        "order_leaves",
        "anneal",
        "merge_edges",
    }


def test_the_curve_launchers_pass(launched):
    points = np.random.default_rng(0).random((50, 3), np.float32)
    gf.hilbert_encode(points[:, ::2], bits=8, batch=np.zeros(100, np.int16)[::2])
    gf.morton_decode(gf.morton_encode(points, bits=20)[::3], dims=3, bits=20)
    assert launched == {"extents", "encode", "decode"}
    serialize_points(points, np.zeros(100, np.int16)[::2], bits=9)
    serialize_points(np.ones((5, 3), np.uint16), bits=21)
    assert launched >= {"four_codes", "orders_and_inverses"}


def test_the_launchers_of_packed_graphs_pass(launched):
    rng = np.random.default_rng(0)
    graphs = [gf.Graph.from_edges(*rng.integers(0, 100, (2, edges))) for edges in (200, 2000) * 3]
    gf.color(gf.pack(graphs))
    assert launched >= {"sweep", "top_classes"}


def test_the_launchers_for_large_inputs_pass(cupy, monkeypatch):
    from gpuflow.kernels.color import cuda
    from gpuflow.kernels.primitives import cuda as primitives

    indptr, indices = cupy.arange(0, 1201, 600, np.int64), cupy.zeros(1200, np.int32)
    cuda.first_fit(indptr, indices, cuda._hub_order(indptr, cupy.zeros(4, np.int64), 2, 0, None))
    monkeypatch.setattr(primitives, "MIN_RADIX_KEYS", 1)
    primitives.sort_pairs(indices, indices, 20)
    primitives.sort_pairs(indptr, None, 40, False)
    assert stand_in.STATE.launched >= {"encode_hubs", "by_block", "count_digits", "scatter"}


def test_the_launchers_for_text_pass(cupy):
    from gpuflow.kernels.text.cuda import check_block
    from gpuflow.kernels.text.structs import Layout

    column = cupy.zeros(5, np.int32)
    check_block(cupy.zeros(100, np.uint8), np.zeros(1, Layout)).store({0: column})
    assert "parse_rows" in stand_in.STATE.launched


@pytest.mark.large
def test_the_routing_launchers_pass(launched):
    gf.route(crowded_design("ispd2008"))
    prices = np.ones((2, 80, 80), int)
    gf.maze_route(gf.CostGrid(prices, prices, "xy"), gf.Nets([0, 2], [(0, 1, 1), (1, 70, 70)]))
    assert launched >= {"steiner_trees", "route_patterns", "occupy", "choose_branches", "search", "coarsen"}
