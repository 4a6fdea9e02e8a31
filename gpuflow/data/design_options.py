"""A design's geometry, and the options of the contest formats, from which its metric and geometry are built."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuflow.data.checks import as_array, check_choice
from gpuflow.errors import InputError
from gpuflow.kernels.route.metric import CongestionCost, Metric, OverflowLimit, Rules
from gpuflow.kernels.runtime.arrays import INT32_MAX

MAX_WIDTH = 10_000
# The options that files of each format can set.
_FORMAT_OPTIONS = {
    "ispd2008": ("layer_widths", "layer_spacings", "levels", "origin", "tile"),
    "ibm": (),
    "ispd2024": ("wire_cost", "via_cost", "overflow_weights", "x_lengths", "y_lengths"),
}


@dataclass(frozen=True)
class Geometry:
    """Where the grid lies on the chip. Only the writers of solutions use it."""

    layer_names: tuple[str, ...]
    """The name of each grid layer's metal layer."""
    x_bounds: tuple[int, ...]
    """Cell `x` reaches from `x_bounds[x]` up to `x_bounds[x + 1]`."""
    y_bounds: tuple[int, ...]


def to_rules(format: str, metric: Metric, geometry: Geometry) -> Rules:
    """The inverse of `from_options`."""
    xs, ys = geometry.x_bounds, geometry.y_bounds
    options: dict[str, Any] = {"overflow_weights": (1.0,) * len(metric.levels), **vars(metric)}
    options |= {"wire_cost": float(metric.wire_cost), "via_cost": float(metric.via_cost)}
    return Rules(format, **options, origin=(xs[0], ys[0]), tile=(xs[1] - xs[0], ys[1] - ys[0]))


def from_options(
    format: str, given: dict[str, Any], shape: tuple[int, ...], directions: str
) -> tuple[Metric, Geometry]:
    """The metric and the geometry of a design in a contest format."""
    check_choice("format", format, _FORMAT_OPTIONS)
    options = _checked_options(format, given, shape)
    if format == "ibm" and sorted(directions) != ["x", "y"]:
        raise InputError(f"directions is {directions!r}, but the ibm format has one layer along x and one along y")
    if format == "ispd2024" and (directions[0] != "-" or "-" in directions[1:]):
        raise InputError(f"directions is {directions!r}, but in the ispd2024 format layer 0 alone has no wires")
    axes = zip(options.pop("origin"), options.pop("tile"), shape[1:], strict=True)
    bounds = (tuple(range(origin, origin + (cells + 1) * tile, tile)) for origin, tile, cells in axes)
    geometry = Geometry(tuple(f"metal{level + 1}" for level in options["levels"]), *bounds)
    if format == "ispd2024":
        return CongestionCost(**options), geometry
    del options["overflow_weights"]
    return OverflowLimit(int(options.pop("wire_cost")), int(options.pop("via_cost")), **options), geometry


def _checked_options(format: str, given: dict[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    layers, width, height = shape
    most = float(INT32_MAX)
    # Each option's default, count, range and type.
    known: dict[str, tuple[Any, int | None, float, float, type]] = {
        "wire_cost": (1, None, 0, most, float),
        "via_cost": (int(format != "ibm"), None, 0, most, float),
        "overflow_weights": (1, layers, 0, most, float),
        "x_lengths": (1, width - 1, 0, most, int),
        "y_lengths": (1, height - 1, 0, most, int),
        "layer_widths": (1, layers, 1, MAX_WIDTH, int),
        "layer_spacings": (0, layers, 0, MAX_WIDTH, int),
        "levels": (range(layers), layers, 0, layers - 1, int),
        "origin": (0, 2, -most, most, int),
        "tile": (1, 2, 1, most, int),
    }
    for name in given:
        check_choice("an option", name, known)
    options: dict[str, Any] = {}
    for name, (default, count, low, high, kind) in known.items():
        values = as_array(given.get(name, default), name)
        fits = values.dtype.kind in "iuf" and values.shape in ((), (count,))
        if not (fits and ((values >= low) & (values <= high)).all() and (kind is float or not (values % 1).any())):
            wanted = f"one {'integer' if kind is int else 'number'}{'' if count is None else f' or {count:,}'}"
            raise InputError(f"{name} is {given[name]!r:.60}; it must be {wanted}, from {low:,.0f} to {high:,.0f}")
        if name not in _FORMAT_OPTIONS[format] and (values != np.asarray(default)).any():
            raise InputError(f"the {format} format has no {name}")
        options[name] = kind(values) if count is None else tuple(np.broadcast_to(values, count).astype(kind).tolist())
    if options["levels"][0] != 0 or not set(np.diff(options["levels"]).tolist()) <= {0, 1}:
        raise InputError(f"levels is {options['levels']}; it must start at 0 and rise by 0 or 1")
    return options
