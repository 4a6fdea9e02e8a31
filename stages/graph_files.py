"""Reading and writing graph files."""

from collections.abc import Sequence
from typing import Any, TypeVar

from gpuflow.data.device import resolve_device
from gpuflow.data.graph import Graph, GraphLike, as_graph
from gpuflow.data.value import upload_together
from gpuflow.engine.trace.stage import stage
from gpuflow.formats.files import PathLike

PathT = TypeVar("PathT", bound=PathLike)


@stage
def read_graph(
    path: PathLike,
    *,
    format: str | None = None,
    device: str | None = None,
    weight_dtype: Any = None,
    relabel: bool | None = None,
    columns: Sequence[str | int] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    comments: str | None = None,
    decimal: str = ".",
    bipartite: bool | None = None,
) -> Graph:
    """Read a graph file or URL, keeping every stored entry: duplicates, loops, zeros and one-way edges.

    The content decides the format, else the suffix, unless `format` names it: galois, ecl, dimacs, col, pace, metis,
    mtx, snap, csv, tsv, edges, smat, npz or parquet. An undirected edge gives an entry in each direction. A folder of
    Parquet parts is one graph. A mesh (msh, vtu, vtk, inp, obj, stl or ply) gives the graph of `Graph.from_cells`.

    `weight_dtype` is the type of the weights. A Galois file records only their size, so there it says what the bytes
    mean (`"float32"`, or `">u4"` for big-endian), and the default is unsigned integers.

    The other options are for edge lists, and settle what a file leaves open. Non-negative integer ids are taken as
    they are. Text labels, or any with `relabel=True`, are numbered in ascending order and kept as the graph's ids.
    `columns` has the names or positions of the source, the target and perhaps the weight. `header` says whether the
    first row holds names, `delimiter` what parts the fields (`" "` is any run of blanks), `comments` which characters
    start a comment line, and `decimal` whether weights have a point or a comma. With `bipartite=True` the sources are
    the rows and the targets the columns, each with ids of their own. A guess that is in doubt gives an `InputWarning`.

    Complexity: linear in the size of the file, plus a sort if the labels are text.

    >>> import gpuflow as gf
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "roads.csv").write_text("source,target\\nBern,Chur\\nChur,Sion\\n")
    ...     graph = gf.read_graph(f"{folder}/roads.csv")
    >>> graph.shape, graph.row_ids.to_pylist()
    ((3, 3), ['Bern', 'Chur', 'Sion'])
    """
    options = {"relabel": relabel, "columns": columns, "header": header, "delimiter": delimiter, "comments": comments}
    graph = read_where_quickest(
        path, format=format, device=device, weight_dtype=weight_dtype, decimal=decimal, bipartite=bipartite, **options
    )
    return graph if graph.device == resolve_device(device) else upload_together([graph])[0]


def read_where_quickest(path: PathLike, *, format: str | None = None, **options: Any) -> Graph:
    """`read_graph`, but a small graph stays on the host."""
    # The parsers load late, for they would add a sixth to the time of `import gpuflow`.
    from gpuflow.formats.graphs import edges, registry

    return registry.read(path, format, edges.ReadOptions.checked(**options))[0]


@stage
def write_graph(graph: GraphLike, path: PathT, *, format: str | None = None) -> PathT:
    """Write a graph in the format that `format`, or else the suffix, names. Returns `path`.

    `.gr` stands for Galois. What the format has no place for, such as ids or weights, is left out; what it would
    change, such as a one-way edge or a fraction, is refused. Parquet holds everything.

    Complexity: linear in the entries, on the host.

    >>> import gpuflow as gf
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = gf.write_graph(gf.Graph.from_edges([0, 1], [1, 2]), f"{folder}/path.mtx.gz")
    ...     gf.read_graph(path).nnz
    2
    """
    from gpuflow.formats.graphs import registry

    registry.write(as_graph(graph), path, format)
    return path
