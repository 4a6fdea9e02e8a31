from gpuflow.data.matching import Matching
from gpuflow.stages.match import match

__all__ = ["Matching", "match"]
