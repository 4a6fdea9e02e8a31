"""Designs derived from a real one, on the host: a seeded family of variants, and tilings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import gpuflow as gf

_OPTIONS = {
    "ibm": (),
    "ispd2008": ("layer_widths", "layer_spacings", "levels"),
    "ispd2024": ("wire_cost", "via_cost", "overflow_weights", "x_lengths", "y_lengths"),
}
_MACROS, _BUS_WIDTH = 8, 32


def _changed(design: gf.Design, capacity: Any, pins: Any, sizes: Any = None, **options: Any) -> gf.Design:
    """`sizes` has the number of pins of each net."""
    offsets = design.nets.offsets if sizes is None else np.r_[0, np.cumsum(sizes)]
    rules = {name: getattr(design.rules, name) for name in _OPTIONS[design.format]}
    options = {"directions": design.directions, "format": design.format, **rules, **options}
    return gf.Design(capacity, nets=gf.Nets(offsets, pins, device="cpu"), device="cpu", **options)


def mirrored(design: gf.Design) -> gf.Design:
    capacity, pins = design.capacity[:, ::-1].copy(), design.nets.pins.copy()
    along_x = [letter == "x" for letter in design.directions]
    capacity[along_x] = np.roll(capacity[along_x], -1, axis=1)  # An edge belongs to its lower end.
    pins[:, 1] = design.shape[1] - 1 - pins[:, 1]
    lengths = {"x_lengths": design.rules.x_lengths[::-1]} if design.rules.smooth else {}
    return _changed(design, capacity, pins, **lengths)


def transposed(design: gf.Design) -> gf.Design:
    options: dict[str, Any] = {"directions": design.directions.translate(str.maketrans("xy", "yx"))}
    if design.rules.smooth:
        options |= {"x_lengths": design.rules.y_lengths, "y_lengths": design.rules.x_lengths}
    return _changed(design, design.capacity.transpose(0, 2, 1), design.nets.pins[:, [0, 2, 1]], **options)


def with_tracks(design: gf.Design, share: float) -> gf.Design:
    pitches = np.add(design.rules.layer_widths, design.rules.layer_spacings)[:, None, None]
    return _changed(design, np.rint(design.capacity / pitches * share) * pitches, design.nets.pins)


def with_macros(design: gf.Design, seed: int) -> gf.Design:
    """Macros in sparse places, each with a bus to the next, on which two wires leave from each cell of its side.

    A macro closes the lower half of the layers with tracks, and the pins beneath move up. Of only two layers it takes
    half the tracks.
    """
    rng, capacity, pins = np.random.default_rng(seed), design.capacity.copy(), design.nets.pins.copy()
    with_wires, sides = np.flatnonzero(capacity.any(axis=(1, 2))), np.array(design.shape[1:])
    top = with_wires[len(with_wires) // 2] if len(with_wires) > 2 else 0
    ports = []
    for _ in range(_MACROS):
        size = np.maximum(sides // rng.integers(12, 20, 2), 2)
        corners = rng.integers(2, sides - size - 2, (8, 2))
        covered = [((pins[:, 1:] >= corner) & (pins[:, 1:] < corner + size)).all(axis=1) for corner in corners]
        sparsest = np.argmin([each.sum() for each in covered])
        (x, y), (width, height) = corners[sparsest], size
        area = capacity[: top or None, x : x + width, y : y + height]
        area[...] = 0 if top else np.ceil(area / 2)
        pins[covered[sparsest], 0] = np.maximum(pins[covered[sparsest], 0], top)
        ports.append([(top, x + width, y + wire // 2 % height) for wire in range(min(_BUS_WIDTH, 2 * height))])
    buses = [wire for one, other in zip(ports, ports[1:] + ports[:1]) for wire in zip(one, other)]  # noqa: B905
    sizes = np.r_[np.diff(design.nets.offsets), np.full(len(buses), 2)]
    return _changed(design, capacity, np.concatenate([pins, np.reshape(buses, (-1, 3))]), sizes)


FAMILY: dict[str, Callable[[gf.Design], gf.Design]] = {
    "as it is": lambda design: design,
    "mirrored": mirrored,
    "transposed": transposed,
    **{f"{share} of the tracks": partial(with_tracks, share=share) for share in (0.6, 0.8, 1.3)},
    "macros and buses": partial(with_macros, seed=0),
}


def tiled(design: gf.Design, columns: int, rows: int) -> gf.Design:
    """Copies of an ISPD 2008 design, side by side."""
    _, width, height = design.shape
    shifts = np.array([(0, x * width, y * height) for x in range(columns) for y in range(rows)], np.int32)
    pins, sizes = (
        (design.nets.pins + shifts[:, None]).reshape(-1, 3),
        np.tile(np.diff(design.nets.offsets), len(shifts)),
    )
    return _changed(design, np.tile(design.capacity, (1, columns, rows)), pins, sizes)
