from gpuflow.data.packed import PackedGraph
from gpuflow.engine.results import Failure, Results
from gpuflow.stages.pack import pack, unpack

__all__ = ["Failure", "PackedGraph", "Results", "pack", "unpack"]
