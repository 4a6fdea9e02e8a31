"""Composable GPU stages for graphs, point sets and chip routing, run in batches by dask."""

from gpuflow._exports_ingest import *  # noqa: F403
from gpuflow._exports_route import *  # noqa: F403
from gpuflow.data.block_form import BlockForm
from gpuflow.data.coloring import Coloring
from gpuflow.data.graph import Graph
from gpuflow.data.matching import Matching
from gpuflow.data.packed import PackedGraph
from gpuflow.data.permutation import Permutation
from gpuflow.data.vertex_cover import VertexCover
from gpuflow.engine.cluster import cluster
from gpuflow.engine.results import Failure, Results
from gpuflow.engine.stage import Pipeline, Stage, pipeline, stage
from gpuflow.errors import GpuflowError, InputError, VerificationError, WiringError
from gpuflow.stages import verify_color as _verify_color  # noqa: F401 (registers its proof)
from gpuflow.stages import verify_match as _verify_match  # noqa: F401 (registers its proofs)
from gpuflow.stages import verify_order as _verify_order  # noqa: F401 (registers its proofs)
from gpuflow.stages.biadjacency import biadjacency
from gpuflow.stages.color import color
from gpuflow.stages.color_columns import color_columns, recover_jacobian
from gpuflow.stages.graph_files import read_graph, write_graph
from gpuflow.stages.hilbert import hilbert_decode, hilbert_encode, hilbert_order, morton_decode, morton_encode
from gpuflow.stages.hilbert_sort import hilbert_sort
from gpuflow.stages.match import dulmage_mendelsohn, match, vertex_cover
from gpuflow.stages.pack import pack, unpack
from gpuflow.stages.point_files import read_points
from gpuflow.stages.reorder import reorder
from gpuflow.stages.report import summarize, write_parquet
from gpuflow.stages.simplify import simplify, transpose
from gpuflow.stages.verify import verify

__version__ = "0.1.0"

__all__ = [
    "BlockForm",
    "Coloring",
    "Failure",
    "GpuflowError",
    "Graph",
    "InputError",
    "Matching",
    "PackedGraph",
    "Permutation",
    "Pipeline",
    "Results",
    "Stage",
    "VerificationError",
    "VertexCover",
    "WiringError",
    "biadjacency",
    "cluster",
    "color",
    "color_columns",
    "dulmage_mendelsohn",
    "hilbert_decode",
    "hilbert_encode",
    "hilbert_order",
    "hilbert_sort",
    "match",
    "morton_decode",
    "morton_encode",
    "pack",
    "pipeline",
    "read_graph",
    "read_points",
    "recover_jacobian",
    "reorder",
    "simplify",
    "stage",
    "summarize",
    "transpose",
    "unpack",
    "verify",
    "vertex_cover",
    "write_graph",
    "write_parquet",
]
