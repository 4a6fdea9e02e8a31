"""The small inputs that the demo generates, and that kernels are compiled on."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gpuflow import Graph, pack, write_graph
from gpuflow.formats.files import writing
from gpuflow.stages.point_files import write_points


def write_samples(folder: Path) -> None:
    rng = np.random.default_rng(0)
    mesh, points = _mesh(rng)
    write_graph(mesh, folder / "mesh.gr")
    write_points(points, folder / "mesh.xy")
    write_graph(_social_network(rng), folder / "network.egr")
    write_graph(_hidden_blocks(rng), folder / "matrix.mtx")
    with writing(folder / "chip.txt") as file:
        file.write(_chip(rng).encode())


def write_ispd2024_sample(folder: Path, side: int = 12, nets: int = 80) -> tuple[Path, Path]:
    """The `.cap` and `.net` files of a crowded design, some of whose edges have no tracks."""
    rng, lengths = np.random.default_rng(0), " ".join(["10"] * (side - 1))
    lines = [f"3 {side} {side}", "0.5 4 50 50 50", lengths, lengths]
    for layer in range(3):
        lines += [f"metal{layer} {layer % 2} 0", *(" ".join(map(str, row)) for row in rng.integers(0, 5, (side, side)))]
    pins = [[f"[(0, {x}, {y})]" for x, y in net] for net in rng.integers(0, side, (nets, 3, 2))]
    paths = folder / "chip.cap", folder / "chip.net"
    paths[0].write_text("\n".join(lines) + "\n")
    paths[1].write_text("".join("\n".join([f"net{at}", "(", *net, ")", ""]) for at, net in enumerate(pins)))
    return paths


def sample_graphs() -> list[Graph]:
    """Graphs on the default device, of the kinds that take different paths through the kernels."""
    rng = np.random.default_rng(0)
    mesh, network = _mesh(rng, 200)[0].to(None), _social_network(rng, 8, 8000).to(None)
    weights = rng.integers(1, 9, network.nnz)
    weighted = [Graph.from_csr(network.indptr, network.indices, each) for each in (weights, weights / 2)]
    return [mesh, network, *weighted, _hidden_blocks(rng, 60).to(None), pack([mesh, network])]


def _graph_of(rows: np.ndarray, cols: np.ndarray, side: int) -> Graph:
    """As `Graph.from_edges` on the CPU, which would have to compile before the demo's helpers have their inputs."""
    order = np.argsort(rows, kind="stable")
    return Graph.from_csr(np.searchsorted(rows[order], np.arange(side + 1)), cols[order], device="cpu")


def _mesh(rng: np.random.Generator, count: int = 1200) -> tuple[Graph, np.ndarray]:
    """A triangulated disc, with its vertices in random order."""
    from scipy.spatial import Delaunay

    steps = rng.permutation(count) + 0.5
    angles = np.pi * (3 - 5**0.5) * steps
    points = (np.sqrt(steps / count) * [np.cos(angles), np.sin(angles)]).T.round(5)
    indptr, indices = Delaunay(points).vertex_neighbor_vertices
    return Graph.from_csr(indptr, indices, shape=(count, count), device="cpu"), points


def _social_network(rng: np.random.Generator, scale: int = 14, entries: int = 200_000) -> Graph:
    """An R-MAT graph: each bit of the two ends picks a quadrant of the matrix."""
    quadrants = rng.choice(4, (entries, scale), p=(0.57, 0.19, 0.19, 0.05))
    sources, targets = (bits @ (1 << np.arange(scale)) for bits in divmod(quadrants, 2))
    return _graph_of(sources, targets, 1 << scale)


def _hidden_blocks(rng: np.random.Generator, side: int = 300) -> Graph:
    """A block triangular pattern, with its rows and columns shuffled."""
    block = np.sort(rng.choice(8, side, p=rng.dirichlet(np.full(8, 3))))
    chance = np.select([block[:, None] == block, block[:, None] < block], [0.15, 0.004])
    rows, cols = np.nonzero(rng.random((side, side)) < chance + np.eye(side))
    return _graph_of(rng.permutation(side)[rows], rng.permutation(side)[cols], side)


def _chip(rng: np.random.Generator, side: int = 48, nets: int = 1500, tracks: int = 9) -> str:
    """A design in the ibm format, whose nets of three pins crowd towards the middle."""
    centers = rng.beta(2, 2, (nets, 1, 2)) * side
    pins = (centers + rng.normal(0, 3, (nets, 3, 2))).clip(0, side - 1).astype(int)
    lines = [f"grid {side} {side}", f"vertical capacity {tracks}", f"horizontal capacity {tracks}", f"num net {nets}"]
    for net, points in enumerate(pins):
        lines += [f"net{net} {net} {len(points)}", *(f"{x} {y}" for x, y in points)]
    return "\n".join(lines) + "\n"
