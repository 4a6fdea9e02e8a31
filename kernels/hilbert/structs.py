"""The structs of this folder's CUDA sources."""

from gpuflow.kernels.runtime.structs import struct

# The bounds of one axis, and its cells per unit.
Span = struct(low="f8", high="f8", scale="f8")
Spans = struct(axis=(Span, 3))
