from gpuflow.data.cost_grid import CostGrid
from gpuflow.data.design import Design
from gpuflow.data.nets import Nets
from gpuflow.data.routes import Routes
from gpuflow.stages import plot_routes as _plot_routes  # noqa: F401 (registers its drawing)
from gpuflow.stages import verify_routes as _verify_routes  # noqa: F401 (registers its proof)
from gpuflow.stages.maze import maze_route
from gpuflow.stages.plot import plot
from gpuflow.stages.route import read_design, route, write_routes

__all__ = ["CostGrid", "Design", "Nets", "Routes", "maze_route", "plot", "read_design", "route", "write_routes"]
