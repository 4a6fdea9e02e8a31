"""What the verifiers of routes and of guides share."""

import numpy as np

from gpuflow.data.nets import Nets
from gpuflow.kernels.runtime.arrays import Array, namespace

Shape = tuple[int, int, int]


def ravel(points: Array, shape: Shape) -> Array:
    return (points[:, 0].astype(np.int64) * shape[1] + points[:, 1]) * shape[2] + points[:, 2]


def component_labels(count: int, one: Array, other: Array) -> Array:
    """A label for each vertex's connected component, by hooking and pointer jumping. Independent of the kernels."""
    xp = namespace(one)
    labels = xp.arange(count)
    while len(one):
        # Each root hooks to its least neighbor. With any other, a long wire that crosses n short ones takes n rounds.
        # CuPy has no `minimum.at` for int64.
        xp.minimum.at(labels.view(np.uint64), xp.maximum(one, other), xp.minimum(one, other).astype(np.uint64))
        while ((jumped := labels[labels]) != labels).any():
            labels = jumped
        one, other = labels[one], labels[other]
        one, other = one[one != other], other[one != other]
    return labels


def pin_numbers(nets: Nets) -> tuple[Array, Array]:
    """The net of each pin, and the pin of each row of `nets.pins`."""
    xp, count = namespace(nets.pins), len(nets.pins)
    rows = xp.arange(count)
    net = xp.searchsorted(nets.offsets.astype(np.int64), rows, side="right") - 1
    if nets.groups is None or not count:
        return net, rows
    pins, pin = xp.unique(net * count + xp.unique(nets.groups, return_inverse=True)[1], return_inverse=True)
    return pins // count, pin
