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
from gpuflow.kernels.route.metric import net_costs
from gpuflow.kernels.route.negotiate import Round, solve
from gpuflow.kernels.route.router import Problem
from gpuflow.kernels.route.subnets import choose_points, make_subnets
from gpuflow.kernels.runtime.arrays import to_host
from gpuflow.stages.graph_files import PathT


@stage
def read_design(*paths: PathLike, device: str | None = None) -> Design:
    """Read one ISPD 2007/2008 `.gr` file, one ISPD98 "ibm" file, or an ISPD 2024 `.cap` and `.net` file."""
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
    """Connect every net, for the best score under the metric of the design's format.

    Effort 0 lays patterns only, which estimates congestion quickly. 1 negotiates overflow away and recovers length, and
    2 does so more slowly for a better score. Overflow that cannot be avoided is left and reported. `progress` is called
    after each round with its `name`, `total_overflow`, `max_overflow`, `score` and the `seconds` so far.
    `scratch_bytes` is as for `maze_route`.
    """
    check_choice("effort", effort, (0, 1, 2))
    scratch_bytes = check_integer("scratch_bytes", scratch_bytes, 1, 2**63 - 1)
    pins, offsets = design.nets.pins, design.nets.offsets
    try:
        if design.nets.groups is not None and len(pins):
            nets = design.nets._netlist()
            pins, offsets = (to_device(each, design.device) for each in (choose_points(nets), nets.offsets))
        subnets = make_subnets(pins, offsets, design.shape)
        problem = Problem(design.capacity, design.directions, design.net_widths, design.rules, subnets)
        segments, demand = solve(problem, int(effort), scratch_bytes, progress)
        costs = net_costs(segments, design.rules, len(design.nets))
    except MemoryError as error:
        # Still a MemoryError, so that a batch can run the design again with the GPU to itself.
        size = f"{design.capacity.size:,} cells and {len(design.nets):,} nets"
        raise _OutOfMemory(f"there is too little memory on device {design.device!r} to route {size}: {error}") from None
    return Routes._assemble(segments=segments, costs=costs, design=design, demand=demand)


@stage
def write_routes(routes: Routes, path: PathT) -> PathT:
    """Write the result of `route` in the solution syntax of its design's format. Returns `path`."""
    from gpuflow.formats.designs import solutions

    solutions.write(routes._design("solution syntax"), to_host(routes.segments), path)
    return path


class _OutOfMemory(GpuflowError, MemoryError):
    pass
