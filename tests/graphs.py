"""Graphs for tests, on the default device."""

import numpy as np
import scipy.sparse as sp
from hypothesis import strategies as st

import gpuflow as gf


def from_pairs(pairs, shape=None, weights=None, **options):
    sources, targets = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return gf.Graph.from_edges(sources, targets, weights, shape=shape, **options)


def random_graph(rows, entries, seed=0, cols=None, skew=1):
    """One-way edges with loops and duplicates. A `skew` above 1 makes the low vertices hubs."""
    shape = (rows, rows if cols is None else cols)
    return from_pairs((np.random.default_rng(seed).random((entries, 2)) ** skew * shape).astype(int), shape)


def grid(height, width):
    cells = np.arange(height * width).reshape(height, width)
    sources = np.concatenate([cells[:, :-1].ravel(), cells[:-1].ravel()])
    targets = np.concatenate([cells[:, 1:].ravel(), cells[1:].ravel()])
    return gf.simplify(gf.Graph.from_edges(sources, targets, shape=(cells.size,) * 2), symmetric=True)


def clique(size):
    return from_pairs(np.argwhere(~np.eye(size, dtype=bool)), (size, size))


def star(leaves):
    return gf.Graph.from_edges(np.zeros(leaves, int), np.arange(1, leaves + 1))


def with_wide_offsets(graph):
    """The same graph with the 64-bit offsets that otherwise take 2**31 entries."""
    return graph._with(indptr=graph.indptr.astype(np.int64))


def entries_of(graph):
    """(row, column) or (row, column, weight) for each entry, in stored order."""
    rows = np.repeat(np.arange(graph.shape[0]), np.diff(graph.indptr.tolist())).tolist()
    weights = [] if graph.weights is None else [graph.weights.tolist()]
    return list(zip(rows, graph.indices.tolist(), *weights, strict=True))


def stencil(sides, *, box=False, unknowns=1):
    """The SciPy matrix of a grid with its fastest axis first: 5 or 7 points, or 9 or 27 for a `box`."""
    matrix = sp.eye_array(1)
    for side in sides:
        line = sp.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(side, side))
        matrix = sp.kron(line, matrix, "csr") if box else sp.kronsum(matrix, line, "csr")
    return sp.csr_array(sp.kron(matrix, np.ones((unknowns, unknowns)), "csr"))


def band(size, below, above):
    return sp.diags_array([1.0] * (below + above + 1), offsets=range(-below, above + 1), shape=(size, size)).tocsr()


@st.composite
def square_graphs(draw, most, least=0):
    """The pairs and the shape of any square pattern."""
    size = draw(st.integers(least, most))
    vertex = st.integers(0, max(size - 1, 0))
    return draw(st.lists(st.tuples(vertex, vertex), max_size=3 * size)), (size, size)
