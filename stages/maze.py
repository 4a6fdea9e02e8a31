"""Maze routing on a grid of fixed costs."""

from gpuflow.data.checks import check_integer
from gpuflow.data.cost_grid import CostGrid
from gpuflow.data.nets import Nets
from gpuflow.data.routes import Routes
from gpuflow.engine.trace.stage import stage
from gpuflow.kernels.maze.jobs import SCRATCH_BYTES
from gpuflow.kernels.maze.plan import make_grid, route_nets


@stage
def maze_route(grid: CostGrid, nets: Nets, *, exact: bool = False, scratch_bytes: int = SCRATCH_BYTES) -> Routes:
    """Give each net a cheap tree, by joining the nearest pin again and again. Nets do not affect each other.

    A net is searched near its pins, and further out only if it cannot be connected there. With `exact` every search
    has the whole grid, so a net of two pins gets a cheapest path. Nets that cannot be connected are listed in
    `unrouted`. The work runs where `grid` lives, in `scratch_bytes` of working memory or what the largest net needs.
    """
    scratch_bytes = check_integer("scratch_bytes", scratch_bytes, 1, 2**63 - 1)
    nets = nets.to("cpu")
    nets._check_inside(grid.shape)
    trees = route_nets(make_grid(grid.wire, grid.via, grid.directions), nets._netlist(), exact, scratch_bytes)
    return Routes._assemble(segments=trees.segments, costs=trees.costs)
