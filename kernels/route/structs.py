"""The structs of this folder's CUDA sources."""

from gpuflow.kernels.runtime.structs import struct

# One node and layer of the table of patterns.cu. The root, which is nobody's child, stands for no lander.
Entry = struct(subtree="i8", stack="i4", lander="u1", anchor="u1", leaves="u1", lands="u1")
