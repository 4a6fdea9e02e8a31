"""Choosing the format of a graph file."""

from typing import Any

import numpy as np

from gpuflow.data.checks import check_choice
from gpuflow.data.device import Device
from gpuflow.data.graph import Graph
from gpuflow.errors import InputError
from gpuflow.formats import ecl, galois
from gpuflow.formats.binary import BinaryFile, reading_binary
from gpuflow.formats.files import PathLike, suffix_of, writing

_FORMATS: dict[str, Any] = {"galois": galois, "ecl": ecl}
_BY_SUFFIX = {".gr": "galois", ".sgr": "galois", ".csgr": "galois", ".tgr": "galois", ".egr": "ecl"}


def read(path: PathLike, format: str | None, device: Device, weight_dtype: np.dtype[Any] | None) -> Graph:
    check_choice("format", format, [None, *_FORMATS])
    with reading_binary(path) as file:
        graph: Graph = _FORMATS[format or _detect(file, suffix_of(path))].read(file, device, weight_dtype)
        return graph


def _detect(file: BinaryFile, suffix: str) -> str:
    """The format by content. The suffix only decides which reader explains a damaged file."""
    head = file.head(32)
    if not head:
        raise InputError("the file is empty")
    if ecl.recognizes(head, file.size):
        return "ecl"
    if galois.recognizes(head):
        return "galois"
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    raise InputError(f"the content is none of the formats {', '.join(_FORMATS)}")


def write(graph: Graph, path: PathLike, format: str | None) -> None:
    check_choice("format", format, [None, *_FORMATS])
    with writing(path) as file:
        format = format or _BY_SUFFIX.get(suffix_of(path))
        if format is None:
            raise InputError(f"the suffix is none of {', '.join(_BY_SUFFIX)}; give format=")
        if graph.shape[0] != graph.shape[1]:
            raise InputError(f"the {format} format holds square graphs only, but the shape is {graph.shape}")
        _FORMATS[format].write(file, graph)
