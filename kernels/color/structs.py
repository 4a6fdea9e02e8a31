"""The structs of this folder's CUDA sources."""

from gpuflow.kernels.runtime.structs import struct

# sweep.cu. The first group is the hubs.
Totals = struct(group_size=("i4", 32), wide_hubs="i4", top_color="i4")
# reduce.cu.
ReduceCounters = struct(tops="i4", narrow_members="i4", wide_members="i4", failed="i4")
# peel.cu. `least_degree` is stored as UNBOUNDED minus the degree, so that zero means none.
PeelCounters = struct(queued="i4", least_degree="i4")
# lattice.cu. A grid, with its fastest axis first, and the formula for its colors that lattice.py describes.
MAX_AXES = 4
Lattice = struct(axes="i4", colors="i4", sides=("i4", MAX_AXES), periods=("i4", MAX_AXES), weights=("i4", MAX_AXES))
