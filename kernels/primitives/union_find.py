"""Disjoint sets for CPU kernels. `parent[x] <= x` always, so a set's root is its least member."""

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import inner, jit


@inner
def find_root(parent: Array, member: int) -> int:
    while parent[member] != member:
        parent[member] = parent[parent[member]]
        member = parent[member]
    return member


@jit
def unite(parent: Array, a: int, b: int) -> None:
    a, b = find_root(parent, a), find_root(parent, b)
    parent[max(a, b)] = min(a, b)
