"""Reading and writing graph files."""

from typing import Any, TypeVar

import numpy as np

from gpuflow.data.device import resolve_device
from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.engine.stage import stage
from gpuflow.errors import InputError
from gpuflow.formats import graphs
from gpuflow.formats.files import PathLike

PathT = TypeVar("PathT", bound=PathLike)


@stage
def read_graph(
    path: PathLike, *, format: str | None = None, device: str | None = None, weight_dtype: Any = None
) -> Graph:
    """Read a graph file, keeping every stored entry: duplicates, loops, zeros and one-way edges.

    The content decides the format unless `format` names it. A Galois file records only the size of its weights, which
    are read as unsigned integers unless `weight_dtype` says otherwise (`"float32"`, or `">u4"` for big-endian).
    """
    return graphs.read(path, format, resolve_device(device), _checked_dtype(weight_dtype))


def _checked_dtype(weight_dtype: Any) -> np.dtype[Any] | None:
    if weight_dtype is None:
        return None
    try:
        dtype: np.dtype[Any] = np.dtype(weight_dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"weight_dtype: {error}") from None
    if dtype.kind not in "biufc":
        raise InputError(f"weight_dtype must be a type of number, not {dtype}")
    return dtype


@stage
def write_graph(graph: GraphLike, path: PathT, *, format: str | None = None) -> PathT:
    """Write a graph in the format that `format`, or else the suffix, names. Returns `path`."""
    graphs.write(as_graph(graph), path, format)
    return path
