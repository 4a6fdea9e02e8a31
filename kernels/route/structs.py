"""The structs of this folder's CUDA sources."""

from gpuflow.kernels.runtime.structs import struct

# One node and layer of the table of patterns.cu. A `lander` of 0 means none, since the root is nobody's child.
Entry = struct(subtree="i8", stack="i4", lander="u1", anchor="u1", leaves="u1", lands="u1")
