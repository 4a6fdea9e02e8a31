"""The structs of this folder's CUDA sources."""

from gpuflow.kernels.runtime.structs import struct

# One phase of the auction: the entries that bids have read, and the rows that are still bidding.
Phase = struct(reads="u8", bidders="i4")
