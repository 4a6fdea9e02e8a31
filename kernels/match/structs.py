"""The structs of this folder's CUDA sources. Vertices are numbered as in bipartite.cuh."""

from gpuflow.kernels.runtime.structs import struct

# All that the search needs of a vertex, in one 16-byte load.
Node = struct(
    tree="u4",  # The last tree to claim this vertex. The claim lapses when that tree is dead.
    parent="u4",  # The inner vertex before this one, or the root.
    mate="u4",
    first_entry="u4",  # Unused with 64-bit offsets.
)
# An inner vertex or a root from which its tree has yet to grow.
FrontierEntry = struct(vertex="u4", tree="u4")
# A long row is split into chunks, which a warp each reads one level later.
RowChunk = struct(item=FrontierEntry, number="u4")
# The inner vertices at which two trees met. A tree that was met at its root has NO_VERTEX.
Meeting = struct(ends=("u4", 2))
# What one level of the search found. `sides` has a bit for each side whose trees can still grow.
LevelCounters = struct(frontier="u4", chunks="u4", meetings="u4", sides="u4")
Totals = struct(first_pairs="u4", row_roots="u4", added_pairs="u4", open=("u4", 3), levels=(LevelCounters, 3))
