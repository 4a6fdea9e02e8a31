"""A binary heap for CPU kernels: a matrix whose rows are pairs of a key and an entry. The caller keeps its size."""

from gpuflow.kernels.runtime.arrays import Array
from gpuflow.kernels.runtime.jit import as_int, as_unsigned, inner


@inner
def heap_push(heap: Array, size: int, key: int, entry: int) -> None:
    """Add a pair to a heap that holds `size`, and has room for more."""
    hole = as_unsigned(size)
    while hole:
        parent = as_unsigned(as_int(hole) - 1 >> 1)
        above_key, above_entry = heap[parent, 0], heap[parent, 1]
        if (above_key < key) | ((above_key == key) & (above_entry <= entry)):
            break
        heap[hole, 0], heap[hole, 1], hole = above_key, above_entry, parent
    heap[hole, 0], heap[hole, 1] = key, entry


@inner
def heap_pop(heap: Array, last: int) -> None:
    """Remove the least pair, `heap[0]`, from a heap that holds `last + 1`."""
    hole = 0
    while 2 * hole + 1 < last:
        left, right = as_unsigned(2 * hole + 1), as_unsigned(2 * hole + 2)
        left_key, right_key = heap[left, 0], heap[right, 0]
        child = 2 * hole + 1 + ((right_key < left_key) | ((right_key == left_key) & (heap[right, 1] < heap[left, 1])))
        heap[as_unsigned(hole), 0], heap[as_unsigned(hole), 1] = min(left_key, right_key), heap[as_unsigned(child), 1]
        hole = child
    heap_push(heap, hole, heap[last, 0], heap[last, 1])
