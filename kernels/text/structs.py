"""The structs of this folder's CUDA sources."""

from gpuflow.kernels.runtime.structs import struct

MAX_CELLS = 3

# A cell's range, what is subtracted from it, and its array: of int64 if `wide`, else of int32. Address 0 means none.
Cell = struct(low="i8", high="i8", base="i8", address="u8", wide="u1")
Layout = struct(
    cells=(Cell, MAX_CELLS),
    comments=("u8", 2),  # A bit for each ASCII character that starts a comment.
    width="u1",
    letter="u1",  # What each row starts with, or 0.
    delimiter="u1",  # 0 stands for runs of blanks and tabs.
)
Outcome = struct(unclean="u4", skipped_lines="u4")
