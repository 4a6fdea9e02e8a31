"""Composable GPU stages for graphs, point sets and chip routing, run in batches by dask."""

from gpuflow.data.block_form import BlockForm
from gpuflow.data.coloring import Coloring
from gpuflow.data.components import Components
from gpuflow.data.cost_grid import CostGrid
from gpuflow.data.design import Design
from gpuflow.data.graph import Graph
from gpuflow.data.guides import Guides
from gpuflow.data.matching import Matching
from gpuflow.data.nets import Nets
from gpuflow.data.packed import PackedGraph
from gpuflow.data.partition import Partition
from gpuflow.data.permutation import Permutation
from gpuflow.data.routes import Routes
from gpuflow.data.star_coloring import StarColoring
from gpuflow.data.value import Value
from gpuflow.data.vertex_cover import VertexCover
from gpuflow.data.vertex_order import BandOrder, FillOrder
from gpuflow.data.weighted_matching import WeightedMatching
from gpuflow.engine.batch.results import Failure, Results
from gpuflow.engine.cluster import cluster
from gpuflow.engine.trace.stage import Pipeline, Stage, pipeline, stage
from gpuflow.errors import GpuflowError, InputError, InputWarning, VerificationError, WiringError
from gpuflow.stages import packed_forms as _packed_forms  # noqa: F401
from gpuflow.stages.biadjacency import biadjacency
from gpuflow.stages.by_type import import_registrations as _import_registrations
from gpuflow.stages.color import color
from gpuflow.stages.color_columns import color_columns, recover_jacobian
from gpuflow.stages.color_hessian import color_hessian, recover_hessian
from gpuflow.stages.components import components
from gpuflow.stages.graph_files import read_graph, write_graph
from gpuflow.stages.hilbert import (
    hilbert_decode,
    hilbert_encode,
    hilbert_order,
    morton_decode,
    morton_encode,
    morton_order,
)
from gpuflow.stages.hilbert_sort import hilbert_sort
from gpuflow.stages.match import dulmage_mendelsohn, match, vertex_cover
from gpuflow.stages.maze import maze_route
from gpuflow.stages.pack import pack, unpack
from gpuflow.stages.partition import partition
from gpuflow.stages.plot import plot
from gpuflow.stages.point_files import read_points
from gpuflow.stages.reorder import reorder
from gpuflow.stages.report import summarize, write_parquet
from gpuflow.stages.route import read_design, read_guides, route, write_routes
from gpuflow.stages.simplify import simplify, transpose
from gpuflow.stages.split import split
from gpuflow.stages.verify import verify
from gpuflow.stages.vertex_orders import dissection_order, rcm_order
from gpuflow.stages.weighted_match import weighted_match

_import_registrations()

__version__ = "0.2.0"

__all__ = [
    "BandOrder",
    "BlockForm",
    "Coloring",
    "Components",
    "CostGrid",
    "Design",
    "Failure",
    "FillOrder",
    "GpuflowError",
    "Graph",
    "Guides",
    "InputError",
    "InputWarning",
    "Matching",
    "Nets",
    "PackedGraph",
    "Partition",
    "Permutation",
    "Pipeline",
    "Results",
    "Routes",
    "Stage",
    "StarColoring",
    "Value",
    "VerificationError",
    "VertexCover",
    "WeightedMatching",
    "WiringError",
    "biadjacency",
    "cluster",
    "color",
    "color_columns",
    "color_hessian",
    "components",
    "dissection_order",
    "dulmage_mendelsohn",
    "hilbert_decode",
    "hilbert_encode",
    "hilbert_order",
    "hilbert_sort",
    "match",
    "maze_route",
    "morton_decode",
    "morton_encode",
    "morton_order",
    "pack",
    "partition",
    "pipeline",
    "plot",
    "rcm_order",
    "read_design",
    "read_graph",
    "read_guides",
    "read_points",
    "recover_hessian",
    "recover_jacobian",
    "reorder",
    "route",
    "simplify",
    "split",
    "stage",
    "summarize",
    "transpose",
    "unpack",
    "verify",
    "vertex_cover",
    "weighted_match",
    "write_graph",
    "write_parquet",
    "write_routes",
]
