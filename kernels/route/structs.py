"""The structs of this folder's CUDA sources."""

from gpuflow.kernels.runtime.structs import struct

# One node and layer of the table of patterns.cu. A `lander` of 0 means none, since the root is nobody's child.
Entry = struct(subtree="i8", stack="i4", lander="u1", anchor="u1", leaves="u1", lands="u1")

# `Selection` in selection.py.
Rule = struct(
    kind="i4",
    margin="i4",
    max_margin="i4",
    min_gain="f8",
    widening_gain="f8",
    slack="i4",
    least_wire="i4",
    seed="i8",
)
# Stored at the branch's first step. `worst` has a weight above the cell of its worst step. Once it is chosen, its box
# is its window, and `points` counts the points there of the pieces at its two `ends`.
Branch = struct(
    price="u8", worst="u8", box=("i4", 4), ends=("i4", 2), length="i4", margin="i4", rank="i4", points=("i4", 2)
)
# Sums over the chosen branches, and the number of windows in each size class.
Totals = struct(points="u8", old="u8", room="u8", highest_price="u8", jobs="u4", classes=("u4", 32))
# `points`, `old` and `path` are where its points, the positions of its old steps, and its new steps begin. The new path
# must cost less than `limit`.
Job = struct(
    points="i8",
    old="i8",
    path="i8",
    limit="i8",
    window=("i4", 4),
    sources="i4",
    targets="i4",
    old_length="i4",
    room="i4",
    length="i4",
    status="i4",
)
