"""The structs of this folder's CUDA sources."""

from gpuflow.kernels.runtime.structs import struct

# What a vertex would gain by its best move, and the weights of its edges within and out of its part.
Ties = struct(target="i4", gain="i4", inside="i4", outside="i4")

Move = struct(target="i4", gain="i4")

Counters = struct(
    cut_change="u8",  # Of twice the cut, modulo 2**64.
    excess="u8",  # The weight by which parts exceed the limit.
    roomiest="u8",  # The room of the lightest part as a float, above its number.
    queued="u4",
)
