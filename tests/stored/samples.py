"""A small value of every type, and a resumable batch: what each release stores as fixtures.

With a release installed, `python -m tests.stored.samples tests/stored/VERSION` writes its folder. Those folders never
change. No sample depends on an algorithm's choice, so every later release builds the same values.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa

import gpuflow as gf


def designs():
    nets = gf.Nets([0, 2, 4], [(0, 0, 0), (0, 3, 0), (0, 1, 1), (0, 3, 1)])
    wide = {"net_widths": [1, 2], "layer_spacings": 1, "origin": (-10, 100), "tile": (10, 20), "net_ids": [7, 3]}
    costs = {"wire_cost": 0.5, "via_cost": 4, "overflow_weights": [0, 1, 2.5], "x_lengths": [10, 20, 30]}
    return {
        "ispd2008": gf.Design(np.full((2, 4, 3), 8), "xy", nets, names=["a/b[0]", "007"], **wide),
        "ibm": gf.Design(np.full((2, 4, 3), 2), "xy", nets, format="ibm"),
        "ispd2024": gf.Design(np.full((3, 4, 3), 9.5), "-xy", nets, format="ispd2024", **costs),
    }


def values():
    path = gf.Graph.from_edges([0, 1, 1, 2], [1, 0, 2, 1], [0.5, 0.5, 2.0, 2.0], row_ids=["a", "ü", "007"])
    labeled = gf.Graph.from_csr(
        [0, 2, 2, 3], [2, 1, 0], [1j, 2, 3], vertex_weights=[[1, 2], [3, 4], [5, 6]], row_ids=[30, 10, 20]
    )
    triangular = gf.Graph.from_edges([0, 0, 1, 1, 2], [0, 1, 1, 2, 2], row_ids=["x", "y", "z"], col_ids=[7, 8, 9])
    matching = gf.Matching([2, -1, 0], [2, -1, 0, -1], row_ids=["a", "b", "c"], col_ids=[5, 6, 7, 8])
    wire = np.full((2, 4, 3), 10)
    wire[0, 1, 2] = -1
    grid = gf.CostGrid(wire, np.full_like(wire, 40), "xy")
    nets = gf.Nets([0, 2, 5], [(0, 0, 0), (0, 3, 0), (0, 0, 1), (0, 2, 1), (0, 3, 1)], groups=[0, 1, 0, 1, 1])
    return {
        "graph": path,
        "graph_labeled": labeled,
        "graph_rectangular": gf.Graph.from_edges([0, 1], [3, 0], shape=(3, 5)),
        "packed_graph": gf.pack([path, triangular]),
        "coloring": gf.Coloring(np.array([1, 0, 1]), 2, ["a", "ü", "007"]),
        "coloring_of_columns": gf.Coloring(np.array([0, 1, 2, 0]), 3, None, "columns"),
        "matching": matching,
        "vertex_cover": gf.vertex_cover(triangular, gf.match(triangular)),
        "block_form": gf.dulmage_mendelsohn(triangular),
        "permutation": gf.Permutation([2, 0, 3, 1]),
        "cost_grid": grid,
        "nets": nets,
        "routes_maze": gf.maze_route(grid, nets),
        **{f"design_{name}": design for name, design in designs().items()},
        **{f"routes_{name}": gf.route(design) for name, design in designs().items()},
    }


def other_results():
    return {
        "json": {"a": [1, 2.5, None, True], "b": ("ü", 2**70)},
        "path": Path("out/ü.parquet"),
        "arrays": (np.arange(6, dtype=np.uint16).reshape(2, 3), np.float32(1.5)),
        "arrow": (pa.table({"x": [1, None]}), pa.array(["a"]), pa.chunked_array([[1.5], [2.5]])),
    }


@gf.stage
def named(name):
    return name, (values() | other_results())[name]


@gf.stage
def squared(number):
    return {"square": number * number}


def store(folder):
    for name, value in values().items():
        gf.write_parquet(value, folder / f"{name}.parquet")
    named.map([*values(), *other_results()]).compute(resume=folder / "resume_every_type")
    squared.map(range(3)).compute(resume=folder / "resume_squared")


if __name__ == "__main__":
    store(Path(sys.argv[1]))
