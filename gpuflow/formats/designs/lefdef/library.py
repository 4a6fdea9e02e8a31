"""The LEF files of a design, joined, and in the units of its DEF file."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuflow.errors import InputError
from gpuflow.formats.designs.lefdef.lef_file import Layer, Lef, Macro
from gpuflow.formats.designs.lefdef.shapes import Shapes, shift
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
    def __init__(self, lefs: Sequence[Lef], units: int, design_path: str) -> None:
        self.units, self._lefs = units, lefs
        # A cell library may repeat some layers, so the order of the stack is that of the file with the most.
        ranked = sorted(lefs, key=lambda lef: -sum(layer.is_routing for layer in lef.layers.values()))
        defined: dict[str, Layer] = {}
        for lef in ranked:
            defined |= {name: layer for name, layer in lef.layers.items() if name not in defined}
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

    def scaled(self, microns: float) -> int:
        return max(min(round(microns * self.units), MAX_COORDINATE), -MAX_COORDINATE)

    def level_of(self, layer: str, source: Source, position: int) -> int:
        if layer not in self.levels:
            raise source.fault(position, f"unknown layer {quoted(layer)}: no LEF file defines it")
        return self.levels[layer]

    def rows_of(self, shapes: Shapes) -> Array:
        """The rectangles on routing layers, as int64 rows of `level, x0, y0, x1, y1`."""
        scale = self.units if shapes.in_microns else 1
        levels = [self.level_of(patch.layer, shapes.source, patch.position) for patch in shapes.patches]
        found = [
            (level, *box)
            for level, patch in zip(levels, shapes.patches, strict=True)
            if level != NOT_ROUTING
            for box in patch.boxes
        ]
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
