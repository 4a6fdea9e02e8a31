"""A small value of every type, and a resumable batch: what each release stores as fixtures.

With a release installed, `python -m tests.stored.samples tests/stored/VERSION` writes its folder. Those folders never
change. No sample depends on an algorithm's choice, so every later release builds the same values.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

import gpuflow as gf

LEF = """LAYER m1 TYPE ROUTING ; DIRECTION HORIZONTAL ; PITCH 0.1 ; WIDTH 0.05 ; END m1
LAYER m2 TYPE ROUTING ; DIRECTION VERTICAL ; PITCH 0.1 ; WIDTH 0.05 ; END m2
MACRO TAP SIZE 0.4 BY 0.4 ; PIN A PORT LAYER m1 ; RECT 0.1 0.1 0.2 0.2 ; END END A END TAP
"""
DEF = """DESIGN top ; UNITS DISTANCE MICRONS 1000 ; DIEAREA ( 0 0 ) ( 6000 4500 ) ;
TRACKS X 50 DO 60 STEP 100 LAYER m2 ; TRACKS Y 50 DO 45 STEP 100 LAYER m1 ;
COMPONENTS 3 ; - a TAP + PLACED ( 500 500 ) N ; - b TAP + PLACED ( 5000 500 ) N ; - c TAP + PLACED ( 500 2000 ) N ;
END COMPONENTS
NETS 2 ; - n[0] ( a A ) ( b A ) ; - alone ( c A ) ; END NETS
END DESIGN
"""


def placed_design():
    with tempfile.TemporaryDirectory() as folder:
        files = {Path(folder, "cells.lef"): LEF, Path(folder, "top.def"): DEF}
        for path, text in files.items():
            path.write_text(text)
        return gf.read_design(*files)


def designs():
    nets = gf.Nets([0, 2, 4], [(0, 0, 0), (0, 3, 0), (0, 1, 1), (0, 3, 1)])
    wide = {"net_widths": [1, 2], "layer_spacings": 1, "origin": (-10, 100), "tile": (10, 20), "net_ids": [7, 3]}
    costs = {"wire_cost": 0.5, "via_cost": 4, "overflow_weights": [0, 1, 2.5], "x_lengths": [10, 20, 30]}
    return {
        "ispd2008": gf.Design(np.full((2, 4, 3), 8), "xy", nets, names=["a/b[0]", "007"], **wide),
        "ibm": gf.Design(np.full((2, 4, 3), 2), "xy", nets, format="ibm"),
        "ispd2024": gf.Design(np.full((3, 4, 3), 9.5), "-xy", nets, format="ispd2024", **costs),
        "lefdef": placed_design(),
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
    duals = {"row_duals": [1.5, 2.5], "col_duals": [0.0, -0.5, 0.0]}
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
        "band_order": gf.BandOrder([2, 1, 0], 1, ids=["a", "ü", "007"]),
        "fill_order": gf.FillOrder([0, 2, 1], 5),
        "components": gf.Components([0, 1, 0], 2, ids=[30, 10, 20], strong=True),
        "partition": gf.Partition([0, 0, 1], 2, cut=2.5, imbalance=0.25, allowed_imbalance=0.5, weighted=True),
        "star_coloring": gf.StarColoring(np.array([0, 1, 0]), 2),
        "weighted_matching": gf.WeightedMatching([1, 0], [1, 0, -1], objective="min_sum", weight=3.5, **duals),
        "guides": gf.Guides(["n[0]", "007"], ["m1", "m2"], [(0, 0, 0, 0, 6000, 1500), (1, 1, 0, 0, 1500, 3000)]),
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
        "scipy": sp.csr_array(np.array([[0, 1.5, 0], [2.0, 0, 3.0]])),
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
