"""Turning an earlier solution into the start of a new one."""

from gpuflow.data.design import Design
from gpuflow.data.guides import Guides
from gpuflow.data.routes import Routes
from gpuflow.errors import InputError
from gpuflow.formats.files import PathLike
from gpuflow.kernels.route.coverage import rectangle_steps, segment_steps
from gpuflow.kernels.route.partial import Start
from gpuflow.kernels.runtime.arrays import Array, histogram, namespace


def start_from(earlier: Routes | Guides | PathLike, design: Design) -> Start:
    from gpuflow.formats.designs import guide_file

    if isinstance(earlier, Routes):
        return _from_routes(earlier.to(design.device), design)
    guides = earlier.to(design.device) if isinstance(earlier, Guides) else guide_file.read(earlier, design.device)
    rows, on_grid = guides._cells_in(design)
    is_line = (rows[:, 2:4] == rows[:, 4:]).any(axis=1)
    if not on_grid.all():
        raise InputError("the guides to start from are not made of this design's gcells")
    if len(rows) and len(design.nets) and not (rows[:, 0] >= 0).any():
        raise InputError("the guides to start from name none of this design's nets")
    return Start(rectangle_steps(_of_whole_nets(rows, is_line & (rows[:, 1] >= 0), design), design.shape), None)


def _from_routes(routes: Routes, design: Design) -> Start:
    old, new = routes._design("nets to match by name").geometry, design.geometry
    layers = min(len(old.layer_names), len(new.layer_names))
    if (old.x_bounds, old.y_bounds, old.layer_names[:layers]) != (new.x_bounds, new.y_bounds, new.layer_names[:layers]):
        raise InputError("the routes to start from were made for another grid")
    segments, overflow = routes.segments.copy(), namespace(design.capacity).zeros(design.shape)
    segments[:, 0] = design._numbers_of(routes._design("names").names)[segments[:, 0]]
    overflow[:layers] = routes.overflow[:layers]
    return Start(segment_steps(_of_whole_nets(segments, segments[:, 4] < layers, design), design.shape), overflow)


def _of_whole_nets(rows: Array, is_usable: Array, design: Design) -> Array:
    """The rows of the design's nets that have only usable ones. The first column is the net, or -1."""
    faults = histogram(rows[:, 0][~is_usable] + 1, len(design.nets) + 1)
    return rows[(rows[:, 0] >= 0) & (faults[rows[:, 0] + 1] == 0)]
