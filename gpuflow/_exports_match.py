from gpuflow.data.block_form import BlockForm
from gpuflow.data.matching import Matching
from gpuflow.data.vertex_cover import VertexCover
from gpuflow.stages import verify_match as _verify_match  # noqa: F401 (registers its proofs)
from gpuflow.stages.biadjacency import biadjacency
from gpuflow.stages.match import dulmage_mendelsohn, match, vertex_cover

__all__ = ["BlockForm", "Matching", "VertexCover", "biadjacency", "dulmage_mendelsohn", "match", "vertex_cover"]
