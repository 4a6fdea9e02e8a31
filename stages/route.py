"""Global routing: reading a design, routing it, and writing the solution."""

from collections.abc import Callable

from gpuflow.data.checks import check_choice, check_integer
from gpuflow.data.design import Design
from gpuflow.data.device import resolve_device, to_device
from gpuflow.data.routes import Routes
from gpuflow.engine.trace.stage import stage
from gpuflow.errors import GpuflowError
from gpuflow.formats.files import PathLike
from gpuflow.kernels.maze.jobs import SCRATCH_BYTES
from gpuflow.kernels.route.negotiate import Round, solve
from gpuflow.kernels.route.router import Problem
from gpuflow.kernels.route.subnets import choose_points, make_subnets
from gpuflow.kernels.runtime.arrays import to_host
from gpuflow.stages.graph_files import PathT


@stage
def read_design(*paths: PathLike, device: str | None = None) -> Design:
    r"""Read one ISPD 2007/2008 `.gr` file, one ISPD98 "ibm" file, or an ISPD 2024 `.cap` and `.net` file.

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
    from gpuflow.formats.designs import reader as designs

    return designs.read(paths, resolve_device(device))


@stage
def route(
    design: Design,
    *,
    effort: int = 1,
    scratch_bytes: int = SCRATCH_BYTES,
    progress: Callable[[Round], object] | None = None,
) -> Routes:
    """Connect every net, for the best score under the design's metric.

    Effort 0 lays patterns only, which estimates congestion quickly. 1 negotiates overflow away and recovers length, and
    2 does so more slowly for a better score. Overflow that cannot be avoided is left and reported. `progress` is called
    after each round with its `name`, `total_overflow`, `max_overflow`, `score` and the `seconds` so far.
    `scratch_bytes` is as for `maze_route`.

    Complexity: a pass of patterns is linear in the grid, and in the trees' length times the layers, after Steiner trees
    that are quadratic in up to 128 pins. Each later round sorts the routes' steps, and runs one maze search, within a
    window, for each branch that it reroutes. There are at most 120 rounds of negotiation, or 300 at effort 2.

    >>> import numpy as np
    >>> import gpuflow as gf
    >>> nets = gf.Nets([0, 2, 4, 6], [(0, 0, 1), (0, 3, 1)] * 3)
    >>> routes = gf.route(gf.Design(np.full((2, 4, 3), 2), "xy", nets))  # Two tracks, so the third net takes a detour.
    >>> routes.total_overflow, routes.wirelength
    (0.0, 11)
    """
    check_choice("effort", effort, (0, 1, 2))
    scratch_bytes = check_integer("scratch_bytes", scratch_bytes, 1, 2**63 - 1)
    pins, offsets = design.nets.pins, design.nets.offsets
    try:
        if design.nets.groups is not None and len(pins):
            nets = design.nets._netlist()
            pins, offsets = (to_device(each, design.device) for each in (choose_points(nets), nets.offsets))
        subnets = make_subnets(pins, offsets, design.shape)
        problem = Problem(design.capacity, design.directions, design.net_widths, design.metric, subnets)
        segments, demand = solve(problem, int(effort), scratch_bytes, progress)
        costs = design.metric.net_costs(segments, len(design.nets))
    except MemoryError as error:
        # Keep it a MemoryError, so that a batch retries the design with no other item on the GPU.
        size = f"{design.capacity.size:,} cells and {len(design.nets):,} nets"
        raise _OutOfMemory(f"there is too little memory on device {design.device!r} to route {size}: {error}") from None
    return Routes._assemble(segments=segments, costs=costs, design=design, demand=demand)


@stage
def write_routes(routes: Routes, path: PathT, *, format: str | None = None) -> PathT:
    """Write the result of `route` as a solution file. Returns `path`.

    `format` is `"ispd2008"`, `"ibm"` (the same syntax) or `"ispd2024"`; by default that of the design.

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

    solutions.write(routes._design("solution syntax"), to_host(routes.segments), path, format)
    return path


class _OutOfMemory(GpuflowError, MemoryError):
    pass
