"""Oracles for the curves, on Python integers, and arrays on the device under test."""

import numpy as np

from gpuflow.data.device import to_device


def hilbert_code(cell, bits):
    """Skilling's transform, then the inverse of the Gray code."""
    cell = list(cell)
    for level in range(bits - 1, 0, -1):
        below = (1 << level) - 1
        for axis in range(len(cell)):
            if cell[axis] >> level & 1:
                cell[0] ^= below
            else:
                differing = (cell[0] ^ cell[axis]) & below
                cell[0] ^= differing
                cell[axis] ^= differing
    gray, code = morton_code(cell, bits), 0
    while gray:
        code ^= gray
        gray >>= 1
    return code


def morton_code(cell, bits):
    return int("".join(map("".join, zip(*(f"{value:0{bits}b}" for value in cell), strict=True))), 2)


def random_cells(count, dims, bits, dtype=np.int64, seed=0):
    return np.random.default_rng(seed).integers(0, 1 << bits, (count, dims)).astype(dtype)


def on(device, values, dtype=None):
    return to_device(np.asarray(values, dtype), device)


def stable_order(codes):
    return np.argsort(np.array(codes.tolist(), np.uint64), kind="stable").tolist()
