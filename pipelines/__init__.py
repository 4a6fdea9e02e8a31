"""Ready-made pipelines. They hold wiring only, so each can serve as an example."""

from gpuflow.pipelines.analyze_matrix import analyze_matrix
from gpuflow.pipelines.prepare_mesh import prepare_mesh
from gpuflow.pipelines.route_design import route_design
from gpuflow.pipelines.serialize_points import serialize_points
from gpuflow.pipelines.survey import survey

__all__ = ["analyze_matrix", "prepare_mesh", "route_design", "serialize_points", "survey"]
