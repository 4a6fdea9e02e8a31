"""Noticing that the rows of a table were moved, for types whose only key is a row's position."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpuflow.errors import InputError
from gpuflow.kernels.runtime.arrays import Array, to_host

_CHUNK_ROWS = 1 << 16


def row_checksums(columns: Mapping[str, Array]) -> dict[str, list[int]]:
    """For the metadata's entry `checksums`: one of each column's sequence, and one that ignores its order."""
    return {name: _checksums(to_host(column)) for name, column in columns.items()}


def _checksums(column: Array) -> list[int]:
    in_order = in_any_order = 0
    for start in range(0, len(column), _CHUNK_ROWS):
        bits = column[start : start + _CHUNK_ROWS].astype("<f8").view("<u8")  # Libraries change the type of a column.
        in_order = zlib.crc32(bits, in_order)
        mixed = (bits ^ bits >> 32) * np.uint64(0x9E3779B97F4A7C15)
        in_any_order += int((mixed ^ mixed >> 32).sum())
    return [in_order, in_any_order % 2**32]


def check_row_order(column: Array, name: str, metadata: Mapping[str, Any]) -> None:
    """Raise if `column` has its old values in another order. Values may be edited."""
    if (stored := metadata.get("checksums", {}).get(name)) and column.dtype.kind in "iuf":
        in_order, in_any_order = _checksums(column)
        if in_order != stored[0] and in_any_order == stored[1]:
            kind = metadata["type"]
            raise InputError(
                f"the rows were sorted or shuffled since to_arrow made them, and those of a {kind} go by position: "
                f"put them back in order, or pass the arrays to {kind}()"
            )
