"""Balancing the sizes of the color classes, on either back end. The graph is simple and symmetric."""

import numpy as np

from gpuflow.kernels.color.limits import OPEN_COLORS
from gpuflow.kernels.runtime.arrays import Array, backend, namespace


def balance_classes(indptr: Array, indices: Array, colors: Array, count: int) -> None:
    """Move vertices, in place, from classes above the mean size to classes below it.

    All vertices that move at once come from one class, so none are neighbors and their moves are independent.
    """
    if count < 2:
        return
    xp, csr, recolor = namespace(colors), backend("graph", colors), backend("color.recolor", colors)
    sizes = np.array(xp.bincount(colors, minlength=count).tolist())
    share = -(-len(colors) // count)
    for source in np.argsort(-sizes, kind="stable").tolist():
        untried = sizes < share
        while sizes[source] > share and untried.any():
            targets = np.flatnonzero(untried)
            targets = targets[np.argsort(sizes[targets], kind="stable")[:OPEN_COLORS]]
            slots = np.full(count, -1, np.int32)
            slots[targets] = np.arange(len(targets))
            movers = xp.flatnonzero(colors == source).astype(np.int32)
            picks = recolor.pick_open_colors(indptr, indices, colors, movers, xp.asarray(slots))

            # Each target class takes the first movers that picked it, until it is full or the source is down to size.
            offsets, movers = csr.group_by_row(picks + 1, len(targets) + 1, movers)
            starts = np.array(offsets.tolist())
            applicants = np.diff(starts)[1:]
            wanted = np.cumsum(np.minimum(applicants, share - sizes[targets]))
            granted = np.diff(np.minimum(wanted, sizes[source] - share), prepend=0)
            for target, start, number in zip(targets.tolist(), starts[1:].tolist(), granted.tolist(), strict=False):
                if number:
                    colors[movers[start : start + number]] = target
            sizes[targets] += granted
            sizes[source] -= granted.sum()
            untried[targets] = (sizes[targets] < share) & granted.any()
