"""The structs of this folder's CUDA sources."""

from gpuflow.kernels.runtime.structs import struct

# What `inspect` finds. See inspection.py.
Inspected = struct(invalid="u4", unsorted="u4", long_row="u4", loop="u4", imbalance="u8")
