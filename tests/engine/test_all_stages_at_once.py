"""Every algorithm beside every other, on the streams or threads of one batch.

Under compute-sanitizer, each of the 20 repeats takes minutes.
"""

import numpy as np
import pyarrow as pa
import pytest

import gpuflow as gf
from gpuflow.data.device import to_device

pytestmark = pytest.mark.large

SEEDS = 3


def random_graph(seed):
    ends = (np.random.default_rng(seed).random((2, 60_000)) ** (1 + seed) * 10_000).astype(int)
    return gf.Graph.from_edges(*ends, shape=(10_000, 10_000))


def random_nets(seed, count, side):
    pins = np.random.default_rng(seed).integers(0, (1, side, side), (3 * count, 3))
    return gf.Nets(3 * np.arange(count + 1), pins)


def ingest(seed, device, folder):
    return gf.simplify(gf.read_graph(folder / f"{seed}.gr"), symmetric=True).to_arrow()


def order(seed, device, folder):
    points = to_device(np.random.default_rng(seed).random((50_000, 3)), device)
    return gf.verify(points, gf.hilbert_order(points)).to_arrow()


def color(seed, device, folder):
    graph = random_graph(seed)
    return gf.verify(graph, gf.color(graph, effort=2 - seed)).to_arrow()


def match(seed, device, folder):
    graph = random_graph(seed)
    return gf.summarize(gf.verify(graph, gf.match(graph)))


def packed(seed, device, folder):
    graphs = [random_graph(other) for other in (seed, 0, 1)]
    whole = gf.pack(graphs)
    colorings = gf.unpack(whole, gf.color(whole))
    matchings = map(gf.verify, graphs, gf.unpack(whole, gf.match(whole)))
    return pa.concat_tables([each.to_arrow() for each in colorings]).append_column(
        "size", [np.repeat([each.size for each in matchings], 10_000)]
    )


def maze(seed, device, folder):
    wire = np.random.default_rng(seed).integers(1, 30, (3, 80, 80))
    grid, nets = gf.CostGrid(wire, wire, "-yx"), random_nets(seed, 10, 80)
    return gf.verify(grid, nets, gf.maze_route(grid, nets)).to_arrow()


def route(seed, device, folder):
    design = gf.Design(np.full((2, 16, 16), 4), "xy", random_nets(seed, 60, 16))
    return gf.verify(design, gf.route(design)).to_arrow()


def test_each_result_is_that_of_a_run_alone(device, tmp_path):
    for seed in range(SEEDS):
        gf.write_graph(random_graph(seed), tmp_path / f"{seed}.gr")
    calls = [(work, seed) for seed in range(SEEDS) for work in (ingest, order, color, match, packed, maze, route)]
    run = gf.stage(lambda work, seed: work(seed, device, tmp_path))
    alone = [run(*call) for call in calls]
    picks = np.random.default_rng(0).permutation(len(calls) * (20 if device == "cuda" else 1)) % len(calls)
    together = run.map([calls[pick] for pick in picks]).compute()
    assert [calls[pick] for pick, table in zip(picks, together, strict=True) if not table.equals(alone[pick])] == []
