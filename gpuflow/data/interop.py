"""Converting graphs to and from the sparse matrices of SciPy, CuPy and torch, and NetworkX graphs.

Each library is imported by the function that needs it. A `from_` function gives arguments for a constructor of `Graph`.
"""

import importlib
import numbers
import warnings
from typing import Any

import numpy as np
import pyarrow as pa

from gpuflow.data.canonical import simplified
from gpuflow.data.csr import Csr
from gpuflow.data.device import to_device
from gpuflow.data.ids import id_column
from gpuflow.errors import GpuflowError, InputError
from gpuflow.kernels.runtime.arrays import INT32_MAX, Array, namespace, to_host


def _optional(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise GpuflowError(f"this conversion needs the package {name}, which does not load: {error}") from None


def _values(graph: Csr, default_dtype: Any) -> Array:
    return namespace(graph.indices).ones(graph.nnz, default_dtype) if graph.weights is None else graph.weights


def to_scipy(graph: Csr, copy: bool) -> Any:
    from scipy.sparse import csr_array

    parts = tuple(map(to_host, (_values(graph, np.int32), graph.indices, graph.indptr)))
    # SciPy may sort and merge in place at any time, which must not happen to the graph's arrays.
    copy = graph.device == "cpu" and (copy or not graph._structure().canonical)
    return csr_array(parts, shape=graph.shape, copy=copy)


def to_cupy(graph: Csr, copy: bool) -> Any:
    if graph.nnz > INT32_MAX:
        raise InputError(f"CuPy's sparse matrices hold at most {INT32_MAX:,} entries, not {graph.nnz:,}")
    graph = graph.to("cuda")
    from cupyx.scipy.sparse import csr_matrix

    values = _values(graph, np.float32)
    if values.dtype.kind in "iu":
        values = values.astype(np.float64)
    parts = values, graph.indices, graph.indptr.astype(np.int32, copy=False)
    return csr_matrix(parts, shape=graph.shape, copy=copy or not graph._structure().canonical)


def to_torch(graph: Csr, copy: bool) -> Any:
    torch = _optional("torch")
    graph = simplified(graph)
    values = _values(graph, np.float32)
    if values.dtype.name in ("uint16", "uint32"):  # torch has hardly any operations for these.
        values = values.astype(np.int64)
    parts = graph.indptr, graph.indices.astype(graph.indptr.dtype, copy=False), values
    share = torch.from_numpy if graph.device == "cpu" else torch.from_dlpack
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable|Sparse (CSR tensor|invariant)")
        tensors = [share(part.copy() if copy else part) for part in parts]
        return torch.sparse_csr_tensor(*tensors, graph.shape, device=tensors[0].device, check_invariants=False)


def from_torch(tensor: Any) -> dict[str, Any]:
    """The arguments of `from_csr`."""
    torch = _optional("torch")
    if not isinstance(tensor, torch.Tensor) or tensor.layout == torch.strided or tensor.dim() != 2:
        raise InputError("from_torch needs a sparse tensor with two dimensions")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse (CSR tensor|invariant)")
        tensor = tensor.detach()
        if tensor.layout != torch.sparse_csr:
            tensor = tensor.to_sparse_coo().coalesce().to_sparse_csr()
    values = tensor.values().resolve_conj().resolve_neg()
    if values.is_floating_point() and values.element_size() < 4:  # NumPy lacks most of these.
        values = values.float()
    parts = {"indptr": tensor.crow_indices(), "indices": tensor.col_indices(), "weights": values}
    return parts | {"shape": tuple(tensor.shape)}


def to_networkx(graph: Csr, directed: bool) -> Any:
    networkx = _optional("networkx")
    ids = id_column(graph.row_ids, graph.shape[0])
    nodes = ids.to_pylist()
    if nodes != id_column(graph.col_ids, graph.shape[1]).to_pylist():
        raise InputError("a NetworkX graph needs the same vertices as rows and as columns")
    if not directed:
        graph = simplified(graph, symmetric=True)
    has_duplicates = simplified(graph._with(weights=None)).nnz < graph.nnz
    result = (networkx.MultiDiGraph if has_duplicates else networkx.DiGraph if directed else networkx.Graph)()
    result.add_nodes_from(nodes)
    if graph.vertex_weights is not None:
        networkx.set_node_attributes(result, dict(zip(nodes, graph.vertex_weights.tolist(), strict=True)), "weight")
    ends = [ids.take(to_device(end, "cpu")).to_pylist() for end in (graph._entry_rows(), graph.indices)]
    if graph.weights is None:
        result.add_edges_from(zip(*ends, strict=True))
    else:
        result.add_weighted_edges_from(zip(*ends, graph.weights.tolist(), strict=True))
    return result


def from_networkx(source: Any, weight: str | None) -> dict[str, Any]:
    """The arguments of `from_edges`."""
    if not isinstance(source, _optional("networkx").Graph):
        raise InputError(f"from_networkx needs a NetworkX graph, not {type(source).__name__}")
    position = {node: at for at, node in enumerate(source)}
    edges = [(position[tail], position[head], data.get(weight)) for tail, head, data in source.edges(data=True)]
    if not source.is_directed():
        edges += [(head, tail, value) for tail, head, value in edges if tail != head]
    sources, targets, weights = zip(*edges, strict=True) if edges else ((), (), ())
    vertex_weights = [data.get(weight) for _, data in source.nodes(data=True)]
    ids = _ids_of_nodes(list(position))
    return {
        "sources": sources,
        "targets": targets,
        "weights": _filled(weights),
        "vertex_weights": _filled(vertex_weights),
        "shape": (len(position), len(position)),
        "row_ids": ids,
        "col_ids": ids,
    }


def _filled(weights: Any) -> list[Any] | None:
    """Fill missing weights with 1, as NetworkX does. None if all are missing."""
    return None if all(each is None for each in weights) else [1 if each is None else each for each in weights]


def _ids_of_nodes(nodes: list[Any]) -> pa.Array | None:
    if all(isinstance(node, numbers.Integral) and -(2**63) <= int(node) < 2**63 for node in nodes):
        return None if nodes == list(range(len(nodes))) else pa.array(map(int, nodes), pa.int64())
    labels = list(map(str, nodes))
    return pa.array(labels if len(set(labels)) == len(nodes) else map(repr, nodes))
