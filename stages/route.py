"""Global routing: reading a design, routing it, and writing the solution."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gpuflow.data.checks import check_choice, check_integer
from gpuflow.data.design import Design
from gpuflow.data.device import resolve_device
from gpuflow.data.guides import Guides
from gpuflow.data.routes import Routes
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import GpuflowError, InputError
from gpuflow.formats.designs.kinds import is_lefdef, split_lefdef
from gpuflow.formats.files import PathLike
from gpuflow.kernels.maze.jobs import SCRATCH_BYTES
from gpuflow.kernels.route.coverage import Pins
from gpuflow.kernels.route.negotiate import Round
from gpuflow.kernels.route.partial import Task, route_all
from gpuflow.stages.graph_files import PathT
from gpuflow.stages.route_start import start_from


@stage
def read_design(
    *paths: PathLike,
    layers: Sequence[str] | None = None,
    clock_layers: Sequence[str] | None = None,
    adjustment: float | Mapping[Any, float] = 0.0,
    regions: Sequence[Sequence[Any]] = (),
    via_cost: int = 1,
    via_demand: bool = False,
    device: str | None = None,
) -> Design:
    r"""Read LEF files and a placed DEF file, in any order, or the files of a routing contest.

    Those are one ISPD 2007/2008 `.gr` file, one ISPD98 "ibm" file, or an ISPD 2024 `.cap` and `.net` file.

    The options before `device` are for LEF and DEF. `layers` and `clock_layers` name the lowest and the highest layer
    for wires. `adjustment` is the share of tracks withheld: one number, or a dict by layer, in which `"*"` stands for
    the others. Each of `regions`, `(x0, y0, x1, y1, layer, adjustment)` in microns, withholds a share of the rest.
    A via costs as much as `via_cost` gcells of wire. With `via_demand`, one that passes through a layer takes a track.

    Complexity: linear in the size of the files and of the grid, on the host.

    >>> import pathlib, tempfile
    >>> import gpuflow as gf
    >>> text = "grid 4 3\nvertical capacity 2\nhorizontal capacity 2\nnum net 1\nclk 0 2\n0 1\n3 1\n"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "case.txt").write_text(text)
    ...     design = gf.read_design(f"{folder}/case.txt")
    >>> design.format, design.shape, design.names.to_pylist()
    ('ibm', (2, 4, 3), ['clk'])
    """
    from gpuflow.formats.designs import reader as contests
    from gpuflow.formats.designs.lefdef import reader as lefdef
    from gpuflow.formats.designs.lefdef.options import Options

    options = Options(layers, clock_layers, adjustment, tuple(regions), via_cost, via_demand)
    if not is_lefdef(paths):
        for name, default in Options._field_defaults.items():
            if getattr(options, name) != default:
                raise InputError(f"{name} is an option for LEF and DEF files, but got {list(map(str, paths))}")
        return contests.read(paths, resolve_device(device))
    defs, lefs = split_lefdef(paths)
    if len(defs) > 1:
        raise InputError(f"a design has one DEF file, but got {list(map(str, defs))}")
    return lefdef.read(defs[0], lefs, options, resolve_device(device))


@stage
def read_guides(path: PathLike, *, device: str | None = None) -> Guides:
    r"""Read a guide file, for `verify(design, guides)` or `route(design, start=guides)`.

    Complexity: that of sorting the rectangles, on the host.

    >>> import pathlib, tempfile
    >>> import gpuflow as gf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "top.guide").write_text("clk\n(\n0 0 6000 3000 met1\n)\n")
    ...     gf.read_guides(f"{folder}/top.guide").to_arrow().to_pylist()
    [{'net': 'clk', 'layer': 'met1', 'x0': 0, 'y0': 0, 'x1': 6000, 'y1': 3000}]
    """
    from gpuflow.formats.designs import guide_file

    return guide_file.read(path, resolve_device(device))


@stage
def route(
    design: Design,
    *,
    start: Routes | Guides | PathLike | None = None,
    effort: int = 1,
    scratch_bytes: int = SCRATCH_BYTES,
    progress: Callable[[Round], object] | None = None,
) -> Routes:
    """Connect every net, for the best score under the design's metric.

    Effort 0 lays patterns only, which estimates congestion quickly. 1 negotiates overflow away and recovers length, and
    2 does so more slowly for a better score. Overflow that cannot be avoided is left and reported. `progress` is called
    after each round with its `name`, `total_overflow`, `max_overflow`, `score` and the `seconds` so far.
    `scratch_bytes` is as for `maze_route`.

    `start` is an earlier solution on the same grid: routes, guides, or the path of a guide file. Nets are matched by
    name, and one whose route still connects its pins keeps it, unless new overflow forces it to move.

    Complexity: a pass of patterns is linear in the grid, and in the trees' length times the layers, after Steiner trees
    that are quadratic in up to 128 pins. Each later round sorts the routes' steps, and runs one maze search, within a
    window, for each branch that it reroutes. Rounds go on until they stop gaining.

    >>> import numpy as np
    >>> import gpuflow as gf
    >>> nets = gf.Nets([0, 2, 4, 6], [(0, 0, 1), (0, 3, 1)] * 3)
    >>> routes = gf.route(gf.Design(np.full((2, 4, 3), 2), "xy", nets))  # Two tracks, so the third net takes a detour.
    >>> routes.total_overflow, routes.wirelength
    (0.0, 11)
    """
    check_choice("effort", effort, (0, 1, 2))
    scratch_bytes = check_integer("scratch_bytes", scratch_bytes, 1, 2**63 - 1)
    pins = Pins(design.nets.pins, design.nets.offsets, design.nets.groups)
    task = Task(design.capacity, design.directions, design.net_widths, design.metric, pins, design.net_layers)
    try:
        earlier = None if start is None else start_from(start, design)
        segments, demand = route_all(task, earlier, int(effort), scratch_bytes, progress)
        costs = design.metric.net_costs(segments, len(design.nets))
    except MemoryError as error:
        # Keep it a MemoryError, so that a batch retries the design with no other item on the GPU.
        size = f"{design.capacity.size:,} cells and {len(design.nets):,} nets"
        raise _OutOfMemory(f"there is too little memory on device {design.device!r} to route {size}: {error}") from None
    return Routes._assemble(segments=segments, costs=costs, design=design, demand=demand)


@stage
def write_routes(routes: Routes, path: PathT, *, format: str | None = None) -> PathT:
    """Write the result of `route` as a solution file. Returns `path`.

    `format` is `"guide"`, `"ispd2008"`, `"ibm"` (the same syntax) or `"ispd2024"`. By default it is that of the design,
    and guides for one from LEF and DEF.

    Complexity: linear in the nets and segments, on the host.

    >>> import pathlib, tempfile
    >>> import numpy as np
    >>> import gpuflow as gf
    >>> routes = gf.route(gf.Design(np.ones((2, 4, 3)), "xy", gf.Nets([0, 2], [(0, 0, 1), (0, 3, 1)])))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     print(gf.write_routes(routes, pathlib.Path(folder, "case.out")).read_text(), end="")
    net0 0
    (0,1,1)-(3,1,1)
    !
    """
    from gpuflow.formats.designs import solutions

    solutions.write(routes._design("solution syntax"), routes.segments, path, format)
    return path


class _OutOfMemory(GpuflowError, MemoryError):
    pass
