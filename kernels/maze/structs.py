"""The structs of this folder's CUDA sources."""

from gpuflow.kernels.runtime.structs import struct

Counters = struct(segments="u8", jobs_taken="u8")
