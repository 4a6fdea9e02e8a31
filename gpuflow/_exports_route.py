from gpuflow.data.cost_grid import CostGrid
from gpuflow.data.nets import Nets
from gpuflow.data.routes import Routes
from gpuflow.stages import verify_routes as _verify_routes  # noqa: F401 (registers its proof)
from gpuflow.stages.maze import maze_route

__all__ = ["CostGrid", "Nets", "Routes", "maze_route"]
