"""The structs of this folder's CUDA sources."""

from gpuflow.kernels.runtime.structs import struct

Structure = struct(
    unsorted="u4",  # Some row does not strictly ascend.
    loop="u4",
    asymmetric="u4",  # Some entry above the diagonal has no mirror image.
    surplus="u8",  # Entries above the diagonal minus those below it.
)
