"""Verifying route guides by the rules that a detailed router sets."""

import numpy as np

from gpuflow.data.checks import first_true
from gpuflow.data.design import Design
from gpuflow.data.guides import Guides
from gpuflow.errors import VerificationError
from gpuflow.kernels.runtime.arrays import Array, histogram, namespace
from gpuflow.stages.proofs.connection import component_labels, pin_numbers, ravel
from gpuflow.stages.verify import verify


@verify.register(Guides)
def prove_guides(design: Design, guides: Guides) -> None:
    """Rectangles join if they share a cell, on one layer or on adjacent ones."""
    rows = _legal_rectangles(design, guides)
    xp, (layers, width, height), nets = namespace(rows), design.shape, design.nets
    cells, plane = layers * width * height, width * height
    pin_nets, pin_of = pin_numbers(nets)
    is_wanted = histogram(pin_nets, len(nets)) > 1
    _refuse(is_wanted & (histogram(rows[:, 0], len(nets)) == 0), xp.arange(len(nets)), design, "has no guides")
    if not len(rows):
        return

    sides = (rows[:, 4:] - rows[:, 2:4] + 1).astype(np.int64)
    ends = (sides[:, 0] * sides[:, 1]).cumsum()
    index = xp.arange(int(ends[-1]))
    owner = xp.searchsorted(ends, index, side="right")
    place, heights = index - (ends - sides[:, 0] * sides[:, 1])[owner], sides[:, 1][owner]
    corners = rows[:, 0].astype(np.int64) * cells + ravel(rows[:, 1:4], design.shape)
    nodes, node = xp.unique(corners[owner] + place // heights * height + place % heights, return_inverse=True)
    above = xp.minimum(xp.searchsorted(nodes, nodes + plane), len(nodes) - 1)
    stacked = xp.flatnonzero((nodes[above] == nodes + plane) & (nodes % cells < cells - plane))
    within = xp.flatnonzero(place > 0)
    links = xp.concatenate([node[within], stacked]), xp.concatenate([node[within - 1], above[stacked]])
    labels, node_nets = component_labels(len(nodes), *links), nodes // cells

    points = pin_nets[pin_of] * cells + ravel(nets.pins, design.shape)
    found = xp.minimum(xp.searchsorted(nodes, points), len(nodes) - 1)
    is_covered = nodes[found] == points
    bare = (histogram(pin_of[is_covered], len(pin_nets)) == 0) & is_wanted[pin_nets]
    if bare.any():
        row = first_true(pin_of == first_true(bare))
        layer, x, y = nets.pins[row].tolist()
        where = f"{design.geometry.layer_names[layer]} in the gcell at x {x}, y {y}"
        _refuse(bare, pin_nets, design, f"has no guide over its pin on {where}")
    is_split = (labels[1:] != labels[:-1]) & (node_nets[1:] == node_nets[:-1])
    _refuse(is_split, node_nets, design, "has guides that are not connected")


def _legal_rectangles(design: Design, guides: Guides) -> Array:
    """The rectangles of the design's nets, in cells."""
    import pyarrow.compute as pc

    rows, on_grid = guides._cells_in(design)
    others = guides.names
    for known in (design.names, design.skipped):
        others = others if known is None else others.filter(pc.invert(pc.is_in(others, known)))
    if len(others):
        raise VerificationError(f"there are guides for {others[0]}, which is no net of the design")
    xp, is_known = namespace(rows), rows[:, 0] >= 0
    if (unknown := is_known & (rows[:, 1] < 0)).any():
        name = guides.layer_names[int(guides.rectangles[first_true(unknown), 1])]
        _refuse(unknown, rows[:, 0], design, f"has a guide on {name}, which is unknown or above the allowed layers")
    _refuse(is_known & ~on_grid, rows[:, 0], design, "has a guide that is not made of whole gcells")
    rows = rows[is_known]
    nets, layers, allowed = rows[:, 0], rows[:, 1], design._layer_ranges()[rows[:, 0]]
    has_tracks = xp.asarray([letter != "-" for letter in design.directions])[layers]
    is_wire = (rows[:, 2:4] != rows[:, 4:]).any(axis=1)
    is_outside = (layers < allowed[:, 0]) | (layers > allowed[:, 1]) | ~has_tracks
    _refuse(is_wire & is_outside, nets, design, "has a guide of several gcells outside its layers")
    pin_nets, pin_of = pin_numbers(design.nets)
    highest = xp.full(len(design.nets), int(design._layer_ranges()[:, 1].max()) if len(rows) else 0, np.int32)
    xp.maximum.at(highest, pin_nets[pin_of], design.nets.pins[:, 0])
    _refuse(layers > highest[nets], nets, design, "has a guide above the top layer, and no pin there")
    return rows


def _refuse(faulty: Array, nets: Array, design: Design, fault: str) -> None:
    if faulty.any():
        raise VerificationError(f"net {design.names[int(nets[first_true(faulty)])]} {fault}")
