"""Composable GPU stages for graphs, point sets and chip routing, run in batches by dask."""

from gpuflow._exports_batch import *  # noqa: F403
from gpuflow._exports_hilbert import *  # noqa: F403
from gpuflow._exports_ingest import *  # noqa: F403
from gpuflow._exports_match import *  # noqa: F403
from gpuflow._exports_route import *  # noqa: F403
from gpuflow.data.coloring import Coloring
from gpuflow.data.graph import Graph
from gpuflow.data.permutation import Permutation
from gpuflow.engine.cluster import cluster
from gpuflow.engine.stage import Pipeline, Stage, pipeline, stage
from gpuflow.errors import GpuflowError, InputError, VerificationError, WiringError
from gpuflow.stages import verify_color as _verify_color  # noqa: F401 (registers its proof)
from gpuflow.stages.color import color
from gpuflow.stages.color_columns import color_columns, recover_jacobian
from gpuflow.stages.graph_files import read_graph, write_graph
from gpuflow.stages.report import summarize, write_parquet
from gpuflow.stages.simplify import simplify, transpose
from gpuflow.stages.verify import verify

__all__ = [
    "Coloring",
    "GpuflowError",
    "Graph",
    "InputError",
    "Permutation",
    "Pipeline",
    "Stage",
    "VerificationError",
    "WiringError",
    "cluster",
    "color",
    "color_columns",
    "pipeline",
    "read_graph",
    "recover_jacobian",
    "simplify",
    "stage",
    "summarize",
    "transpose",
    "verify",
    "write_graph",
    "write_parquet",
]
