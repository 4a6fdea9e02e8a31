"""Union-find for CPU kernels. `parent[x] <= x` always, so a set's root is its least member."""

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import inner


@inner
def find_root(parent: Array, member: int) -> int:
    while parent[member] != member:
        parent[member] = parent[parent[member]]
        member = parent[member]
    return member


@inner
def unite(parent: Array, a: int, b: int) -> None:
    """Rem's algorithm, which splices the two paths as it climbs them."""
    while parent[a] != parent[b]:
        if parent[a] < parent[b]:
            a, b = b, a
        above, parent[a] = parent[a], parent[b]
        a = above
