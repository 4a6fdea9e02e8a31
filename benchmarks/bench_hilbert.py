"""Curve codes against a copy and a rival, the Hilbert order against a library sort, and what reordering buys."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numba
import numpy as np

import gpuflow as gf
from benchmarks.baselines import race, shared_folder
from benchmarks.harness import Rows, Settings, copy_time, time_warm
from gpuflow.data.device import to_device
from gpuflow.kernels.runtime.arrays import Array, to_host
from gpuflow.stages.reorder import mean_neighbor_distance

_REPEATS = 9


def run(settings: Settings) -> Iterator[Rows]:
    yield list(_codes(settings))
    yield list(_orders(settings))
    yield [row for name, graph, points in _meshes(settings) for row in _gains(name, graph, points, settings)]


def _random_cells(count: int, dims: int, bits: int, settings: Settings) -> Array:
    words = settings.xp.random.default_rng(0).integers(0, 2**bits, (count, dims), np.int64)
    return words.astype(np.int32 if bits < 32 else np.uint32)


def _codes(settings: Settings) -> Iterator[dict[str, Any]]:
    reference = race("hilbert", settings).get("2^27 points", {})
    for dims, bits in ((3, 10), (3, 21), (2, 16), (2, 32)):
        points = _random_cells(1 << 27 - 2 * settings.shrink, dims, bits, settings)
        encode_ms, codes = time_warm(partial(gf.hilbert_encode, points, bits=bits), _REPEATS)
        decode_ms, cells = time_warm(partial(gf.hilbert_decode, codes, dims=dims, bits=bits), _REPEATS)
        sample = slice(None, None, 1 + len(points) // 100_000)
        if not (cells == points).all() or (_bit_by_bit(to_host(points[sample]), bits) != to_host(codes[sample])).any():
            raise gf.VerificationError(f"the codes of {dims} axes of {bits} bits are wrong")
        copy_ms = copy_time(settings, points.nbytes + codes.nbytes)
        for call, ms in (("encode", encode_ms), ("decode", decode_ms)):
            row = {"call": call, "points": len(points), "dims": dims, "bits": bits, "ms": ms}
            row |= {"copy_ms": copy_ms, "times_copy": ms / copy_ms}
            if reference and (dims, bits) == (3, 10):
                rival_ms = 1000 * reference[f"{call}_seconds"]
                row |= {"rival": "vox2seq", "rival_ms": rival_ms, "speedup": rival_ms / ms}
            elif settings.device == "cpu" and settings.rivals and call == "encode":
                rival_ms = time_warm(partial(_bit_by_bit, points, bits), 1)[0]
                row |= {"rival": "bit by bit", "rival_ms": rival_ms, "speedup": rival_ms / ms}
            yield row


@numba.njit  # type: ignore[untyped-decorator]
def _bit_by_bit(points: Array, bits: int) -> Array:
    """Skilling's loop, with masks for its branches, which random points would make unpredictable."""
    count, dims = points.shape
    codes, cell = np.empty(count, np.uint64), np.empty(dims, np.int64)
    for row in range(count):
        for axis in range(dims):
            cell[axis] = points[row, axis]
        code = 0
        for level in range(bits - 1, -1, -1):
            below = (1 << level) - 1
            for axis in range(dims):
                bit = cell[axis] >> level & 1
                code = code << 1 | (code ^ bit) & 1
                exchanged = (cell[0] ^ cell[axis]) & below & bit - 1
                cell[axis] ^= exchanged
                cell[0] ^= exchanged ^ below & -bit
        codes[row] = code
    return codes


def _orders(settings: Settings) -> Iterator[dict[str, Any]]:
    count = 1 << 26 - 2 * settings.shrink
    cells = _random_cells(count, 3, 10, settings)
    floats = settings.xp.random.default_rng(1).random((count, 3), np.float32)
    for name, points, bits in (("int32, bits=10", cells, 10), ("int32", cells, None), ("float32", floats, None)):
        ms, permutation = time_warm(partial(gf.hilbert_order, points, bits=bits))
        codes = gf.hilbert_encode(points, bits=10 if points is cells else 21)
        argsort_ms, expected = time_warm(partial(settings.xp.argsort, codes, kind="stable"), 3)
        if (permutation.order != expected).any():
            raise gf.VerificationError(f"the order of {name} is wrong")
        yield {"order of": name, "points": count, "ms": ms, "argsort_ms": argsort_ms, "times_argsort": ms / argsort_ms}


def _meshes(settings: Settings) -> Iterator[tuple[str, gf.Graph, Array]]:
    yield "triangulation", *_triangulation(4096 >> settings.shrink, settings)
    if shared := shared_folder():
        bubbles = shared / "data/graphs/metis/bubbles-00010.graph"
        graph = gf.read_graph(f"{bubbles}.gz", device=settings.device)
        yield "bubbles-00010", graph, gf.read_points(f"{bubbles}.xyz.gz", device=settings.device)
        yield "bunny", *_bunny(shared, settings)


def _triangulation(side: int, settings: Settings) -> tuple[gf.Graph, Array]:
    """A lattice of displaced points with a diagonal in each square."""
    xp = settings.xp
    ids = xp.arange(side * side, dtype=np.int32).reshape(side, side)
    sources = xp.concatenate([ids[:, :-1].ravel(), ids[:-1].ravel(), ids[:-1, :-1].ravel()])
    targets = xp.concatenate([ids[:, 1:].ravel(), ids[1:].ravel(), ids[1:, 1:].ravel()])
    points = (
        xp.stack([ids.ravel() // side, ids.ravel() % side], axis=1) + xp.random.default_rng(2).random((ids.size, 2)) / 2
    )
    return gf.Graph.from_edges(sources, targets, device=settings.device), points


def _bunny(shared: Any, settings: Settings) -> tuple[gf.Graph, Array]:
    import trimesh

    path = shared / "data/hilbert/bunny.ply"
    points = gf.read_points(path, device=settings.device)
    sources, targets = trimesh.load_mesh(path, process=False).edges.T
    return gf.Graph.from_edges(sources, targets, shape=(len(points),) * 2, device=settings.device), points


def _gains(name: str, graph: gf.Graph, points: Array, settings: Settings) -> Iterator[dict[str, Any]]:
    """A row for the shuffled mesh, and one for it in Hilbert order. The gather reads a float64 for each entry."""
    shuffle = gf.Permutation(to_device(np.random.default_rng(3).permutation(len(points)), settings.device))
    graph = gf.reorder(gf.simplify(graph, symmetric=True, drop_loops=True), shuffle)
    points = gf.reorder(points, shuffle)
    order_ms, permutation = time_warm(partial(gf.hilbert_order, points), 3)
    reorder_ms, ordered = time_warm(partial(gf.reorder, graph, permutation), 3)
    gf.verify(graph, gf.verify(points, permutation), ordered)
    values = settings.xp.arange(len(points), dtype=np.float64)
    costs = {"order_ms": order_ms, "reorder_ms": reorder_ms}
    for order, mesh in (("shuffled", graph), ("hilbert", ordered)):
        row = {"mesh": name, "vertices": len(points), "order": order, "distance": mean_neighbor_distance(mesh)}
        row["gather_ms"] = time_warm(partial(values.take, mesh.indices))[0]
        for effort in (0, 1):
            row[f"color{effort}_ms"], coloring = time_warm(partial(gf.color, mesh, effort=effort))
            row[f"colors{effort}"] = gf.verify(mesh, coloring).count
        yield row | costs if mesh is ordered else row
