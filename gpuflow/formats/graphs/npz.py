"""The files of `scipy.sparse.save_npz`."""

import io
from typing import IO

from gpuflow.data.graph import Graph
from gpuflow.formats.extras import refusals_of
from gpuflow.formats.graphs.binary import BinaryFile
from gpuflow.formats.graphs.edges import ReadOptions


def recognizes(head: bytes) -> bool:
    """Whether this is a zip archive whose first member is an array."""
    return head.startswith(b"PK\x03\x04") and b".npy" in head[30:]


def read(file: BinaryFile, options: ReadOptions) -> Graph:
    from scipy.sparse import load_npz

    with refusals_of("scipy.sparse.load_npz"):
        matrix = load_npz(_Content(file.content()))
        if hasattr(matrix, "check_format"):  # SciPy's conversions trust the indices.
            matrix.check_format(full_check=True)
    return Graph.from_scipy(matrix, device=options.device)


class _Content(io.BytesIO):
    def __str__(self) -> str:
        """SciPy puts this after "The file" in its errors."""
        return "is a zip archive that"


def write(file: IO[bytes], graph: Graph) -> None:
    from scipy.sparse import save_npz

    save_npz(content := io.BytesIO(), graph.to_scipy())  # A compressed or remote file cannot seek.
    file.write(content.getbuffer())
