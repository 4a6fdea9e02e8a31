"""Turning LEF files and a placed DEF file into a routing problem."""

import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gpuflow.data.checks import check_integer
from gpuflow.data.design import CheckedNames, Design
from gpuflow.data.device import Device
from gpuflow.data.nets import Nets
from gpuflow.data.placement import Placement
from gpuflow.errors import InputError
from gpuflow.formats.designs.lefdef import netlist, tracks
from gpuflow.formats.designs.lefdef.components import Components, read_components
from gpuflow.formats.designs.lefdef.def_file import DefFile, IoPin
from gpuflow.formats.designs.lefdef.lef_file import read_lef
from gpuflow.formats.designs.lefdef.library import Library
from gpuflow.formats.designs.lefdef.options import Options, checked_regions, layer_range, shares_withheld, withhold
from gpuflow.formats.designs.lefdef.shapes import Box, Point, bounding_box, polygon_boxes
from gpuflow.formats.designs.lefdef.tracks import Obstacles
from gpuflow.formats.designs.lefdef.wiring import Wiring, WiringReader
from gpuflow.formats.designs.words import quoted
from gpuflow.formats.files import PathLike
from gpuflow.kernels.maze.jobs import MAX_LAYERS, SIDE_BITS
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array
from gpuflow.kernels.runtime.threads import thread_count

_MAX_THREADS = 8


def read(def_path: PathLike, lef_paths: Sequence[PathLike], options: Options, device: Device) -> Design:
    with ThreadPoolExecutor(min(thread_count(), _MAX_THREADS), "gpuflow-design") as pool:
        scanning = pool.submit(DefFile, def_path)
        lefs = [read_lef(path) for path in lef_paths]
        file = scanning.result()
        library = Library(lefs, file.units(), os.fspath(def_path))
        library.vias |= file.vias()
        grid = _Grid(file, library, options)
        components, io_pins, items = read_components(file, library), file.io_pins(library), netlist.net_items(file)
        wires, special = WiringReader(file, library), file.items("SPECIALNETS")
        wiring = [wires.read(items, special=False), wires.read(special, special=True)]
        terminals = netlist.read_terminals(file, items, components, io_pins)
        is_special = np.isin(file.words.ids[items.begins + 1], file.words.ids[special.begins + 1])
        needs_wires = (np.bincount(terminals.nets, minlength=len(is_special)) > 1) & ~wiring[0].is_wired
        is_routed = needs_wires & ~is_special
        if (needs_wires & is_special).any():
            names = ", ".join(map(file.words.text, items.begins[needs_wires & is_special][:5] + 1))
            warnings.warn(f"{os.fspath(def_path)}: nets that are also special get no guides: {names}", stacklevel=2)
        routed = terminals.where(is_routed[terminals.nets])

        reached = set(file.words.texts(file.words.ids[routed.positions[routed.components == netlist.IO]]))
        idle_pins = [pin for name, pin in io_pins.items() if name not in reached]
        obstacles = _obstacles(file, library, components, idle_pins, wiring, wires.pads)
        counting = {level: pool.submit(grid.capacity_of, level, obstacles) for level in grid.wired_levels}
        points = netlist.access_points(file, terminals, is_routed[terminals.nets], components, io_pins, grid.top)
        _warn_of_pins_outside(file, grid.die, components, routed, [io_pins[name] for name in reached])
        points, pins = netlist.in_gcells(points, grid.bounds)
        capacity = grid.empty_capacity(max(grid.top, int(points.levels.max(initial=0))) + 1)
        for level, counted in counting.items():
            capacity[level] = counted.result()

    owners, is_clock = routed.components[points.terminals], netlist.clock_nets(file, items)[is_routed]
    directions = "".join(grid.direction_of(level) for level in range(len(capacity)))
    _add_exits_of_blocks(capacity, directions, components, owners, points, pins)
    if options.clock_layers is not None and not is_clock.any():
        warnings.warn(f"{os.fspath(def_path)}: no net to route has USE CLOCK, so clock_layers is unused", stacklevel=2)
    locations = components.boxes[:, :2]
    offsets = np.column_stack([points.x, points.y]) - np.vstack([locations, (0, 0)])[owners]
    firsts = np.searchsorted(routed.nets[points.terminals], np.append(np.flatnonzero(is_routed), len(is_routed)))
    return Design(
        capacity,
        directions,
        Nets(firsts, pins, groups=points.terminals.astype(np.int32), device=device),
        format="lefdef",
        names=CheckedNames(file.words.names(items.begins[is_routed] + 1)),
        net_layers=np.array([(each[0], each[-1]) for each in (grid.signals, grid.clocks)])[is_clock.astype(np.intp)],
        skipped=file.words.names(np.concatenate([items.begins[~is_routed & ~is_special], special.begins]) + 1),
        placement=Placement(file.words.names(components.positions), locations, owners, offsets, device=device),
        device=device,
        via_cost=options.via_cost,
        via_demand=options.via_demand,
        layer_names=[layer.name for layer in library.layers[: len(capacity)]],
        x_bounds=grid.bounds[0],
        y_bounds=grid.bounds[1],
        units_per_micron=library.units,
        macros=components.boxes[components.are_blocks()],
    )


class _Grid:
    """The gcells and the layers of a design, as its files and the options decide them."""

    def __init__(self, file: DefFile, library: Library, options: Options) -> None:
        self._library, self._path, self.die = library, file.words.source.path, bounding_box(file.die(library))
        names = [layer.name for layer in library.layers]
        self._patterns = self._track_patterns(file)
        self._shares, self._regions = (
            shares_withheld(options.adjustment, names),
            checked_regions(options.regions, names),
        )
        self.signals = (
            self._default_levels() if options.layers is None else layer_range("layers", options.layers, names)
        )
        self.clocks = self.signals
        if options.clock_layers is not None:
            self.clocks = layer_range("clock_layers", options.clock_layers, names)
        self.top = max(self.signals[-1], self.clocks[-1])
        self.wired_levels = [level for level in sorted({*self.signals, *self.clocks}) if self._patterns[level]]
        if not self.wired_levels:
            raise InputError(f"{self._path}: none of the allowed layers has tracks")
        side = tracks.gcell_side(self._patterns, self.top)
        x0, y0, x1, y1 = map(int, self.die)
        width, height = (x1 - x0) // side, (y1 - y0) // side
        if max(width, height) > 1 << SIDE_BITS or width * height * (self.top + 1) > INT32_MAX:
            limits = f"{1 << SIDE_BITS:,} a side and {INT32_MAX:,} on all layers"
            raise InputError(f"{self._path}: the die has {width:,} by {height:,} gcells; the limits are {limits}")
        self.bounds = tracks.gcell_bounds(x0, x1, side), tracks.gcell_bounds(y0, y1, side)
        for kind, levels in (("layers", self.signals), ("clock_layers", self.clocks)):
            usable = {self.direction_of(level) for level in levels if self._shares[level] < 1}
            for letter, word, cells in (("x", "horizontal", width), ("y", "vertical", height)):
                if letter not in usable and cells > 1:
                    span = f"{names[levels[0]]} to {names[levels[-1]]}"
                    raise InputError(f"{self._path}: the {kind} {span} have no {word} tracks")
        self._warn_of_options_without_effect(names)

    def _warn_of_options_without_effect(self, names: list[str]) -> None:
        for level in sorted({*self.signals, *self.clocks} - {*self.wired_levels}):
            if self._shares[level] < 1:
                lack = (
                    "no horizontal or vertical DIRECTION"
                    if self._library.layers[level].direction == "-"
                    else "no TRACKS"
                )
                warnings.warn(f"{self._path}: {names[level]} has {lack}, so it gets no wires", stacklevel=2)
        for box, _, _ in self._regions:
            if _misses(self.die, *box * self._library.units):
                warnings.warn(f"{self._path}: the region {box.tolist()}, in microns, is outside the die", stacklevel=2)

    def _track_patterns(self, file: DefFile) -> list[list[range]]:
        patterns = file.tracks(self._library)
        if not any(patterns):
            patterns = tracks.patterns_from_pitches(self._library, self.die)
            if not any(patterns):
                raise InputError(f"{self._path}: there are no TRACKS, and no layer has a PITCH and a DIRECTION")
            warnings.warn(f"{self._path}: there are no TRACKS, so each layer's PITCH gives them", stacklevel=2)
        return patterns

    def _default_levels(self) -> range:
        """All but the first, which holds the cells' own wires, unless the others lack a direction."""
        top = max(level for level, own in enumerate(self._patterns) if own)
        above = {
            layer.direction for layer, own in zip(self._library.layers[1:], self._patterns[1:], strict=True) if own
        }
        return range(int(len(above) == 2), top + 1)

    def direction_of(self, level: int) -> str:
        return self._library.layers[level].direction if level in self.wired_levels else "-"

    def empty_capacity(self, layers: int) -> Array:
        check_integer(f"{self._path}: the number of layers in use", layers, 1, MAX_LAYERS)
        return np.zeros((layers, len(self.bounds[0]) - 1, len(self.bounds[1]) - 1))

    def capacity_of(self, level: int, obstacles: list[Obstacles]) -> Array:
        free = tracks.free_tracks(level, self._library, self._patterns[level], obstacles, self.bounds)
        capacity = withhold(free, self._shares[level])
        for box, levels, share in self._regions:
            if level in levels:
                spans = []
                for axis, (letter, bounds) in enumerate(zip("xy", self.bounds, strict=True)):
                    # An edge reaches from center to center along its layer, and over its gcell across it.
                    limits = (bounds[:-1] + bounds[1:]) / 2 if letter == self.direction_of(level) else bounds
                    low, high = box[axis::2] * self._library.units
                    spans.append(slice(np.searchsorted(limits[1:], low, "right"), np.searchsorted(limits, high)))
                capacity[tuple(spans)] = withhold(capacity[tuple(spans)], share)
        return capacity


def _obstacles(
    file: DefFile,
    library: Library,
    components: Components,
    idle_pins: list[IoPin],
    wiring: list[Wiring],
    pads: list[Array],
) -> list[Obstacles]:
    outside = [(level, *box) for box in _beyond_outline(file.die(library)) for level in range(len(library.layers))]
    loose = [file.blockages(library), np.array(outside, np.int64).reshape(-1, 5), *(pin.rows for pin in idle_pins)]
    masters = [tracks.obstacles_of(master, library) for master in components.masters]
    vias = np.concatenate([each.vias for each in wiring])
    return [
        Obstacles.single(np.concatenate(loose + [each.boxes for each in wiring])),
        Obstacles.repeated(masters, components.master_of, components.orientations, components.origins),
        Obstacles.repeated(pads, vias[:, 0], vias[:, 1], vias[:, 2:]),
    ]


def _misses(die: Box, x0: Array, y0: Array, x1: Array, y1: Array) -> Array:
    """Whether a box, or each of many, lies wholly outside the die."""
    return (x1 < die[0]) | (y1 < die[1]) | (x0 > die[2]) | (y0 > die[3])


def _warn_of_pins_outside(
    file: DefFile, die: Box, components: Components, routed: netlist.Terminals, io_pins: list[IoPin]
) -> None:
    """They are routed to the nearest gcell, which does not cover them."""
    is_outside = np.append(_misses(die, *components.boxes.T), False)
    positions = set(components.positions[routed.components[is_outside[routed.components]]].tolist())
    positions |= {pin.position for pin in io_pins if all(_misses(die, *row[1:]) for row in pin.rows.tolist())}
    if positions:
        more = f", as do {len(positions) - 1:,} more" * (len(positions) > 1)
        cause = f"{quoted(file.words.text(min(positions)))} lies outside the die{more}; guides end at the die's edge"
        warnings.warn(str(file.words.fault(min(positions), cause)), stacklevel=2)


def _beyond_outline(die: list[Point]) -> list[Box]:
    """What a die that is a polygon leaves of its bounding box."""
    x0, y0, x1, y1 = bounding_box(die)
    return polygon_boxes(die, [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]) if len(die) > 3 else []


def _add_exits_of_blocks(
    capacity: Array, directions: str, components: Components, owners: Array, points: netlist.AccessPoints, pins: Array
) -> None:
    """Give each pin of a block a track on the edge towards the block's nearer side, which its own shapes may close."""
    is_first = np.diff(points.terminals, prepend=-1) != 0
    rows = np.flatnonzero(np.append(components.are_blocks(), False)[owners] & is_first)
    for axis, (letter, places) in enumerate((("x", points.x), ("y", points.y))):
        own = rows[np.array([each == letter for each in directions])[pins[rows, 0]]]
        edges, boxes = pins[own], components.boxes[owners[own]]
        edges[:, 1 + axis] -= 2 * places[own] < boxes[:, axis] + boxes[:, axis + 2]
        exists = (edges[:, 1 + axis] >= 0) & (edges[:, 1 + axis] < capacity.shape[1 + axis] - 1)
        np.add.at(capacity, tuple(edges[exists].T), 1)
