"""Patterns that are hard to match, and an oracle."""

import numpy as np
import scipy.sparse as sp
from hypothesis import strategies as st
from scipy.sparse.csgraph import maximum_flow

import gpuflow as gf
from tests.graphs import entries_of, from_pairs


def flow_size(graph):
    """The size of a maximum matching, as the value of a flow."""
    (rows, cols), edges = graph.shape, graph.to_scipy(copy=True).tocoo()
    source, sink = rows + cols, rows + cols + 1
    tails = np.concatenate([np.full(rows, source), edges.row, rows + np.arange(cols)]).astype(np.int32)
    heads = np.concatenate([np.arange(rows), rows + edges.col, np.full(cols, sink)]).astype(np.int32)
    network = sp.csr_array((np.ones(len(tails), np.int32), (tails, heads)), shape=(sink + 1,) * 2)
    return maximum_flow(network, source, sink).flow_value


def assert_maximum(graph, matching):
    """Checks the pairs and the size with none of gpuflow's help."""
    pairs = {(row, col) for row, col in enumerate(matching.row_to_col.tolist()) if col != -1}
    assert pairs == {(row, col) for col, row in enumerate(matching.col_to_row.tolist()) if row != -1}
    assert pairs <= {entry[:2] for entry in entries_of(graph)}
    assert (matching.shape, matching.device) == (graph.shape, graph.device)
    assert len(pairs) == matching.size == flow_size(graph)


@st.composite
def patterns(draw, most=24):
    """The entries and the shape of a small matrix."""
    rows, cols = draw(st.integers(0, most)), draw(st.integers(0, most))
    count = draw(st.integers(0, 3 * max(rows, cols))) if rows and cols else 0
    pairs = np.random.default_rng(draw(st.integers(0, 999))).random((count, 2)) * (rows, cols)
    return pairs.astype(int), (rows, cols)


def shuffled(graph, seed=0):
    """The same pattern with rows and columns shuffled apart."""
    rng, edges = np.random.default_rng(seed), graph.to_scipy(copy=True).tocoo()
    rows, cols = (rng.permutation(length) for length in graph.shape)
    return gf.Graph.from_edges(rows[edges.row], cols[edges.col], shape=graph.shape)


def ladder(rungs):
    """A perfect matching beside 2**rungs dead ends, all of which a search without memory tries."""
    pairs = [(k, k + step) for k in range(rungs) for step in (0, 1)]
    for k in range(rungs):
        onward = [rungs + 3 + 2 * k, rungs + 4 + 2 * k] if k < rungs - 1 else []
        pairs += [(rungs + 2 * k + v, col) for v in (0, 1) for col in [rungs + 1 + 2 * k + v, *onward]]
    return from_pairs([*pairs, (3 * rungs, 0), (3 * rungs, rungs + 1), (3 * rungs, rungs + 2)])
