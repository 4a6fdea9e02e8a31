"""The placed instances of a DEF file."""

from typing import NamedTuple

import numpy as np

from gpuflow.data.checks import first_true
from gpuflow.formats.designs.lefdef.def_file import DefFile, Key
from gpuflow.formats.designs.lefdef.library import Library, Master
from gpuflow.formats.designs.lefdef.shapes import turn
from gpuflow.formats.designs.words import quoted
from gpuflow.kernels.runtime.arrays import Array


class Components(NamedTuple):
    masters: list[Master]
    """Those that are in use."""
    positions: Array
    """Of each component's name in the file."""
    master_of: Array
    orientations: Array
    boxes: Array
    """Rows of `x0, y0, x1, y1`. The first corner is the component's location."""
    origins: Array
    """Where the origin of each component's master lies after turning."""

    def are_blocks(self) -> Array:
        return np.array([master.is_block for master in self.masters], np.bool_)[self.master_of]


def read_components(file: DefFile, library: Library) -> Components:
    words, items = file.words, file.items("COMPONENTS")
    words.require(items.ends > items.begins + 2, items.ends, "the name of a master")
    _, firsts, master_of = np.unique(words.ids[items.begins + 2], return_index=True, return_inverse=True)
    masters = []
    for position in items.begins[firsts] + 2:
        if (master := library.master(words.text(position))) is None:
            raise words.fault(position, f"unknown master {quoted(words.text(position))}: no LEF file defines it")
        masters.append(master)

    options = file.find(items, Key.PLUS) + 1
    statuses = options[(file.keys[options] >= Key.PLACED) & (file.keys[options] <= Key.COVER)]
    at = np.zeros(len(items.begins), np.int64)
    at[items.owners(statuses)] = statuses
    if not at.all():
        name, others = items.begins[first_true(at == 0)] + 1, int((at == 0).sum()) - 1
        more = f", nor are {others:,} more" if others else ""
        raise words.fault(name, f"the instance {quoted(words.text(name))} is not placed{more}")
    file.require(at + 1, Key.OPEN, "a location as '( x y )'")
    file.require(at + 4, Key.CLOSE, "a location as '( x y )'")
    locations, orientations = words.integers(at[:, None] + (2, 3)).astype(np.int64), file.keys[at + 5]
    locations *= library.def_scale
    words.require(orientations <= Key.FE, at + 5, "an orientation")

    sizes = np.array([(0, 0, 0, *master.size) for master in masters], np.int64).reshape(-1, 5)
    turned = turn(sizes[master_of], orientations)[:, 1:]
    origins = locations - turned[:, :2]
    return Components(masters, items.begins + 1, master_of, orientations, turned + np.tile(origins, 2), origins)
