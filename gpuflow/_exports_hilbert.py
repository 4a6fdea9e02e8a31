from gpuflow.stages import verify_order as _verify_order  # noqa: F401 (registers its proofs)
from gpuflow.stages.hilbert import hilbert_decode, hilbert_encode, hilbert_order, morton_decode, morton_encode
from gpuflow.stages.hilbert_sort import hilbert_sort
from gpuflow.stages.point_files import read_points
from gpuflow.stages.reorder import reorder

__all__ = [
    "hilbert_decode",
    "hilbert_encode",
    "hilbert_order",
    "hilbert_sort",
    "morton_decode",
    "morton_encode",
    "read_points",
    "reorder",
]
