"""The LEF files of a design, joined, and in database units."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuflow.errors import InputError
from gpuflow.formats.designs.lefdef.lef_file import Layer, Lef, Macro
from gpuflow.formats.designs.lefdef.shapes import Shapes, grown, shift
from gpuflow.formats.designs.words import MAX_COORDINATE, Source, quoted
from gpuflow.kernels.runtime.arrays import Array

NOT_ROUTING = -1
"""The level of a cut layer, a well or the like."""


class Master(NamedTuple):
    """A macro with the lower left corner of its box at the origin. Shapes are rows of `level, x0, y0, x1, y1`."""

    name: str
    is_block: bool
    size: tuple[int, int]
    pins: dict[str, Array]
    obstructions: Array


class Library:
    def __init__(self, lefs: Sequence[Lef], def_units: int, design_path: str) -> None:
        self._lefs = lefs
        # A cell library may repeat some layers, so the order of the stack is that of the file with the most.
        ranked = sorted(lefs, key=lambda lef: -sum(layer.is_routing for layer in lef.layers.values()))
        defined: dict[str, Layer] = {}
        for lef in ranked:
            for name, layer in lef.layers.items():
                if defined.setdefault(name, layer) is layer and layer.is_routing and layer.width <= 0:
                    cause = f"the routing layer {quoted(name)} has no WIDTH above 0; is a ';' missing before it?"
                    raise lef.source.fault(layer.position, cause)
        self.layers = [layer for layer in defined.values() if layer.is_routing]
        """The routing layers, from the bottom. A position in this list is a level."""
        if not self.layers:
            given = ", ".join(lef.source.path for lef in lefs)
            cause = f"there is no LAYER of TYPE ROUTING in {given}" if lefs else "no LEF file was given"
            raise InputError(f"{design_path}: the technology LEF is missing: {cause}")
        # Cell libraries draw outlines on OVERLAP, whether or not the technology defines it.
        self.levels = dict.fromkeys([*defined, "OVERLAP"], NOT_ROUTING)
        self.levels |= {layer.name: level for level, layer in enumerate(self.layers)}
        self.vias = {name: via for lef in ranked[::-1] for name, via in lef.vias.items()}
        # OpenROAD converts a DEF file to the technology's units where those are finer, and reads guides in them.
        units = ranked[0].units or def_units
        self.def_scale = units // def_units if units > def_units and units % def_units == 0 else 1
        """The database units in one unit of the DEF file."""
        self.units = def_units * self.def_scale
        """Database units to the micron."""
        if self.def_scale > 1:
            found = f"it has {def_units} units to the micron, and {ranked[0].source.path} has {units}"
            warnings.warn(f"{design_path}: {found}; guides and locations are in the latter", stacklevel=2)

    def scaled(self, microns: float) -> int:
        return max(min(round(microns * self.units), MAX_COORDINATE), -MAX_COORDINATE)

    def from_def(self, x: float, y: float) -> tuple[int, int]:
        return round(x * self.def_scale), round(y * self.def_scale)

    def level_of(self, layer: str, source: Source, position: int) -> int:
        if layer not in self.levels:
            raise source.fault(position, f"unknown layer {quoted(layer)}: no LEF file defines it")
        return self.levels[layer]

    def rows_of(self, shapes: Shapes) -> Array:
        """The rectangles on routing layers, as int64 rows of `level, x0, y0, x1, y1`."""
        scale, found = self.units if shapes.in_microns else self.def_scale, []
        for patch in shapes.patches:
            if (level := self.level_of(patch.layer, shapes.source, patch.position)) != NOT_ROUTING:
                paths = [grown(line, self.layers[level].width / 2) for line in patch.center_lines]
                found += [(level, *box) for box in patch.boxes + paths]
        rows = np.rint(np.array(found, np.float64).reshape(-1, 5) * (1, scale, scale, scale, scale))
        parts = [rows.clip(-MAX_COORDINATE, MAX_COORDINATE).astype(np.int64)]
        for name, position, (x, y) in shapes.vias:
            if name not in self.vias or self.vias[name].vias:
                raise shapes.source.fault(position, f"unknown via {quoted(name)}")
            parts.append(shift(self.rows_of(self.vias[name]), round(x * scale), round(y * scale)))
        return np.concatenate(parts) if shapes.vias else parts[0]

    def master(self, name: str) -> Master | None:
        """The first definition of a macro, if there is one."""
        found = [(lef.source.path, self._master(name, lef.macro(name))) for lef in self._lefs if name in lef.macros]
        for path, other in found[1:]:
            if _outline(other) != _outline(found[0][1]):
                warnings.warn(f"{found[0][0]} and {path} differ on the macro {name}; the first counts", stacklevel=2)
        return found[0][1] if found else None

    def _master(self, name: str, macro: Macro) -> Master:
        if macro.size is None:
            raise macro.obstructions.source.fault(macro.position, f"the macro {quoted(name)} has no SIZE")
        x, y, width, height = map(self.scaled, (*macro.origin, *macro.size))
        pins = {pin: shift(self.rows_of(shapes), x, y) for pin, shapes in macro.pins.items()}
        return Master(name, macro.is_block, (width, height), pins, shift(self.rows_of(macro.obstructions), x, y))


def _outline(master: Master) -> object:
    return master.size, master.obstructions.tolist(), {pin: rows.tolist() for pin, rows in master.pins.items()}
