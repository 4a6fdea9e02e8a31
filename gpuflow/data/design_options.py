"""A design's geometry, and the options of each format, from which its metric and geometry are built."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuflow.data.checks import as_array, check_choice, check_integer
from gpuflow.errors import InputError
from gpuflow.kernels.route.metric import CongestionCost, Metric, OverflowLimit, Rules
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, to_host

MAX_WIDTH = 10_000
# The options that files of each format can set.
_FORMAT_OPTIONS = {
    "ispd2008": ("layer_widths", "layer_spacings", "levels", "origin", "tile"),
    "ibm": (),
    "ispd2024": ("wire_cost", "via_cost", "overflow_weights", "x_lengths", "y_lengths"),
    "lefdef": ("via_cost",),
}
_CHIP_OPTIONS = ("layer_names", "x_bounds", "y_bounds", "units_per_micron", "macros", "via_demand")


@dataclass(frozen=True)
class Geometry:
    """Where the grid lies on the chip. The router does not use it."""

    layer_names: tuple[str, ...]
    """The name of each grid layer's metal layer."""
    x_bounds: tuple[int, ...]
    """Cell `x` reaches from `x_bounds[x]` up to `x_bounds[x + 1]`."""
    y_bounds: tuple[int, ...]
    units_per_micron: int | None = None
    """None for the contest formats, whose coordinates have no unit."""
    macros: tuple[tuple[int, ...], ...] = ()
    """The `x0, y0, x1, y1` of each block."""

    def microns(self, axis: str) -> Array:
        """The bounds of the cells along `"x"` or `"y"`, in microns."""
        if self.units_per_micron is None:
            raise InputError("the design's coordinates have no unit")
        return np.array({"x": self.x_bounds, "y": self.y_bounds}[axis]) / self.units_per_micron


def to_rules(format: str, metric: Metric, geometry: Geometry) -> Rules:
    """The inverse of `from_options`, for a contest format."""
    xs, ys = geometry.x_bounds, geometry.y_bounds
    options: dict[str, Any] = {"overflow_weights": (1.0,) * len(metric.levels), **vars(metric)}
    options |= {"wire_cost": float(metric.wire_cost), "via_cost": float(metric.via_cost)}
    options.pop("via_demand", None)
    return Rules(format, **options, origin=(xs[0], ys[0]), tile=(xs[1] - xs[0], ys[1] - ys[0]))


def stored_options(format: str, metric: Metric, geometry: Geometry) -> dict[str, Any]:
    """The options from which `from_options` builds this metric and geometry, with the format."""
    if format != "lefdef":
        return vars(to_rules(format, metric, geometry))
    return {"format": format, "via_cost": metric.via_cost, "via_demand": metric.via_demand, **vars(geometry)}


def from_options(
    format: str, given: dict[str, Any], shape: tuple[int, ...], directions: str
) -> tuple[Metric, Geometry]:
    """The metric and the geometry of a design."""
    check_choice("format", format, _FORMAT_OPTIONS)
    chip = {name: given[name] for name in _CHIP_OPTIONS if name in given and format == "lefdef"}
    options = _checked_options(format, {name: value for name, value in given.items() if name not in chip}, shape)
    if format == "ibm" and sorted(directions) != ["x", "y"]:
        raise InputError(f"directions is {directions!r}, but the ibm format has one layer along x and one along y")
    if format == "ispd2024" and (directions[0] != "-" or "-" in directions[1:]):
        raise InputError(f"directions is {directions!r}, but in the ispd2024 format layer 0 alone has no wires")
    axes = zip(options.pop("origin"), options.pop("tile"), shape[1:], strict=True)
    xs, ys = (tuple(range(origin, origin + (cells + 1) * tile, tile)) for origin, tile, cells in axes)
    geometry = Geometry(tuple(f"metal{level + 1}" for level in options["levels"]), xs, ys)
    if format == "ispd2024":
        return CongestionCost(**options), geometry
    del options["overflow_weights"]
    if format == "lefdef":
        check_choice("via_demand", chip.setdefault("via_demand", False), (False, True))
        options["via_demand"] = bool(chip.pop("via_demand"))
        geometry = _checked_geometry(vars(geometry) | chip, shape)
    return OverflowLimit(int(options.pop("wire_cost")), int(options.pop("via_cost")), **options), geometry


def _checked_geometry(given: dict[str, Any], shape: tuple[int, ...]) -> Geometry:
    names = tuple(given["layer_names"])
    if not all(isinstance(name, str) and name.split() == [name] for name in names) or len(set(names)) != shape[0]:
        raise InputError(f"layer_names is {names!r}; it needs a word of its own for each of the {shape[0]} layers")
    bounds = []
    for name, cells in (("x_bounds", shape[1]), ("y_bounds", shape[2])):
        values = to_host(as_array(given[name], name))
        if values.dtype.kind not in "iu" or values.shape != (cells + 1,) or (values[1:] <= values[:-1]).any():
            raise InputError(f"{name} must be {cells + 1:,} rising integers")
        bounds.append(tuple(values.tolist()))
    macros = to_host(as_array(given["macros"], "macros"))
    if macros.size and (macros.dtype.kind not in "iu" or macros.shape[1:] != (4,)):
        raise InputError("macros must be integer rows of x0, y0, x1, y1")
    units = given["units_per_micron"]
    units = None if units is None else check_integer("units_per_micron", units, 1, INT32_MAX)
    return Geometry(names, bounds[0], bounds[1], units, tuple(map(tuple, macros.tolist())))


def _checked_options(format: str, given: dict[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    layers, width, height = shape
    most = float(INT32_MAX)
    # Each option's default, count, range and type.
    known: dict[str, tuple[Any, int | None, float, float, type]] = {
        "wire_cost": (1, None, 0, most, float),
        "via_cost": (int(format != "ibm"), None, 0, most, int if format == "lefdef" else float),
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
